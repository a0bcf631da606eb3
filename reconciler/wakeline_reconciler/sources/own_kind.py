"""The events of the controller's own kind: each updates the cache, and a change wakes its key.

An event is dropped here if it was delivered before, or is the echo of our own write.
So is whatever comes for a partition that has ended: its keys may be a successor's by now.
"""

from collections.abc import Callable, Iterable
from typing import Any

from wakeline._internal.objects.identity import TASK, Key
from wakeline._internal.reconciling import conditions
from wakeline._internal.support.health import Health
from wakeline.controller import Controller
from wakeline.events.envelope import Change, Event, PackedEvent
from wakeline_reconciler import metrics
from wakeline_reconciler.scheduler import retries, triggers
from wakeline_reconciler.scheduler.retries import Wakeup
from wakeline_reconciler.scheduler.scheduler import Scheduler
from wakeline_reconciler.scheduler.states import State
from wakeline_reconciler.sharding.partition import Partition
from wakeline_reconciler.sources.object_cache import Cached, News, ObjectCache, Written
from wakeline_reconciler.sources.update_filter import UpdateFilter
from wakeline_store.types import Row


class OwnKind:
    def __init__(
        self,
        controller: Controller[Any],
        cache: ObjectCache,
        scheduler: Scheduler,
        clock: Callable[[], float],
        health: Health,
    ) -> None:
        self._filter = UpdateFilter(controller, controller.kind, health)
        self._controller = controller
        self._cache = cache
        self._scheduler = scheduler
        self._clock = clock

    def observe(self, partition: Partition, sequence: int, event: PackedEvent) -> None:
        """The next event of the partition."""
        if partition.ended:
            return
        if cached := self._cache.by_key.get(event.key):
            if sequence <= cached.sequence:
                self._count_duplicate(News.REPEAT)
                return
            cached.sequence = sequence
            cached.is_stray = False
            self._apply(cached, event)
        elif event.gone:
            self._note_departure(partition, event.unpack())
        elif event.uid in partition.rows:  # Relisted after the log was lost: its backoff stands.
            self._take_over(partition, event).sequence = sequence
        else:
            self._begin(partition, sequence, event)

    def load(self, partition: Partition, newest: Iterable[tuple[int, PackedEvent]]) -> None:
        """Take the log's word for the whole partition, on a new lease or in a new session."""
        if partition.ended:
            return
        unseen = {each.key for each in self._cache.in_partition(partition) if each.key.kind != TASK}
        for sequence, event in newest:
            unseen.discard(event.key)
            if cached := self._cache.by_key.get(event.key):
                if cached.uid != event.uid:  # After a restore, the log's may be the older one.
                    self._lose_sight_of(cached)
                cached.sequence = 0
                self.observe(partition, sequence, event)
            elif event.gone:
                self._note_departure(partition, event.unpack())
            else:
                self._take_over(partition, event).sequence = sequence
        for key in unseen:  # The log was lost. The relist brings back those that exist.
            self._lose_sight_of(self._cache.by_key[key])

    def take_stray(self, partition: Partition, event: PackedEvent) -> None:
        """Reconcile an object that the log does not have."""
        if partition.ended:
            return
        if (cached := self._cache.by_key.get(event.key)) is None:
            self._take_over(partition, event).is_stray = True
        elif cached.is_stray:
            self._apply(cached, event)

    def go_back(self, cached: Cached, event: PackedEvent) -> None:
        """The API server no longer has our last writes. A key that runs is left to a later look."""
        if self._cache.by_key.get(cached.key) is cached and cached.held is None:
            cached.echoes = ()
            self._update(cached, event)

    def drop_stray(self, partition: Partition, key: Key, uid: str) -> None:
        """The API server has said that it is gone."""
        if partition.ended:
            return
        if (cached := self._cache.by_key.get(key)) and cached.uid == uid:
            self._apply(cached, _tombstone(cached, Change.DELETE))
        else:
            partition.drop_row(uid)

    def set_tasks(self, partition: Partition, keys: Iterable[Key]) -> None:
        """These are the keys of the partition's periodic tasks from now on."""
        if partition.ended:
            return
        held = {each.key for each in self._cache.in_partition(partition) if each.key.kind == TASK}
        wanted = set(keys)
        for key in held - wanted:
            if not self._scheduler.is_running(key):
                self._remove(self._cache.by_key[key])
        for key in sorted(wanted - held):
            uid = f"{key.cluster}/{key.name}"
            every = self._controller.tasks[key.name].every
            first_run = retries.first_run(partition.row_of(key, uid), every, self._clock())
            self._add(key, partition, uid, first_run)

    def forget(self, partition: Partition) -> None:
        """The partition has ended. A key that still runs goes when it is released."""
        for cached in self._cache.in_partition(partition):
            if not self._scheduler.is_running(cached.key):
                self._remove(cached)

    def hold(self, key: Key) -> Cached:
        """For a reconcile. The key's events wait until `release`."""
        cached = self._cache.by_key[key]
        if cached.held is None:
            cached.held = []
        return cached

    def release(self, cached: Cached, written: Written | None) -> None:
        held = cached.held or []
        cached.held = None
        if cached.partition.ended:
            self._remove(cached)
            return
        if written:
            cached.take_own_writes(written)
        if self._cache.reindex(cached):
            # Its own write made it refer to something, whose changes meanwhile woke nobody.
            self._scheduler.wake(cached.key, triggers.WATCHED)
        for event in held:
            if current := self._cache.by_key.get(cached.key):
                self._apply(current, event)
            else:
                self._succeed(cached, event)

    def _apply(self, cached: Cached, event: PackedEvent) -> None:
        if cached.held is not None:
            cached.held.append(event)
        elif event.uid != cached.uid:
            cached.partition.drop_row(cached.uid)
            self._remove(cached)
            self._succeed(cached, event)
        elif event.gone:
            self._depart(cached, event)
        else:
            self._update(cached, event)

    def _update(self, cached: Cached, event: PackedEvent) -> None:
        before = cached.payload
        if (news := cached.take(event)) is not News.CHANGE:
            self._count_duplicate(news)
            return
        self._cache.reindex(cached)
        if self._filter and not self._filter.admits(Event.unpack(before), event.unpack()):
            self._count_duplicate("filter")
            return
        row = cached.partition.rows.get(cached.uid)
        if row and row.error:
            failed_on = Event.unpack(before).object
            if conditions.differ_in_readiness_alone(failed_on, event.unpack().object):
                return
        if self._scheduler.keys[cached.key].state is State.QUEUED:
            self._count_duplicate("queue")
        self._scheduler.object_changed(cached.key, event.type)

    def _depart(self, cached: Cached, event: PackedEvent) -> None:
        whole = event.unpack()
        if self._skipped_our_finalizer(whole):
            # The clean-up gets one run, before anything that follows under the same name.
            cached.take(event)
            cached.held = [_tombstone(cached, Change.DELETE)]
            self._scheduler.object_changed(cached.key, event.type)
        else:
            self._note_departure(cached.partition, whole)
            self._remove(cached)

    def _succeed(self, removed: Cached, event: PackedEvent) -> None:
        """The event is of whatever has the name after the object that was removed."""
        if event.gone:
            self._note_departure(removed.partition, event.unpack())
        else:
            self._begin(removed.partition, removed.sequence, event).is_stray = removed.is_stray

    def _begin(self, partition: Partition, sequence: int, event: PackedEvent) -> Cached:
        cached = self._add(event.key, partition, event.uid)
        cached.sequence = sequence
        cached.take(event)
        self._cache.reindex(cached)
        self._scheduler.object_changed(cached.key, event.type)
        return cached

    def _take_over(self, partition: Partition, event: PackedEvent) -> Cached:
        row = partition.row_of(event.key, event.uid)
        run_now, wakeup = retries.on_takeover(row, event.version, self._clock())
        cached = self._add(event.key, partition, event.uid, wakeup)
        cached.take(event)
        self._cache.reindex(cached)
        if run_now:
            urgent = _looks_unsettled(event.unpack())
            self._scheduler.wake(cached.key, triggers.TAKEOVER, urgent=urgent)
        return cached

    def _lose_sight_of(self, cached: Cached) -> None:
        """Its row stays, until the log or the API server says what became of it."""
        cached.sequence = 0
        self._apply(cached, _tombstone(cached, Change.LEAVE))

    def _note_departure(self, partition: Partition, event: Event) -> None:
        """An object that has only left the watched scope keeps its row, and so is not forgotten."""
        finalizers = event.object["metadata"].get("finalizers", ())
        may_have_ours = event.inferred or self._controller.holds(finalizers)
        if event.type is Change.DELETE:
            partition.drop_row(event.uid)
        elif may_have_ours and self._controller.cleaner and event.uid not in partition.rows:
            partition.spawn(partition.save(Row(event.key, event.uid, due=event.time)))

    def _skipped_our_finalizer(self, event: Event) -> bool:
        """The API server ignores a finalizer that is added while it handles a delete."""
        metadata = event.object["metadata"]
        never_waited = event.type is Change.DELETE and "deletionTimestamp" not in metadata
        return never_waited and self._controller.finalizer in metadata.get("finalizers", ())

    def _add(
        self, key: Key, partition: Partition, uid: str, wakeup: Wakeup | None = None
    ) -> Cached:
        cached = self._cache.add(key, partition, uid)
        self._scheduler.add(cached.key, partition, wakeup)
        return cached

    def _remove(self, cached: Cached) -> None:
        self._cache.remove(cached)
        self._scheduler.forget(cached.key)

    def _count_duplicate(self, layer: str) -> None:
        metrics.deduplicated(self._controller.name, layer).inc()


def _tombstone(cached: Cached, change: Change) -> PackedEvent:
    """One of our own making, which says nothing of the object."""
    return Event(change, cached.key, cached.uid, cached.version, 0, {"metadata": {}}).packed()


def _looks_unsettled(event: Event) -> bool:
    """Whether the last holder evidently left work undone, which then goes before routine checks."""
    metadata, status = event.object["metadata"], event.object.get("status")
    observed = status.get("observedGeneration") if isinstance(status, dict) else None
    return "deletionTimestamp" in metadata or observed != metadata.get("generation")
