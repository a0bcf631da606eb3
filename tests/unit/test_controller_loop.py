"""Which events lead to a reconcile, with a runner that the test steps by hand."""

import asyncio
import contextvars

import pytest

from tests.support.waiting import eventually
from wakeline._internal.objects.identity import Key
from wakeline._internal.support import tasks
from wakeline.controllers.vm import vms
from wakeline.events.envelope import Change, Event
from wakeline_reconciler.controller_loop import ControllerLoop
from wakeline_reconciler.execution.dispatcher import Finished
from wakeline_reconciler.scheduler.outcomes import UNEVENTFUL
from wakeline_reconciler.sources.object_cache import Written
from wakeline_store.types import Lease, Row

LEASE = Lease("vm", range(32), "me", "token")


def key_of(name):
    return Key("default", "", "Thing", "ns", name)


def event_of(version, change=Change.UPDATE, uid="u", name="a", **metadata):
    document = {"metadata": {"uid": uid, "resourceVersion": version, **metadata}}
    return Event(change, key_of(name), uid, version, 0, document).packed()


class Bench:
    def __init__(self):
        self.loop = ControllerLoop(vms, self.run, self.store, concurrency=4)
        self.loop.scheduler.set_open(["default"])
        self.partition = self.loop.hold(LEASE, lambda: self.valid)
        self.runs, self.writes, self.stored, self.valid = [], [], [], True
        self.may_finish = asyncio.Event()
        self.may_finish.set()

    def send(self, sequence, *event, **details):
        self.loop.sources.own_kind.observe(self.partition, sequence, event_of(*event, **details))

    async def run(self, request, cached, last_run, slot):
        event = cached.event()
        self.runs.append((event.uid, event.version))
        await self.may_finish.wait()
        versions, self.writes = self.writes, []
        return Finished(
            None, UNEVENTFUL, Written(event, versions, event.object) if versions else None
        )

    async def store(self, lease, row):
        self.stored.append(row)

    async def settled(self):
        for _ in range(20):  # Nothing here waits for time, so a few turns of the loop finish it.
            await asyncio.sleep(0)
        return self.runs


@pytest.fixture
async def bench():
    return Bench()


async def test_an_old_sequence_number_is_ignored(bench):
    bench.send(5, "v2")
    await bench.settled()
    bench.send(4, "v1")
    bench.send(5, "v2")
    assert await bench.settled() == [("u", "v2")]


async def test_echoes_are_skipped_whenever_they_come_and_hide_no_other_change(bench):
    bench.may_finish.clear()
    bench.writes = ["v2", "v3"]
    bench.send(1, "v1")
    await bench.settled()
    bench.send(2, "v2")
    bench.may_finish.set()
    await bench.settled()
    bench.send(3, "v3")
    assert await bench.settled() == [("u", "v1")]
    bench.send(4, "v4")
    assert await bench.settled() == [("u", "v1"), ("u", "v4")]


async def test_a_new_incarnation_waits_for_the_old_ones_reconcile(bench):
    bench.may_finish.clear()
    bench.send(1, "v1")
    await bench.settled()
    bench.send(2, "v2", Change.DELETE)
    bench.send(3, "v3", Change.ADD, uid="new")
    assert await bench.settled() == [("u", "v1")]
    bench.may_finish.set()
    assert await bench.settled() == [("u", "v1"), ("new", "v3")]


async def test_a_delete_that_skipped_our_finalizer_is_cleaned_up_before_its_successor(bench):
    bench.send(1, "v1")
    await bench.settled()
    bench.send(2, "v2", Change.DELETE, finalizers=[vms.finalizer])
    bench.send(3, "v3", Change.ADD, uid="new")
    bench.send(4, "v4", uid="new")
    assert await bench.settled() == [("u", "v1"), ("u", "v2"), ("new", "v4")]


async def test_a_draining_partition_starts_nothing_and_loses_nothing(bench):
    assert bench.loop.shed(1) == [LEASE]
    bench.send(1, "v1")
    assert await bench.settled() == []
    bench.loop.shed(0)
    assert await bench.settled() == [("u", "v1")]


async def test_nothing_starts_once_the_lease_has_lapsed_and_the_rest_is_stopped(bench):
    bench.may_finish.clear()
    bench.send(1, "v1")
    await eventually(lambda: bench.partition.busy)
    bench.valid = False
    bench.send(2, "v2", name="b")
    assert await bench.settled() == [("u", "v1")]
    await tasks.cancel(*bench.loop.end(LEASE).busy)
    assert not bench.partition.busy
    assert bench.loop.scheduler.keys == bench.loop.sources.cache.by_key == {}


async def test_drift_wakes_the_object_of_that_uid_unless_it_is_backing_off(bench):
    for sequence, name in enumerate("abc", start=1):
        bench.send(sequence, "v1", uid=f"uid-{name}", name=name)
    await bench.settled()
    bench.runs.clear()
    bench.partition.rows["uid-c"] = Row(key_of("c"), "uid-c", attempts=1, error="it exited")
    for uid in ("uid-b", "uid-c", "unknown"):
        bench.loop.sources.wakeups.drifted(uid)
    assert await bench.settled() == [("uid-b", "v1")]


@pytest.mark.parametrize("change", [Change.DELETE, Change.ADD])
async def test_a_row_goes_when_its_object_is_deleted_or_succeeded(bench, change):
    bench.send(1, "v1")
    await bench.settled()
    bench.partition.rows["u"] = Row(key_of("a"), "u", state={"kept": 1})
    bench.send(2, "v2", change, uid="u" if change is Change.DELETE else "new")
    await bench.settled()
    assert (bench.partition.rows, bench.stored) == ({}, [Row(key_of("a"), "u")])


async def test_a_row_outlasts_a_lost_log_and_its_object_counts_as_a_stray(bench):
    bench.send(1, "v1")
    await bench.settled()
    bench.partition.rows["u"] = Row(key_of("a"), "u", state={"kept": 1})
    bench.loop.sources.own_kind.load(bench.partition, [])
    await bench.settled()
    assert bench.stored == []
    assert bench.loop.sources.cache.strays(bench.partition) == [(key_of("a"), "u")]


async def test_a_restored_log_with_an_older_incarnation_drops_no_row(bench):
    bench.may_finish.clear()
    bench.send(9, "v9", uid="new")
    await bench.settled()
    bench.partition.rows["new"] = Row(key_of("a"), "new", state={"kept": 1})
    bench.loop.sources.own_kind.load(bench.partition, [(1, event_of("v1", uid="old"))])
    bench.may_finish.set()
    assert await bench.settled() == [("new", "v9"), ("old", "v1")]
    assert bench.stored == []


async def test_a_context_variable_of_one_reconcile_never_reaches_another():
    variable, seen = contextvars.ContextVar("theirs", default=None), []

    async def run(request, cached, last_run, slot):
        seen.append(variable.get())
        variable.set(request.key.name)
        slot.free()
        return None, UNEVENTFUL

    loop = ControllerLoop(vms, run, None, concurrency=1)
    loop.scheduler.set_open(["default"])
    partition = loop.hold(LEASE, lambda: True)
    for name in "abc":
        loop.sources.own_kind.observe(partition, 1, event_of("v1", name=name))
    await eventually(lambda: len(seen) == 3)
    assert seen == [None, None, None]


async def test_a_reader_that_outlasts_its_partition_takes_no_key_from_the_next_lease(bench):
    own_kind, ended = bench.loop.sources.own_kind, bench.loop.end(LEASE)
    own_kind.load(ended, [(1, event_of("v1"))])
    own_kind.observe(ended, 2, event_of("v1", name="b", uid="b"))
    own_kind.take_stray(ended, event_of("v1", name="c", uid="c"))
    own_kind.set_tasks(ended, bench.loop.sources.task_keys(["default"]))
    assert bench.loop.scheduler.keys == {}
    own_kind.load(bench.loop.hold(LEASE, lambda: True), [(1, event_of("v1"))])
    assert await bench.settled() == [("u", "v1")]
