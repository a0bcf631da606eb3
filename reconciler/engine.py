"""One controller's work on one worker: which key runs when, and never two runs of one key.

Events come in through `load` and `observe`, and a `Runner` does each reconcile. Nothing here
knows of a server, so the same code runs on a virtual clock.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import replace
from typing import Any, Protocol

from wakeline import tasks
from wakeline.controller import Controller
from wakeline.events.envelope import Change, Event
from wakeline.identity import Key
from wakeline.reconciler import conditions, loops, metrics, schedule
from wakeline.reconciler.schedule import Wakeup
from wakeline.reconciler.share import BY_REQUEST, TASK, Entry, News, Share
from wakeline.reconciler.slots import Slots
from wakeline.store.types import Row

Logged = tuple[int, Event, bytes]
"""A sequence number, its event, and the same event packed."""


class Runner(Protocol):
    async def run(self, entry: Entry, free_slot: Callable[[], None]) -> Wakeup | None:
        """Reconcile the key, store its row, and say when it is due again.

        The key is held until this returns. Its slot need not wait for the store.
        """

    async def save(self, share: Share, row: Row) -> None: ...


class Engine:
    def __init__(
        self,
        controller: Controller[Any],
        runner: Runner,
        concurrency: int,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._controller, self._runner = controller, runner
        self._clock = clock
        self._loop = asyncio.get_running_loop()
        self._queue, self._will_dispatch = Slots(concurrency), False
        self._crash: asyncio.Future[None] = self._loop.create_future()
        self._wait = metrics.QUEUE_WAIT.labels(controller.name)

    @property
    def queued(self) -> int:
        return len(self._queue)

    async def until_crash(self) -> None:
        """Raise any error of our own. A controller's errors are outcomes, and never come here."""
        await self._crash

    def set_open(self, clusters: Iterable[str]) -> None:
        self._queue.open = set(clusters)
        self._dispatch()

    def wake(
        self, entry: Entry, reason: str, *, urgent: bool = True, by: frozenset[str] = frozenset()
    ) -> None:
        """Something other than the object itself has changed. `by` is as `Entry.woken_by`."""
        if by and (entry.streak or entry.arrived is not None):
            entry.woken_by |= by
        if entry.arrived is not None:
            entry.woken = reason
        elif reason == BY_REQUEST or not self._is_held_back(entry, reason):
            self._enqueue(entry, reason, urgent)

    def load(self, share: Share, newest: Iterable[Logged]) -> None:
        """Take the log's word for the whole partition, on a new lease or in a new session."""
        unseen = {key for key in share.entries if key.kind != TASK}
        for sequence, event, packed in newest:
            unseen.discard(event.key)
            if entry := share.entries.get(event.key):
                if entry.uid != event.uid:  # After a restore, the log's may be the older one.
                    self._lose_sight_of(entry)
                entry.sequence = 0
                self.observe(share, sequence, event, packed)
            elif not event.gone:
                self._take_over(Entry(share, event.key, sequence=sequence), event, packed)
            else:
                self._note_departure(share, event)
        for key in unseen:  # The log was lost. The relist brings back those that exist.
            self._lose_sight_of(share.entries[key])

    def observe(self, share: Share, sequence: int, event: Event, packed: bytes) -> None:
        entry = share.entries.get(event.key)
        if entry is None:
            if event.gone:
                self._note_departure(share, event)
            elif event.uid in share.rows:  # Relisted after the log was lost: its backoff stands.
                self._take_over(Entry(share, event.key, sequence=sequence), event, packed)
            else:
                share.entries[event.key] = entry = Entry(share, event.key, sequence=sequence)
                self._apply(entry, event, packed)
        elif sequence <= entry.sequence:
            self._count_duplicate(News.REPEAT)
        else:
            entry.sequence, entry.is_stray = sequence, False
            self._apply(entry, event, packed)

    def take_stray(self, share: Share, event: Event) -> None:
        """Reconcile an object that the log does not have."""
        if (entry := share.entries.get(event.key)) is None:
            self._take_over(Entry(share, event.key, is_stray=True), event, event.pack())
        elif entry.is_stray:
            self._apply(entry, event, event.pack())

    def drop_stray(self, share: Share, key: Key, uid: str) -> None:
        """The API server has said that it is gone."""
        if (entry := share.entries.get(key)) and entry.uid == uid:
            self._apply(entry, _tombstone(entry.event, Change.DELETE), b"")
        else:
            self._drop_row(share, uid)

    def set_tasks(self, share: Share, keys: Iterable[Key]) -> None:
        held, wanted = {key for key in share.entries if key.kind == TASK}, set(keys)
        for key in held - wanted:
            if share.entries[key].arrived is None:
                self._remove(share.entries[key])
        for key in sorted(wanted - held):
            share.entries[key] = entry = Entry(share, key, uid=f"{key.cluster}/{key.name}")
            every = self._controller.tasks[key.name].every
            self._set_timer(entry, schedule.first_run(share.row_of(entry), every, self._clock()))

    def set_parked(self, share: Share, parked: bool) -> None:
        """A parked share starts no more work, so that it can be handed over."""
        if parked and share.parked is None:
            share.parked = set()
        elif not parked and share.parked is not None:
            waiting, share.parked = share.parked, None
            for entry in waiting:
                if share.entries.get(entry.key) is entry:
                    self._enqueue(entry, entry.reason, urgent=True)

    def forget(self, share: Share) -> None:
        """No more of the share starts, and what runs can have no further effect."""
        share.ended = True
        for entry in list(share.entries.values()):
            self._remove(entry)

    async def end(self, share: Share) -> None:
        """Forget the share, and return once nothing of it runs."""
        self.forget(share)
        await tasks.cancel(*share.busy)

    def _take_over(self, entry: Entry, event: Event, packed: bytes) -> None:
        entry.share.entries[entry.key] = entry
        entry.take(event, packed)
        row = entry.share.row_of(entry)
        run_now, wakeup = schedule.on_takeover(row, entry.version, self._clock())
        self._set_timer(entry, wakeup)
        if run_now:
            self._enqueue(entry, "takeover", urgent=_looks_unsettled(event))

    def _apply(self, entry: Entry, event: Event, packed: bytes) -> None:
        if entry.arrived is not None:
            entry.arrived.append((event, packed))
        elif event.uid == entry.uid and self._skipped_our_finalizer(event):
            # The clean-up gets one run, before anything that follows under the same name.
            entry.take(event, packed)
            entry.arrived = [(_tombstone(event, Change.DELETE), b"")]
            self._enqueue(entry, event.type, urgent=True)
        elif event.gone:
            if event.uid != entry.uid:
                self._drop_row(entry.share, entry.uid)
            self._note_departure(entry.share, event)
            self._remove(entry)
        else:
            self._update(entry, event, packed)

    def _update(self, entry: Entry, event: Event, packed: bytes) -> None:
        if event.uid != entry.uid:
            self._drop_row(entry.share, entry.uid)
        row = entry.share.rows.get(event.uid)
        failed_on = entry.event if row and row.error and event.uid == entry.uid else None
        if (news := entry.take(event, packed)) is not News.CHANGE:
            self._count_duplicate(news)
            return
        if failed_on and conditions.differ_in_readiness_alone(failed_on.object, event.object):
            return
        if entry in self._queue:
            self._count_duplicate("queue")
        entry.share.entries[entry.key] = entry
        self._enqueue(entry, event.type, urgent=True)

    def _is_held_back(self, entry: Entry, reason: str) -> bool:
        """If so, its timer is set for when it may run."""
        now, row = self._clock(), entry.share.rows.get(entry.uid)
        if row and schedule.has_blocked(row) and entry.timer:
            return True
        if entry.streak is None or reason not in (loops.CHILD, loops.WATCHED):
            return False
        if (wait := entry.streak.ended + entry.streak.delay - now) <= 0:
            return False
        if entry.timer is None or entry.timer.when() > self._loop.time() + wait:
            self._set_timer(entry, Wakeup(wait, reason))
        return True

    def _lose_sight_of(self, entry: Entry) -> None:
        """Its row stays, until the log or the API server says what became of it."""
        entry.sequence = 0
        self._apply(entry, _tombstone(entry.event, Change.LEAVE), b"")

    def _note_departure(self, share: Share, event: Event) -> None:
        """An object that has only left the watched scope keeps its row, and so is not forgotten."""
        finalizers = event.object["metadata"].get("finalizers", ())
        may_have_ours = event.inferred or self._controller.finalizer in finalizers
        if event.type is Change.DELETE:
            self._drop_row(share, event.uid)
        elif may_have_ours and self._controller.cleaner and event.uid not in share.rows:
            self._spawn(share, self._runner.save(share, Row(event.key, event.uid, due=event.time)))

    def _skipped_our_finalizer(self, event: Event) -> bool:
        """The API server ignores a finalizer that is added while it handles a delete."""
        metadata = event.object["metadata"]
        never_waited = event.type is Change.DELETE and "deletionTimestamp" not in metadata
        return never_waited and self._controller.finalizer in metadata.get("finalizers", ())

    def _remove(self, entry: Entry) -> None:
        entry.share.entries.pop(entry.key, None)
        entry.uid = ""
        self._queue.discard(entry)
        self._set_timer(entry, None)

    def _drop_row(self, share: Share, uid: str) -> None:
        if row := share.rows.get(uid):
            self._spawn(share, self._runner.save(share, Row(row.key, uid)))

    def _set_timer(self, entry: Entry, wakeup: Wakeup | None) -> None:
        if entry.timer:
            entry.timer.cancel()
        entry.timer = None
        if wakeup:
            delay = max(0, wakeup.after)
            entry.timer = self._loop.call_later(
                delay, self._enqueue, entry, wakeup.reason, wakeup.urgent
            )

    def _enqueue(self, entry: Entry, reason: str, urgent: bool) -> None:
        if entry not in self._queue:
            entry.queued_at = self._loop.time()
        if urgent or entry not in self._queue:
            entry.reason = reason
        self._queue.add(entry, urgent=urgent)
        if not self._will_dispatch:  # Later, so that a burst of events coalesces first.
            self._will_dispatch = True
            self._loop.call_soon(self._dispatch)

    def _dispatch(self) -> None:
        self._will_dispatch = False
        while entry := self._queue.take():
            if entry.share.parked is not None:
                entry.share.parked.add(entry)
            elif entry.share.is_valid():  # Otherwise the share is about to end.
                self._set_timer(entry, None)
                self._wait.observe(self._loop.time() - entry.queued_at)
                entry.arrived, entry.woken = entry.arrived or [], None
                self._start(entry)
                continue
            self._queue.release(entry)

    def _start(self, entry: Entry) -> None:
        holds_slot = True

        def free_slot(_: object = None) -> None:
            nonlocal holds_slot
            if holds_slot:
                holds_slot = False
                self._queue.release(entry)
                self._dispatch()

        self._spawn(entry.share, self._run(entry, free_slot)).add_done_callback(free_slot)

    async def _run(self, entry: Entry, free_slot: Callable[[], None]) -> None:
        wakeup = await self._runner.run(entry, free_slot)
        arrived, entry.arrived = entry.arrived or [], None
        if not entry.share.ended:
            self._set_timer(entry, wakeup)
            if entry.woken:
                self.wake(entry, entry.woken)
            for event, packed in arrived:
                self._apply(entry, event, packed)

    def _spawn(self, share: Share, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def ended(task: asyncio.Task[None]) -> None:
            del share.busy[task]
            if not task.cancelled() and (error := task.exception()) and not self._crash.done():
                self._crash.set_exception(error)

        task: asyncio.Task[None] = self._loop.create_task(work)
        share.busy[task] = self._loop.time()
        task.add_done_callback(ended)
        return task

    def _count_duplicate(self, layer: str) -> None:
        metrics.deduplicated(self._controller.name, layer).inc()


def _tombstone(event: Event, change: Change) -> Event:
    """One of our own making, which says nothing of the object."""
    return replace(event, type=change, object={"metadata": {}}, inferred=False)


def _looks_unsettled(event: Event) -> bool:
    """Whether the last holder evidently left work undone, which then goes before routine checks."""
    metadata, status = event.object["metadata"], event.object.get("status")
    observed = status.get("observedGeneration") if isinstance(status, dict) else None
    return "deletionTimestamp" in metadata or observed != metadata.get("generation")
