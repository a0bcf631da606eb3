"""The keys of one controller, each in one of the states of `states.py`.

`sources` adds keys and wakes them. `execution` starts those that are due, and says when each has
finished. Time comes from the clock that is given, so the same code runs in a simulation.
"""

from collections.abc import Callable, Iterable

import msgspec
from msgspec.structs import replace

from wakeline._internal.objects.identity import Key
from wakeline_reconciler.scheduler import triggers
from wakeline_reconciler.scheduler.outcomes import UNEVENTFUL, LastRun
from wakeline_reconciler.scheduler.retries import Wakeup
from wakeline_reconciler.scheduler.states import RUNNING_STATES, TRANSITIONS, State, Step
from wakeline_reconciler.scheduler.timers import Timers
from wakeline_reconciler.scheduler.work_queue import WorkQueue
from wakeline_reconciler.sharding.partition import Partition

_NO_VERSIONS: frozenset[str] = frozenset()


class Request(msgspec.Struct):
    """The reason for one reconcile. While a key is due, further wake-ups are merged into it."""

    key: Key
    partition: Partition
    trigger: str = ""
    queued_at: float = 0
    woken_by: frozenset[str] = _NO_VERSIONS
    """The versions of the watched objects that woke it."""
    is_pressing: bool = False
    """The object has changed, or a person has asked. Nothing holds it back."""
    clears_backoff: bool = False


class KeyState(msgspec.Struct):
    key: Key
    partition: Partition
    state: State = State.IDLE
    request: Request | None = None
    """For its next reconcile."""
    last_run: LastRun = UNEVENTFUL
    slowed_until: float = 0
    """Until then, a wake-up that it may have caused itself has to wait."""

    def take(self, step: Step) -> None:
        self.state = TRANSITIONS[self.state, step]

    def next_request(self) -> Request:
        if self.request is None:
            self.request = Request(self.key, self.partition)
        return self.request


class Scheduler:
    def __init__(self, concurrency: int, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._queue = WorkQueue(concurrency)
        self._timers = Timers()
        self._parked: dict[Partition, dict[Key, None]] = {}
        self.keys: dict[Key, KeyState] = {}
        self.on_change: Callable[[], None] = lambda: None
        """Called when a key may have become ready to start, or a timer was set."""

    @property
    def queued(self) -> int:
        return len(self._queue)

    @property
    def next_timer(self) -> float:
        return self._timers.next_due

    def is_running(self, key: Key) -> bool:
        return key in self.keys and self.keys[key].state in RUNNING_STATES

    def waits_for(self, key: Key, trigger: str) -> bool:
        timer = self._timers.of(key)
        return timer is not None and timer.wakeup.trigger == trigger

    def add(self, key: Key, partition: Partition, wakeup: Wakeup | None = None) -> None:
        assert key not in self.keys
        self.keys[key] = KeyState(key, partition)
        if wakeup:
            self._set_timer(key, wakeup)

    def forget(self, key: Key) -> None:
        """Not while it runs."""
        known = self.keys[key]
        known.take(Step.FORGET)
        del self.keys[key]
        self._queue.discard(key)
        self._timers.cancel(key)
        if parked := self._parked.get(known.partition):
            parked.pop(key, None)
            if not parked:
                del self._parked[known.partition]

    def object_changed(self, key: Key, trigger: str) -> None:
        """The key's conflicts, and any loop that it was in, no longer count."""
        known = self.keys[key]
        if known.last_run is not UNEVENTFUL:
            known.last_run = replace(known.last_run, conflicts=0, streak=None)
        known.slowed_until = 0
        known.next_request().is_pressing = True
        self._make_due(known, trigger, urgent=True)

    def wake(
        self, key: Key, trigger: str, *, urgent: bool = True, by: frozenset[str] = _NO_VERSIONS
    ) -> None:
        """Something other than the object has changed. A key that is not known is ignored."""
        if (known := self.keys.get(key)) is None:
            return
        is_running = known.state in RUNNING_STATES
        if by and (is_running or known.last_run.streak):
            known.next_request().woken_by |= by
        if trigger == triggers.BY_REQUEST:
            request = known.next_request()
            request.is_pressing = True
            request.clears_backoff = True
        if is_running or not self._hold_back(known, trigger):
            self._make_due(known, trigger, urgent)

    def fire_timers(self, now: float) -> None:
        for timer in self._timers.fire(now):
            self._make_due(self.keys[timer.key], timer.wakeup.trigger, timer.wakeup.urgent)

    def set_open(self, clusters: Iterable[str]) -> None:
        self._queue.open = set(clusters)
        self.on_change()

    def resume(self, partition: Partition) -> None:
        """Its keys were parked while it could start no work."""
        for key in self._parked.pop(partition, ()):
            self.keys[key].take(Step.RESUME)
            self._enqueue(key, urgent=True)

    def start_next(self) -> Request | None:
        """The key then runs until `finish`."""
        while key := self._queue.take():
            known = self.keys[key]
            if known.partition.may_start():
                known.take(Step.START)
                self._timers.cancel(key)
                request = known.request
                known.request = None
                return request
            known.take(Step.PARK)
            self._parked.setdefault(known.partition, {})[key] = None
            self._queue.release(key)
        return None

    def make_way(self, key: Key) -> None:
        """The controller has returned. Another key may start while its changes are written."""
        self._queue.make_way(key)
        self.on_change()

    def free_slot(self, key: Key) -> None:
        """The key still runs, but only waits for the store. Another may start meanwhile."""
        self._queue.release(key)
        self.on_change()

    def finish(self, key: Key, wakeup: Wakeup | None, last_run: LastRun) -> None:
        known = self.keys[key]
        known.last_run = UNEVENTFUL if last_run == UNEVENTFUL else last_run
        known.slowed_until = self._clock() + last_run.streak.delay if last_run.streak else 0
        if wakeup:
            self._set_timer(key, wakeup)
        is_due = known.state is State.RUNNING_AND_DUE
        if is_due and self._hold_back(known, known.next_request().trigger):
            known.take(Step.HOLD_BACK)
        known.take(Step.FINISH)
        self.free_slot(key)
        if known.state is State.QUEUED:
            known.next_request().queued_at = self._clock()
            self._enqueue(key, urgent=True)

    def _make_due(self, known: KeyState, trigger: str, urgent: bool) -> None:
        request = known.next_request()
        if known.state is State.IDLE:
            request.queued_at = self._clock()
        if urgent or known.state is not State.QUEUED:
            request.trigger = trigger
        known.take(Step.WAKE)
        if known.state is State.QUEUED:
            self._enqueue(known.key, urgent)

    def _hold_back(self, known: KeyState, trigger: str) -> bool:
        """Returns whether the wake-up must wait. If so, the key has a timer that stands for it."""
        if known.request and known.request.is_pressing:
            return False
        timer = self._timers.of(known.key)
        if timer and timer.wakeup.is_firm:
            return True
        wait = known.slowed_until - self._clock()
        if wait <= 0 or trigger not in triggers.SLOWED_IN_A_LOOP:
            return False
        if timer is None or timer.due > known.slowed_until:
            self._set_timer(known.key, Wakeup(wait, trigger))
        return True

    def _enqueue(self, key: Key, urgent: bool) -> None:
        self._queue.add(key, urgent=urgent)
        self.on_change()

    def _set_timer(self, key: Key, wakeup: Wakeup) -> None:
        self._timers.set(key, wakeup, self._clock())
        self.on_change()
