"""The scheduler alone, on a clock that the test moves: one at a time, and nothing lost."""

from collections import Counter

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from wakeline._internal.objects.identity import Key
from wakeline_reconciler.scheduler import triggers
from wakeline_reconciler.scheduler.loops import Streak
from wakeline_reconciler.scheduler.outcomes import UNEVENTFUL, LastRun
from wakeline_reconciler.scheduler.retries import Wakeup
from wakeline_reconciler.scheduler.scheduler import Scheduler
from wakeline_reconciler.scheduler.timers import Timers

SLOTS = 2
CLUSTERS = ["east", "west"]
KEYS = [Key(cluster, "", "Thing", "ns", name) for cluster in CLUSTERS for name in "abc"]
A, B, C = KEYS[:3]
LOOPING = LastRun(streak=Streak(70, True, frozenset(), "changes a child", 0))
"""It is slowed by 5 s."""

keys = st.sampled_from(KEYS)
wakeups = st.none() | st.builds(Wakeup, st.integers(0, 9), st.just("timer"), st.booleans())


class Partition:
    is_held = True

    def may_start(self):
        return self.is_held


class Bench:
    def __init__(self, *known):
        self.now = 0
        self.scheduler = Scheduler(SLOTS, lambda: self.now)
        self.scheduler.set_open(CLUSTERS)
        for key in known:
            self.scheduler.add(key, Partition())

    def started(self, after=0):
        self.now += after
        self.scheduler.fire_timers(self.now)
        return list(iter(self.scheduler.start_next, None))


class Promises(RuleBasedStateMachine):
    """What it expects comes from the steps taken, never from the scheduler's own states."""

    def __init__(self):
        super().__init__()
        self.bench = Bench()
        self.scheduler = self.bench.scheduler
        self.partitions = [Partition(), Partition()]
        self.open = set(CLUSTERS)
        self.known, self.running, self.in_slots = set(), set(), set()
        self.writing = set()
        self.changed = set()
        """These must start as soon as they can."""
        self.owed = set()
        """These must start in the end."""

    def partition_of(self, key):
        return self.partitions[KEYS.index(key) % 2]

    @rule(key=keys)
    def change(self, key):
        if key not in self.known:
            self.known.add(key)
            self.scheduler.add(key, self.partition_of(key))
        self.scheduler.object_changed(key, "update")
        self.changed.add(key)
        self.owed.add(key)

    @rule(key=keys, trigger=st.sampled_from(["child", "drift", "request"]), urgent=st.booleans())
    def wake(self, key, trigger, urgent):
        self.scheduler.wake(key, trigger, urgent=urgent)
        self.owed |= {key} & self.known

    @rule(key=keys)
    def delete(self, key):
        if key in self.known - self.running:
            self.scheduler.forget(key)
            for each in (self.known, self.changed, self.owed):
                each.discard(key)

    @rule(number=st.integers(0, 1), is_held=st.booleans())
    def drain_or_resume(self, number, is_held):
        self.partitions[number].is_held = is_held
        if is_held:
            self.scheduler.resume(self.partitions[number])

    @rule(clusters=st.sets(st.sampled_from(CLUSTERS)))
    def reach(self, clusters):
        self.open = clusters
        self.scheduler.set_open(clusters)

    @rule(after=st.integers(0, 6))
    def dispatch(self, after):
        for request in self.bench.started(after):
            key = request.key
            assert key not in self.running, "two reconciles of one key"
            assert key in self.owed, "a reconcile that nothing asked for"
            assert self.partition_of(key).is_held and key.cluster in self.open
            self.running.add(key)
            self.in_slots.add(key)
            self.changed.discard(key)
            self.owed.discard(key)
        busy = Counter(key.cluster for key in self.in_slots)
        for key in self.changed - self.running:
            can_start = self.partition_of(key).is_held and key.cluster in self.open
            assert not can_start or busy[key.cluster] == SLOTS, "it waits beside a free slot"

    @precondition(lambda self: self.running)
    @rule(data=st.data())
    def free_slot(self, data):
        key = data.draw(st.sampled_from(sorted(self.running)))
        self.scheduler.free_slot(key)
        self.in_slots.discard(key)
        self.writing.discard(key)

    @precondition(lambda self: self.running)
    @rule(data=st.data())
    def make_way(self, data):
        key = data.draw(st.sampled_from(sorted(self.running)))
        self.scheduler.make_way(key)
        writing = sum(each.cluster == key.cluster for each in self.writing)
        if key in self.in_slots and writing < SLOTS - 1:
            self.in_slots.remove(key)
            self.writing.add(key)

    @precondition(lambda self: self.running)
    @rule(data=st.data(), wakeup=wakeups, last_run=st.sampled_from([UNEVENTFUL, LOOPING]))
    def finish(self, data, wakeup, last_run):
        self.end(data.draw(st.sampled_from(sorted(self.running))), wakeup, last_run)

    def end(self, key, wakeup=None, last_run=UNEVENTFUL):
        self.scheduler.finish(key, wakeup, last_run)
        self.running.remove(key)
        self.writing.discard(key)
        self.in_slots.discard(key)
        if wakeup:
            self.owed.add(key)

    @invariant()
    def no_cluster_has_more_than_its_slots(self):
        assert max(Counter(key.cluster for key in self.in_slots).values(), default=0) <= SLOTS

    def teardown(self):
        self.reach(set(CLUSTERS))
        for number in range(2):
            self.drain_or_resume(number, True)
        for _ in KEYS:
            for key in sorted(self.running):
                self.end(key)
            self.dispatch(after=10)
        assert not self.owed, "a wake-up was lost"


TestPromises = Promises.TestCase
TestPromises.settings = settings(max_examples=150, stateful_step_count=60)


def test_a_slow_key_holds_one_slot_and_the_others_share_the_rest():
    bench = Bench(A, B, C)
    for key in (A, B, C):
        bench.scheduler.object_changed(key, "add")
    assert [each.key for each in bench.started()] == [A, B]
    bench.scheduler.object_changed(A, "update")
    bench.scheduler.finish(B, None, UNEVENTFUL)
    assert [each.key for each in bench.started()] == [C]


def test_with_one_slot_a_reconcile_ends_with_its_last_write_before_the_next_begins():
    scheduler, partition = Scheduler(1, lambda: 0), Partition()
    scheduler.set_open(CLUSTERS)
    for key in (A, B):
        scheduler.add(key, partition)
        scheduler.object_changed(key, "add")
    assert scheduler.start_next().key == A
    scheduler.make_way(A)
    assert scheduler.start_next() is None
    scheduler.finish(A, None, UNEVENTFUL)
    assert scheduler.start_next().key == B


def test_seven_clusters_whose_writes_hang_leave_an_eighth_its_slots():
    scheduler, partition = Scheduler(4, lambda: 0), Partition()
    scheduler.set_open("12345678")
    for cluster in "12345678":
        for name in "abcdefghij":
            scheduler.add(key := Key(cluster, "", "Thing", "ns", name), partition)
            scheduler.object_changed(key, "add")
        started = []
        while request := scheduler.start_next():
            started.append(request.key.cluster)
            scheduler.make_way(request.key)
        assert started == [cluster] * (4 + 3)


def test_wake_ups_during_a_reconcile_come_to_one_more():
    bench = Bench(A)
    bench.scheduler.object_changed(A, "add")
    bench.started()
    for version in "123":
        bench.scheduler.wake(A, triggers.WATCHED, by=frozenset(version))
    bench.scheduler.finish(A, None, UNEVENTFUL)
    [request] = bench.started()
    assert (request.trigger, request.woken_by) == ("watched", set("123"))


def test_a_key_in_a_loop_waits_for_its_child_but_not_for_a_change():
    bench = Bench(A)
    bench.scheduler.object_changed(A, "add")
    bench.started()
    bench.scheduler.wake(A, triggers.CHILD)
    bench.scheduler.finish(A, None, LOOPING)
    assert bench.started(after=4) == []
    assert [each.trigger for each in bench.started(after=1)] == ["child"]
    bench.scheduler.finish(A, None, LOOPING)
    bench.scheduler.object_changed(A, "update")
    assert [each.trigger for each in bench.started()] == ["update"]
    assert bench.scheduler.keys[A].last_run.streak is None


def test_a_firm_timer_yields_to_a_request_and_not_to_drift():
    bench = Bench()
    bench.scheduler.add(A, Partition(), Wakeup(30, triggers.RETRY, is_firm=True))
    bench.scheduler.wake(A, triggers.DRIFT)
    assert bench.started() == []
    bench.scheduler.wake(A, triggers.BY_REQUEST)
    assert [each.clears_backoff for each in bench.started()] == [True]
    bench.scheduler.finish(A, None, UNEVENTFUL)
    assert bench.started(after=30) == []


def test_a_timer_that_is_set_again_and_again_fires_once_and_takes_no_more_room():
    timers = Timers()
    for now in range(10_000):
        timers.set(A, Wakeup(1800, triggers.POLL), now)
    assert len(timers._heap) < 100
    assert [each.due for each in timers.fire(now=10**6)] == [9999 + 1800]
