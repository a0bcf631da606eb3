"""A record holds what the code asked for, so only a change of that code can alter a replay."""

import asyncio

import pytest

from tests.replay.test_samples import controller, disk
from tests.simulation.planted import Disk
from wakeline import Metadata, ReconcileError, SetupError, testing
from wakeline._internal.calls.recorded_requests import requests_of
from wakeline._internal.reconciling import children, conditions
from wakeline.kinds import ConfigMap
from wakeline.replay import files
from wakeline.runtime import ClusterOptions, Manager

STEPS = [disk("a", 2), disk("a", 13), disk("a", 1)]


def keeping(value="x", *, prunes=True, ensures=True):
    async def keep(disk, ctx):
        if disk.spec.size == 13:
            raise ReconcileError("unlucky")
        for number in range(disk.spec.size if ensures else 0):
            await ctx.ensure(ConfigMap(metadata=Metadata(name=f"c-{number}"), data={"a": value}))
        if prunes:
            await ctx.prune()
        disk.status.size = len(await ctx.children(ConfigMap))

    return controller(keep, owns=[ConfigMap])


def saved(folder, records):
    with files.writing(folder / "log", as_text=True) as write:
        for record in records:
            write(record)
    return folder / "log"


@pytest.fixture(scope="module")
def records():
    return testing.simulate(STEPS, keeping()).records


def reconciles(records):
    return [each for each in records if each["record"] == "reconcile"]


def test_the_requests_stand_within_the_call_that_they_were_made_for(records):
    first = reconciles(records)[0]
    ensure, *_ = first["calls"]
    assert [each["call"] for each in first["calls"]] == [
        *("ctx.ensure", "ctx.ensure", "ctx.children", "ctx.prune", "save.status")
    ]
    assert "wakeline" not in str(ensure["arguments"])
    assert first["calls"][-1]["arguments"] == {"changes": {"status": {"size": 2}}}
    read, applied, *_ = requests_of(first)
    assert (read["call"], applied["call"]) == ("kubernetes.get", "kubernetes.apply")
    assert applied["result"] == ensure["result"]


def test_a_wakeline_that_works_otherwise_replays_the_same(records, tmp_path, monkeypatch):
    def is_never_reached(*given):
        raise AssertionError

    monkeypatch.setattr(children, "to_apply", is_never_reached)
    monkeypatch.setattr(children, "was_ensured", is_never_reached)
    monkeypatch.setattr(conditions, "note_failure", lambda *given, **more: False)
    monkeypatch.setattr(conditions, "withdraw_failure", lambda scope: None)
    assert "ReconcileFailed" in str(records)
    assert testing.replay(saved(tmp_path, records), keeping()) == len(reconciles(records))


@pytest.mark.parametrize(
    ("changed", "complaint"),
    [
        (keeping("y"), 'body.data.a: "x" -> "y"'),
        (keeping(ensures=False), "no longer calls ctx.ensure"),
        (keeping(prunes=False), "no longer calls ctx.prune"),
    ],
)
def test_a_change_shows_even_in_a_reconcile_that_wrote_nothing(
    records, tmp_path, changed, complaint
):
    idle = [x for x in reconciles(records) if not any(each["effect"] for each in x["calls"])]
    idle = [each for each in idle if "error" not in each["outcome"]]
    assert idle
    with pytest.raises(AssertionError, match=complaint):
        testing.replay(saved(tmp_path, idle), changed)


def test_tasks_whose_calls_took_turns_replay_the_same(tmp_path):
    async def two_at_once(disk, ctx):
        async def make(prefix):
            for number in range(3):
                await ctx.ensure(ConfigMap(metadata=Metadata(name=f"{prefix}-{number}")))

        await asyncio.gather(make("a"), make("b"))

    making = controller(two_at_once, owns=[ConfigMap])
    records = testing.simulate([disk("a")], making).records
    names = [each["arguments"].get("name") for each in reconciles(records)[0]["calls"]]
    assert names[:3] == ["a-0", "b-0", "a-1"]
    assert testing.replay(saved(tmp_path, records), making) == len(reconciles(records))


async def test_a_controller_that_runs_can_be_changed_only_in_a_copy(tmp_path):
    running = keeping()
    with pytest.raises(SetupError, match="kubeconfig"):
        await Manager([running], cluster=ClusterOptions(kubeconfig=str(tmp_path / "none"))).run()
    with pytest.raises(SetupError, match="can no longer be changed"):
        running.watches(Disk)
    with pytest.raises(TypeError):
        running.settings["a"] = 1
    (other := running.using(settings={"a": 1})).watches(Disk)
    assert (len(other.watched), len(running.watched)) == (1, 0)
