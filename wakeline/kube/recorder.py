"""Kubernetes Events: repeats are counted, the rate is limited, and no reconcile waits for one."""

import asyncio
import hashlib
import logging
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from wakeline._internal.objects.documents import Json
from wakeline._internal.reconciling.scope import Notice
from wakeline._internal.support import tasks
from wakeline.errors import ApiError
from wakeline.kube.cluster import Cluster

logger = logging.getLogger("wakeline")

_BACKLOG = 200
_PER_SECOND = 5
_REMEMBERED = 4096
_MAX_MESSAGE = 1024


@dataclass
class _Pending:
    about: Json
    notice: Notice
    count: int = 0

    def event_name(self) -> str:
        """Any worker that says the same of the same object comes to the same name."""
        digest = hashlib.sha256(f"{self.about['uid']}{self.notice}".encode()).hexdigest()[:16]
        return f"{self.about['name'][:200].rstrip('.-')}.{digest}"


class Recorder:
    def __init__(self, cluster: Callable[[], Cluster], component: str) -> None:
        self._cluster, self._component = cluster, component
        self._pending: dict[tuple[str, str, Notice], _Pending] = {}
        self._sent: OrderedDict[str, int] = OrderedDict()
        self._sending: asyncio.Task[None] | None = None

    def record(self, about: Json, notice: Notice) -> None:
        """`about` is an object reference: apiVersion, kind, namespace, name and uid."""
        which = about["uid"], about["name"], notice
        if which in self._pending or len(self._pending) < _BACKLOG:
            self._pending.setdefault(which, _Pending(about, notice)).count += 1
            if self._sending is None or self._sending.done():
                self._sending = asyncio.create_task(self._send_pending())

    async def close(self) -> None:
        await tasks.cancel(*filter(None, [self._sending]))

    async def _send_pending(self) -> None:
        while self._pending:
            pending = self._pending.pop(next(iter(self._pending)))
            name = pending.event_name()
            try:
                await self._send(name, pending)
            except ApiError as error:  # A namespace that is being deleted refuses them all.
                logger.debug("dropped the Event %s: %s", name, error)
            await asyncio.sleep(1 / _PER_SECOND)

    async def _send(self, name: str, pending: _Pending) -> None:
        namespace = pending.about["namespace"] or "default"
        earlier = self._sent.pop(name, 0)
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        repeat = {"count": earlier + pending.count, "lastTimestamp": now}
        if not earlier:
            event = {
                "apiVersion": "v1",  # kcp's virtual workspace refuses a body without these two.
                "kind": "Event",
                "metadata": {"name": name},
                "involvedObject": pending.about,
                "type": "Warning" if pending.notice.warning else "Normal",
                "reason": pending.notice.reason,
                "message": pending.notice.message[:_MAX_MESSAGE],
                "source": {"component": self._component},
                "firstTimestamp": now,
            }
            try:
                await self._cluster().create("v1/events", namespace, event | repeat)
            except ApiError as error:
                if error.status != 409:  # Otherwise an earlier worker has said the same.
                    raise
        else:
            await self._cluster().patch("v1/events", namespace, name, repeat)
        self._sent[name] = earlier + pending.count
        if len(self._sent) > _REMEMBERED:
            self._sent.popitem(last=False)
