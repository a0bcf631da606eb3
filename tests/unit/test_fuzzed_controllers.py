"""A controller that hands its context anything at all, and drivers that do the same to us."""

import asyncio
import random
import sys
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

import msgpack
import pytest

from tests.support.chores import Chore
from tests.support.unruly import Unprintable
from tests.support.waiting import eventually
from wakeline import ApiError, Controller, Metadata, Poll, ReconcileError, Requeue, Sensitive
from wakeline._internal.support import tasks
from wakeline.controllers.vm import Hosts
from wakeline.controllers.vm.host_choice import Request
from wakeline.drivers.protocol import Size
from wakeline.kinds import ConfigMap
from wakeline.replay import files
from wakeline.simulation import scenario
from wakeline.simulation.manifests import Entry
from wakeline.simulation.run import simulate
from wakeline_drivers.fake.driver import FakeDriver


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


def junk(chance, chore):
    (cycle := []).append(cycle)
    return chance.choice(
        [
            *(None, True, 0, -1, 2**70, 10**400, 1e308, float("nan"), float("inf"), Decimal("1.5")),
            *("", "a", "a/b", "\ud800", "\0", "x" * 5000, b"\xff", object(), Unprintable(), int),
            *({1}, {1: 2}, {"a": object()}, {"metadata": 3}, ("a", "b"), cycle, nested(300)),
            *(datetime.max.replace(tzinfo=UTC), time(tzinfo=UTC), timedelta.max),
            *(chore, chore.spec, ConfigMap, ConfigMap(metadata=Metadata(name="a"))),
        ]
    )


class Echo:
    async def echo(self, text: str, secret: Sensitive[str] = "hunter2") -> int:
        return text


def throw(error):
    raise error


MOVES = [
    lambda o, ctx, j: ctx.log(j()),
    lambda o, ctx, j: ctx.event(j(), j(), warning=j()),
    lambda o, ctx, j: ctx.set_condition("Ready", True, j(), j()),
    lambda o, ctx, j: ctx.set_condition(j(), j(), j()),
    lambda o, ctx, j: ctx.state.update({"a": j()}),
    lambda o, ctx, j: ctx.state.update({j(): 1}),
    lambda o, ctx, j: ctx.get(ConfigMap, j(), namespace=j()),
    lambda o, ctx, j: ctx.get(j(), "a"),
    lambda o, ctx, j: ctx.list(ConfigMap, namespace=j(), labels=j()),
    lambda o, ctx, j: ctx.list_metadata(ConfigMap, namespace=j()),
    lambda o, ctx, j: ctx.ensure(j(), adopt=j()),
    lambda o, ctx, j: ctx.ensure(ConfigMap(metadata=Metadata(name="a"), extra=j())),
    lambda o, ctx, j: ctx.patch(o, {"spec": {"other": j()}}),
    lambda o, ctx, j: ctx.patch(j(), j()),
    lambda o, ctx, j: ctx.delete(j()),
    lambda o, ctx, j: ctx.service(j()).echo("a"),
    lambda o, ctx, j: ctx.service(Echo).echo(j(), j()),
    lambda o, ctx, j: setattr(o.status, "done", j()),
    lambda o, ctx, j: setattr(o.status, "conditions", j()),
    lambda o, ctx, j: setattr(o, "status", j()),
    lambda o, ctx, j: setattr(o, "metadata", j()),
    lambda o, ctx, j: j(),
    lambda o, ctx, j: Requeue(at=j()),
    lambda o, ctx, j: Requeue(after=j()),
    lambda o, ctx, j: Poll(after=j(), pending=j()),
    lambda o, ctx, j: throw(ReconcileError(j(), reason=j())),
    lambda o, ctx, j: throw(ApiError(j(), status=j(), retry_after=j())),
    lambda o, ctx, j: throw(SystemExit(j())),
]


def chore(name):
    head = {"apiVersion": "test.example.com/v1", "kind": "Chore"}
    return Entry(head | {"metadata": {"name": name}, "spec": {}})


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("seed", range(3))
def test_any_argument_result_or_error_has_an_outcome_and_a_record(seed):
    chance, runs = random.Random(seed), []
    controller = Controller(Chore, owns=[ConfigMap], fakes={Echo: Echo})

    async def move(chore, ctx):
        result = chance.choice(MOVES)(chore, ctx, lambda: junk(chance, chore))
        return await result if asyncio.iscoroutine(result) else result

    @controller.reconcile
    async def reconcile(chore, ctx):
        runs.append(chore.metadata.name)
        if chore.metadata.name == "healthy":
            chore.status.done = 1
        elif len(runs) < 600:
            return await move(chore, ctx)
        return None

    @controller.on_error
    async def on_error(chore, error, ctx):
        await move(chore, ctx)

    manifests = [chore(f"bad-{number}") for number in range(150)] + [chore("healthy")]
    ending = simulate(scenario.from_entries(manifests, [controller]), [controller])
    assert ending.get(Chore, "healthy").status.done == 1
    recorded = [each for each in ending.records if each["record"] != "event"]
    assert [each["what"] for each in recorded if each["record"] == "gap"] == []
    assert len(recorded) > 300
    for record in recorded:
        try:
            packed = msgpack.packb(record)
        except (OverflowError, UnicodeError):  # The journal then marks a gap.
            assert record["outcome"]["state"] or record["state"] or "Echo" in str(record["calls"])
        else:
            assert files.why_unfit(msgpack.unpackb(packed)) is None


class Broken:
    features = frozenset()

    def __init__(self, answer):
        self._answer = answer

    async def ping(self):
        self._answer()

    async def servers(self, installation, cluster):
        return self._answer()

    def changes(self):
        return self._answer()


@pytest.mark.parametrize("answer", [lambda: 1 / 0, sys.exit, lambda: [None]])
async def test_a_broken_driver_costs_its_own_host_alone(answer):
    hosts = Hosts({"broken": Broken(answer), "sound": FakeDriver.in_memory()})

    async def check():
        placed = await hosts.place("test", Request("uid", Size(1000, 2**30), {}, []))
        assert placed.host == "sound"
        if answer is sys.exit:
            assert "SystemExit" in await eventually(lambda: hosts.standings[0][2])

    await tasks.race(check(), hosts.listen(lambda uid: None))
