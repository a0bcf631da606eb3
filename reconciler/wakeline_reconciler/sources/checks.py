"""Checking one kind's views against the API server, so that a reconcile sees every earlier write.

The views of a worker share each check, and it starts as soon as one will be needed.
"""

import asyncio
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from wakeline._internal.objects.identity import Kind, about
from wakeline._internal.support import tasks
from wakeline._internal.support.backoff import Backoff
from wakeline._internal.support.health import Health
from wakeline.errors import ApiError
from wakeline.events.connection import LogUnavailable
from wakeline.events.session import Session
from wakeline.kube.cluster import Cluster
from wakeline.kube.readiness import with_remedy
from wakeline_reconciler.sources import recent_changes
from wakeline_reconciler.sources.recent_changes import RecentChanges

_WITHIN = 30
_KEPT_FOR = 30
"""For the partitions that are still loading."""
_AGAIN_AFTER = Backoff(2, 60)


@dataclass
class _Check:
    began: float = math.inf
    """Until it begins, it is late enough for anyone."""
    expires: float = math.inf
    task: asyncio.Task[RecentChanges | None] = field(init=False)


class Checks:
    def __init__(
        self, kind: Kind, part: str, reach: Callable[[str], Cluster | None], health: Health
    ) -> None:
        self._kind = kind
        self._part = part
        self._reach = reach
        self._health = health
        self._newest: dict[str, _Check] = {}
        self._failures: dict[str, int] = {}
        self._running: set[asyncio.Task[RecentChanges | None]] = set()

    def start(
        self, session: Session, cluster: str, since: float
    ) -> asyncio.Future[RecentChanges | None]:
        """One that began after that time, which may be over already. `None` if it has failed."""
        check = self._newest.get(cluster)
        if check is None or check.began < since:
            self._newest[cluster] = check = _Check()
            check.task = asyncio.create_task(self._run(check, session, cluster))
            self._running.add(check.task)
            check.task.add_done_callback(self._running.discard)
        return check.task

    def is_failing(self, cluster: str) -> bool:
        return cluster in self._failures

    def forget_the_old(self) -> None:
        now = time.monotonic()
        self._newest = {name: each for name, each in self._newest.items() if each.expires > now}

    async def cancel(self) -> None:
        self._newest, self._failures = {}, {}
        await tasks.cancel(*self._running)

    async def _run(self, check: _Check, session: Session, name: str) -> RecentChanges | None:
        check.began, found, part = time.monotonic(), None, about(self._part, name)
        try:
            async with asyncio.timeout(_WITHIN):
                checkpoint, cluster = await session.checkpoint(name, self._kind), self._reach(name)
                if cluster and checkpoint and checkpoint.version:
                    found = await recent_changes.read(cluster, self._kind, checkpoint, check.began)
                    self._health.ok(part)
        except ApiError as error:
            if error.status == 403:  # Any other passes, or shows elsewhere.
                self._health.warn(part, f"each read asks the API server: {with_remedy(error)}")
        except (LogUnavailable, TimeoutError):
            pass
        if found:
            self._failures.pop(name, None)
            check.expires = time.monotonic() + _KEPT_FOR
        else:
            self._failures[name] = self._failures.get(name, 0) + 1
            check.expires = time.monotonic() + _AGAIN_AFTER.delay(self._failures[name])
        return found
