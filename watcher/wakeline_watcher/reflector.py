"""List and watch one kind, and publish what the log lacks.

Trouble with the API server is waited out here. Trouble with the log ends the reflector, and the
next one starts from whatever the log holds.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from prometheus_client import Counter

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key, about
from wakeline._internal.support import tasks
from wakeline._internal.support.backoff import RECONNECT
from wakeline._internal.support.health import Health
from wakeline.errors import ApiError
from wakeline.events.envelope import Change, Checkpoint, Event
from wakeline.events.room import LogFull
from wakeline.kube import readiness, wire
from wakeline.kube.clusters import Source
from wakeline_watcher.publisher import Publisher
from wakeline_watcher.subscriptions import Subscription

logger = logging.getLogger("wakeline")

ROUTINE = "a routine comparison of the log with the cluster"

_CHECKPOINT_EVERY = 2
_SHORTEST_WATCH = 0.5
_RELIST_AFTER_MIGRATION = 30
"""A watcher of format 1 that was frozen meanwhile may have written where nobody reads."""
_RELISTS = Counter("wakeline_relists", "Lists of a whole kind.", ["kind"])


@dataclass(frozen=True)
class WatchSettings:
    namespace: str
    selector: str
    watch_timeout: int
    relist_every: float
    retention: float


class Reflector:
    def __init__(
        self,
        source: Source,
        subscription: Subscription,
        publisher: Publisher,
        settings: WatchSettings,
        health: Health,
        caught_up: Callable[[], None],
    ) -> None:
        self._cluster, self._reach, self._part = (
            source.api,
            source.reach,
            part_name(source, subscription),
        )
        self._resource, self._kind, self._selector = (
            subscription.resource,
            subscription.kind,
            subscription.selector,
        )
        self._publisher, self._index = publisher, publisher.index
        self._settings, self._health, self._caught_up = settings, health, caught_up
        self._namespace = settings.namespace if self._kind.namespaced else ""
        self._owners = [str(each) for each in subscription.owners]
        self._scope = ""
        self._version: str | None = None
        self._relist_at = math.inf
        if publisher.checkpoint and publisher.checkpoint.owners is None:
            self._relist_at = time.monotonic() + _RELIST_AFTER_MIGRATION
        self._failures = 0
        self._saving = asyncio.Lock()

    async def run(self, gap: str | None) -> None:
        """Return when a routine relist is due. `gap` is the reason to begin with one, if any."""
        await tasks.race(
            self._follow(gap),
            self._keep_checkpoint(),
            self._publisher.tombstones.keep_erasing(self._settings.retention, self._health),
            self._publisher.writer.until_failure(),
        )

    async def save_checkpoint(self) -> None:
        async with self._saving:
            saved = self._publisher.checkpoint
            is_saved = saved and (saved.version, saved.owners) == (self._version, self._owners)
            if self._version and not is_saved:
                checkpoint = Checkpoint(
                    self._scope, time.time(), self._version, owners=self._owners
                )
                await self._publisher.save(checkpoint)

    async def _follow(self, gap: str | None) -> None:
        while time.monotonic() < self._relist_at:
            try:
                await readiness.require_served(self._cluster, self._resource)
                if gap := await self._find_gap() or gap:
                    await self._relist(gap)
                    gap = None
                self._relist_at = min(
                    self._relist_at, time.monotonic() + self._settings.relist_every
                )
                await self._watch()
            except ApiError as error:
                if error.status == 410:
                    gap = "the API server no longer has the changes since the checkpoint"
                    await asyncio.sleep(_SHORTEST_WATCH)
                    continue
                if error.status == 404:
                    gap = "the kind was not served"
                self._failures += 1
                self._health.fail(self._part, readiness.with_remedy(error))
                await asyncio.sleep(max(error.retry_after, RECONNECT.delay(self._failures)))
        await self._publisher.writer.flush()

    async def _find_gap(self) -> str | None:
        """Why a watch from our last version would miss something, if it would."""
        identity = await self._cluster.read_identity()
        self._scope = Checkpoint.scope_of(identity, self._namespace, self._selector)
        saved = self._publisher.checkpoint
        if saved is None:
            return "the log has no checkpoint"
        if saved.scope != self._scope:
            self._version = None
            return "the cluster, the namespace or the selector has changed"
        self._version = self._version or saved.version
        if self._version is None:
            return saved.gap
        if not await self._cluster.has_reached(self._kind.path, self._namespace, self._version):
            return "the cluster's resourceVersion went back, as after a restore"
        return None

    async def _relist(self, gap: str) -> None:
        # The marker comes first: after a crash halfway, the old checkpoint would be a lie.
        marker = Checkpoint(self._scope, time.time(), gap=gap, owners=self._owners)
        async with self._saving:
            self._version = None
            saved = self._publisher.checkpoint
            if not (saved and saved.gap and saved.scope == self._scope):
                logger.info("listing %s: %s", about(str(self._kind), self._cluster.name), gap)
                if gap != ROUTINE:
                    await self._publisher.mark_gap(gap)
                await self._publisher.save(marker)
        unseen, all_fit = set(self._index.live), True
        pages = self._cluster.pages(self._kind.path, self._namespace, self._selector)
        version = None
        async for page in pages:
            version = page["metadata"]["resourceVersion"]
            for document in page["items"] or ():
                unseen.discard(self._index.key_of(document))
                all_fit &= await self._publish_if_room(self._index.present(document, time.time()))
        for key in sorted(unseen):
            change = await self._how_it_went(key, self._index.live[key].uid)
            all_fit &= await self._publish_if_room([self._index.missing(key, change, time.time())])
        if not all_fit:
            await self._publisher.writer.flush()
            raise LogFull
        self._version = version
        _RELISTS.labels(str(self._kind)).inc()
        await self.save_checkpoint()

    async def _publish_if_room(self, events: list[Event]) -> bool:
        """The list goes on past what does not fit: a later deletion may be what makes room."""
        try:
            await self._publisher.publish(events)
        except LogFull:
            return False
        return True

    async def _watch(self) -> None:
        assert self._version is not None
        started = time.monotonic()
        seconds = max(1, math.ceil(min(self._settings.watch_timeout, self._relist_at - started)))
        async with self._cluster.watch(
            self._kind.path, self._namespace, self._selector, self._version, seconds
        ) as changes:
            self._health.ok(self._part)
            self._caught_up()
            async for change in changes:
                await self._apply(change["type"], change["object"])
                self._failures = 0
        self._failures = 0
        await asyncio.sleep(started + _SHORTEST_WATCH - time.monotonic())

    async def _apply(self, what: str, document: Json) -> None:
        if what == "ERROR":
            raise wire.from_status(document)
        version = document["metadata"]["resourceVersion"]
        if what != "BOOKMARK":
            key, gone = self._index.key_of(document), what == "DELETED"
            if self._publisher.has_logged(key, version, gone=gone):
                events = []
            elif gone:
                change = await self._how_it_went(key, document["metadata"]["uid"])
                events = self._index.departed(document, change, time.time())
            else:
                events = self._index.present(document, time.time())
            await self._publisher.publish(events)
        self._version = version

    async def _how_it_went(self, key: Key, uid: str) -> Change:
        """To a narrowed watch, leaving the selection looks like being deleted."""
        if self._namespace not in ("", key.namespace):
            return Change.LEAVE
        if not self._selector:
            return Change.DELETE
        try:
            found = await self._reach(key.cluster).get(self._kind.path, key.namespace, key.name)
        except ApiError as error:
            if error.status != 403 or not self._index.shard:
                raise
            return Change.LEAVE  # The workspace is closed to us, which is no deletion.
        return Change.LEAVE if found and found["metadata"]["uid"] == uid else Change.DELETE

    async def _keep_checkpoint(self) -> None:
        while True:
            await asyncio.sleep(_CHECKPOINT_EVERY)
            await self.save_checkpoint()


def part_name(source: Source, subscription: Subscription) -> str:
    """What logs and probes call this watch."""
    return about(f"watch of {subscription.kind}", source.api.name)
