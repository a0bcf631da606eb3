"""Which keys are woken by anything but an event of their own. Each method is one trigger."""

import asyncio
from collections.abc import Iterable, Iterator

from wakeline._internal.objects.identity import TASK, Key
from wakeline.events.envelope import Event
from wakeline_reconciler.scheduler import triggers
from wakeline_reconciler.scheduler.scheduler import Scheduler
from wakeline_reconciler.sharding.partition import Partition
from wakeline_reconciler.sources.object_cache import ObjectCache

_GATHER_FOR = 0.05


class Wakeups:
    def __init__(self, cache: ObjectCache, scheduler: Scheduler) -> None:
        self._cache = cache
        self._scheduler = scheduler
        self._waking_all: dict[str, set[str]] = {}
        """By cluster, the versions of the watched objects that are about to wake all its keys."""

    def child_changed(self, owner: Key) -> None:
        self._scheduler.wake(owner, triggers.CHILD)

    def watched_changed(self, event: Event, keys: set[Key] | None) -> None:
        """`None` is every key in the event's cluster."""
        if keys is not None:
            for key in sorted(each for each in keys if each in self._cache.by_key):
                self._scheduler.wake(key, triggers.WATCHED, by=frozenset([event.version]))
            return
        if not self._waking_all:  # One pass over the cache serves a whole burst.
            asyncio.get_running_loop().call_later(_GATHER_FOR, self._wake_clusters)
        self._waking_all.setdefault(event.key.cluster, set()).add(event.version)

    def kind_reloaded(self) -> None:
        for key in self._objects():
            self._scheduler.wake(key, triggers.RESYNC, urgent=False)

    def children_reloaded(self, partition: Partition) -> None:
        for cached in self._cache.in_partition(partition):
            if cached.key.kind != TASK:
                self._scheduler.wake(cached.key, triggers.RESYNC, urgent=False)

    def drifted(self, uid: str | None) -> None:
        """`None` is any object."""
        if uid is None:
            for key in self._objects():
                self._scheduler.wake(key, triggers.DRIFT, urgent=False)
            return
        self.drifted_keys(cached.key for cached in self._cache.with_uid(uid))

    def drifted_keys(self, keys: Iterable[Key]) -> None:
        for cached in filter(None, map(self._cache.by_key.get, keys)):
            # This does not cut a backoff short: a crash loop is a stream of such news.
            is_failing = cached.partition.row_of(cached.key, cached.uid).error
            if cached.key.kind != TASK and not is_failing:
                self._scheduler.wake(cached.key, triggers.DRIFT)

    def clock_jumped(self) -> None:
        """Each reconcile sets its timer anew. One that is running may be about to set one."""
        for key in self._objects():
            if self._scheduler.is_running(key) or self._scheduler.waits_for(key, triggers.TIMER):
                self._scheduler.wake(key, triggers.TIMER, urgent=False)

    def requested(self, keys: Iterable[Key]) -> None:
        for key in keys:
            self._scheduler.wake(key, triggers.BY_REQUEST)

    def _wake_clusters(self) -> None:
        causes = {cluster: frozenset(versions) for cluster, versions in self._waking_all.items()}
        self._waking_all = {}
        for key in self._objects():
            if key.cluster in causes:
                self._scheduler.wake(key, triggers.WATCHED, by=causes[key.cluster])

    def _objects(self) -> Iterator[Key]:
        return (key for key in self._cache.by_key if key.kind != TASK)
