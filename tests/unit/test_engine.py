"""Which events lead to a reconcile, with a runner that the test steps by hand."""

import asyncio

import pytest

from tests.support.waiting import eventually
from wakeline.controllers.vm import vms
from wakeline.events.envelope import Change, Event
from wakeline.identity import Key
from wakeline.reconciler.engine import Engine
from wakeline.reconciler.share import Share
from wakeline.store.types import Lease


class Bench:
    def __init__(self):
        self.engine = Engine(vms, self, concurrency=4)
        self.engine.set_open(["default"])
        self.share = Share(Lease("vm", 0, "me", "token"), lambda: self.valid)
        self.runs, self.writes, self.valid = [], [], True
        self.may_finish = asyncio.Event()
        self.may_finish.set()

    def send(self, sequence, version, change=Change.UPDATE, uid="u", name="a", **metadata):
        document = {"metadata": {"uid": uid, "resourceVersion": version, **metadata}}
        event = Event(change, Key("default", "", "Thing", "ns", name), uid, version, 0, document)
        self.engine.observe(self.share, sequence, event, event.pack())

    async def run(self, entry, free_slot):
        event = entry.event
        self.runs.append((event.uid, event.version))
        await self.may_finish.wait()
        if self.writes:
            entry.wrote(event, self.writes, event.object)
            self.writes = []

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


async def test_a_parked_share_starts_nothing_and_loses_nothing(bench):
    bench.engine.set_parked(bench.share, True)
    bench.send(1, "v1")
    assert await bench.settled() == []
    bench.engine.set_parked(bench.share, False)
    assert await bench.settled() == [("u", "v1")]


async def test_nothing_starts_once_the_lease_has_lapsed_and_the_rest_is_stopped(bench):
    bench.may_finish.clear()
    bench.send(1, "v1")
    await eventually(lambda: bench.share.busy)
    bench.valid = False
    bench.send(2, "v2", name="b")
    assert await bench.settled() == [("u", "v1")]
    await bench.engine.end(bench.share)
    assert not bench.share.busy
