"""Simulating and exploring."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.simulation import planted
from tests.support.chores import Chore, Diary, chores
from tests.support.site import WAKELINE
from wakeline import Controller, Metadata, Poll, ReconcileError, testing
from wakeline.controllers.vm import Hosts, VirtualMachine, vms
from wakeline.controllers.vm.hosts_file import HostEntry
from wakeline.kinds import ConfigMap
from wakeline.simulation import run, scenario
from wakeline.simulation.manifests import Entry
from wakeline_drivers.fake.driver import FakeDriver

LIFE = Path(__file__).parents[2] / "examples/vm-life.yaml"
INCIDENT = Path(__file__).parents[1] / "fixtures/incident-1.jsonl"


def manifest(kind, api_version="test.example.com/v1", **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}, "spec": spec}


SMALL, LARGE = manifest("Disk", size=1), manifest("Disk", size=2)
GROW, DELETE = [SMALL, LARGE], [SMALL, testing.deleted(SMALL)]


@pytest.mark.parametrize(
    "log", [LIFE, pytest.param(INCIDENT, marks=pytest.mark.thorough)], ids=["life", "incident"]
)
def test_exploring_finds_nothing_in_our_controller(log):
    assert testing.explore(log, vms, max_runs=200) == 200


@pytest.mark.parametrize("steps", [GROW, DELETE, [*DELETE, LARGE]])
def test_exploring_finds_nothing_in_a_sound_controller(steps):
    assert testing.explore(steps, planted.controller(planted.sound), max_runs=200) == 200


@pytest.mark.parametrize(
    ("functions", "steps", "found"),
    [
        (
            (planted.finalizer_after_the_effect, planted.clean_up_if_marked),
            DELETE,
            "leaked: a disk",
        ),
        ((planted.create_is_not_idempotent,), [SMALL], "doubled: a disk of 1"),
        ((planted.acts_on_an_edge,), GROW, "status.size: expected 2, got 0"),
        ((planted.status_before_the_effect,), [SMALL], "missing: a disk of 1"),
    ],
    ids=lambda value: getattr(value[0], "__name__", ""),
)
def test_exploring_finds_a_planted_bug_with_one_fault(functions, steps, found):
    controller = planted.controller(*functions)
    testing.simulate(steps, controller)
    with pytest.raises(AssertionError, match=found) as raised:
        testing.explore(steps, controller, derive=False)
    schedule = str(raised.value).partition("faults='")[2].partition("'")[0]
    assert schedule.count(":") == 1
    with pytest.raises(AssertionError, match=found):
        testing.simulate(steps, controller, faults=schedule)


def test_exploring_finds_state_that_outlives_its_object_with_no_fault():
    with pytest.raises(AssertionError, match=r"(?s)fresh install.*status.size: expected 2, got 1"):
        testing.explore([*DELETE, LARGE], planted.controller(planted.state_keyed_by_name, None))


def test_exploring_finds_a_write_loop():
    with pytest.raises(AssertionError, match=r"a write loop: .* kubernetes.patch_status"):
        testing.explore([SMALL], planted.controller(planted.write_loop))


def test_two_controllers_that_fight_never_settle():
    async def insist(disk, ctx):
        disk.status.size = 7

    rival = planted.controller(insist, None)
    rival.name = "rival"
    with pytest.raises(AssertionError, match="never settles"):
        testing.simulate([SMALL], planted.controller(planted.sound), rival)


def test_only_the_outside_changes_are_taken_from_a_log():
    steps, _ = scenario.from_file(INCIDENT, [vms])
    assert [step.action for step in steps] == ["create", "patch", "patch", "delete"]
    assert steps[2].body == {"spec": {"resource": {"cpu": 2}}}


def test_retries_and_far_timers_run_on_the_virtual_clock():
    class Silent:
        async def note(self, name, edge, value):
            pass

    (faked := chores.using()).fakes = {Diary: Silent}
    ending = testing.simulate([manifest("Chore", due="2999-01-01T00:00:00Z")], faked)
    assert ending.get(Chore, "a").status.done == 0 and "2999-01-01 00:00:00" in str(ending)

    size = {"cpu": 1, "memory": "1Gi"}
    vm = manifest("VirtualMachine", "cloudnative.tw/v1alpha1", resource=size, image="a:missing")
    ending = testing.simulate([vm], vms)
    assert ending.get(VirtualMachine, "a").status.phase == "Failed"
    assert 45 <= max(record.get("next") or 0 for record in ending.records) <= 60


def test_the_command_prints_one_that_reproduces_what_it_found(tmp_path):
    def wakeline(*words):
        done = subprocess.run([*WAKELINE, *words], capture_output=True, text=True)
        assert done.returncode == 1, done
        return done.stdout

    (file := tmp_path / "my disks.yaml").write_text(yaml.safe_dump_all(GROW))
    start = ["replay", str(file), f"--controller={planted.__file__}"]
    found = json.loads(wakeline(*start, "--explore", "-o", "json"))
    assert found["problems"][0] in wakeline(*shlex.split(found["command"])[1:])
    assert "size_is_small does not hold" in wakeline(
        *start, f"--invariant={planted.__file__}:size_is_small"
    )


@pytest.mark.thorough
def test_exploring_finds_nothing_in_placement_or_the_run_policies():
    def two_hosts():
        entries = dict.fromkeys("ab", HostEntry(capacity={"cpu": 2, "memory": "2G"}))
        return Hosts({name: FakeDriver.in_memory() for name in entries}, entries)

    (placing := vms.using(settings={"hosts": ["a", "b"], "placing": True})).fakes = {
        Hosts: two_hosts
    }
    changes = [{}, {"runPolicy": "Stopped"}, {"runPolicy": "OnFailure"}, {"restartedAt": "1"}]
    size = {"cpu": 2, "memory": "1G"}
    steps = [
        manifest("VirtualMachine", "cloudnative.tw/v1alpha1", resource=size, **c) for c in changes
    ]
    assert testing.explore(steps, placing) == 300
    assert testing.simulate(steps, placing).get(VirtualMachine, "a").status.host == "a"


@pytest.mark.parametrize("sets_ready", [False, True])
def test_a_failing_controller_keeps_its_backoff_beside_another_of_its_kind(sets_ready):
    failing, healthy = Controller(Chore, name="failing"), Controller(Chore, name="healthy")

    @failing.reconcile
    async def fail(chore, ctx):
        raise ReconcileError("no luck")

    @healthy.reconcile
    async def succeed(chore, ctx):
        if sets_ready:
            ctx.set_condition("Ready", True, "Fine")

    steps = scenario.from_entries([Entry(manifest("Chore"))], [failing, healthy])
    ending = run.simulate(steps, [failing, healthy])
    failures = [r["time"] for r in ending.records if r.get("outcome", {}).get("error")]
    assert failures[5] - failures[0] > 5
    said = {x.type: (x.status, x.message) for x in ending.get(Chore, "a").status.conditions}
    assert said == {
        "Ready": ("False", "no luck (controller failing)"),
        "failing.wakeline/Failed": ("True", "no luck (controller failing)"),
    }


def test_waiting_for_a_child_to_go_is_no_loop():
    controller = Controller(Chore, owns=[ConfigMap])

    @controller.reconcile
    async def make(chore, ctx):
        await ctx.ensure(ConfigMap(metadata=Metadata(name="a", finalizers=["example.com/slow"])))

    @controller.finalize
    async def wait_for_it(chore, ctx):
        await ctx.delete(child := await ctx.get(ConfigMap, "a"))
        ctx.state["polls"] = ctx.state.get("polls", 0) + 1
        if ctx.state["polls"] < 60:
            return Poll(after=1)
        await ctx.patch(child, {"metadata": {"finalizers": []}})
        return None

    ending = testing.simulate([manifest("Chore"), testing.deleted(manifest("Chore"))], controller)
    assert {r["next"] for r in ending.records if r.get("trigger") == "poll"} == {1, None}


def test_a_crash_after_a_restart_is_reported_brings_no_second_one():
    def vm(restarted_at):
        spec = {"resource": {"cpu": 1, "memory": "1G"}, "restartedAt": restarted_at}
        head = {"apiVersion": "cloudnative.tw/v1alpha1", "kind": "VirtualMachine"}
        return head | {"metadata": {"name": "a"}, "spec": spec}

    ending = testing.simulate([vm("1"), testing.settled(), vm("2")], vms, faults="crash-after:8")
    assert "patch_status" in ending.schedule.suffered[0] and str(ending).count("Hosts.stop") == 1
