"""A worker holds the children of its own objects alone, and a watcher only some of the kinds."""

import gc
import signal
import weakref

import pytest

from tests.support import keepers as operator
from tests.support.chores import Chore
from tests.support.site import WATCHED_KINDS
from tests.support.teams import candidates, even
from tests.support.waiting import until
from wakeline import Controller, Metadata
from wakeline.kinds import ConfigMap


@pytest.fixture
def keepers(site):
    site.environment["WAKELINE_CONTROLLER"] = operator.__file__
    site.command("install")
    return site.objects("test.example.com/v1", "Keeper")


def owned_by(site, keeper):
    owner = {"apiVersion": keeper["apiVersion"], "kind": "Keeper", "controller": True}
    owner |= {name: keeper["metadata"][name] for name in ("name", "uid")}
    return {"ownerReferences": [owner], "labels": {"wakeline/installation": site.name}}


def test_taking_over_lists_and_reads_no_child(site, keepers, proxy):
    site.start("watch").ready()
    first, second = even([site.start("reconcile", site.kubeconfig(proxy.url)) for _ in range(2)])
    names = [f"k{number}" for number in range(30)]
    for name in names:
        keepers.create(name)
    for name in names:
        keepers.reaches(name, kept={name: "own"})
    until(lambda: sum(each.metric("wakeline_cached_objects") for each in (first, second)) == 30)
    assert 0 < first.metric("wakeline_cached_objects") == first.metric("wakeline_keys_held") < 30

    def reads():
        asked = (each.line for each in proxy.matching("GET .*/configmaps"))
        return [x for x in asked if "watch=true" not in x and "fieldSelector" not in x]

    before, checked = reads(), second.metric("wakeline_reconcile_seconds_count")
    lost = first.metric("wakeline_keys_held")
    first.kill()
    until(lambda: second.metric("wakeline_reconcile_seconds_count") >= checked + lost)
    assert reads() == before and second.metric("wakeline_cached_objects") == 30


def test_a_child_follows_its_owner_from_worker_to_worker_with_its_history(site, keepers):
    site.start("watch")
    even([site.start("reconcile") for _ in range(2)])
    owners = [keepers.create(f"k{number}") for number in range(6)]
    configs = site.objects("v1", "ConfigMap")
    site.kube.create(configs.path, {"metadata": {"name": "ball"}, "data": {"value": "0"}})
    keepers.create("young")
    for number, owner in enumerate(owners):
        name, change = f"k{number}", {"metadata": owned_by(site, owner)}
        site.kube.patch(f"{configs.path}/ball", change | {"data": {"value": str(number)}})
        keepers.edit("young", change["metadata"], value=number + 1)
        held = {"ball": str(number), "young": f"observed {number + 2}"}
        keepers.reaches(name, kept={name: "own"} | held)
        for earlier in (f"k{each}" for each in range(number)):
            keepers.reaches(earlier, kept={earlier: "own"})
    configs.delete("ball")
    keepers.reaches("k5", kept={"k5": "own", "young": "observed 7"})
    history = [each for each in site.exported("--name=ball") if each["record"] == "event"]
    assert [each["type"] for each in history] == ["add", *["update"] * 5, "delete"]
    assert not any("applied" in each for each in site.exported())


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM], ids=str)
def test_watchers_share_the_kinds_and_the_leader_takes_back_those_of_one_that_goes(site, how):
    def shares():
        return [len(each["watches"]) for each in site.status()["watchers"]]

    leader, helper = candidates(site, "a", "b")
    site.start("reconcile")
    until(lambda: shares() == [WATCHED_KINDS // 2] * 2)
    site.vms.create("first")
    site.vms.active("first")
    helper.send(how)
    until(lambda: shares() == [WATCHED_KINDS])
    leader.ready()
    site.vms.create("second")
    site.vms.active("second")
    assert "written by someone else" not in leader.output + helper.output


def test_a_watcher_with_another_selector_gets_no_kind(site):
    candidates(site, "a")
    variables = {"WAKELINE_LEADER_ELECT": None, "POD_NAMESPACE": site.name}
    site.start(
        "watch", "--lease-lock-name=lock", "--selector=a=b", POD_NAME="z", **variables
    ).ready()
    site.start("watch", "--lease-lock-name=lock", POD_NAME="c", **variables)
    until(lambda: sorted(len(each["watches"]) for each in site.status()["watchers"]) == [0, 3, 3])
    assert len(site.status()["watchers"][-1]["watches"]) == 0


def test_a_reconciles_objects_are_freed_without_a_collection(stack, cleanup):
    controller, seen = Controller(Chore, owns=[ConfigMap]), []

    @controller.reconcile
    async def keep(chore, ctx):
        await ctx.ensure(ConfigMap(metadata=Metadata(name="child")))
        seen.append(weakref.ref(chore))

    stack.run(controller)
    cleanup.callback(gc.enable)
    gc.disable()
    stack.apply(
        {
            "apiVersion": "test.example.com/v1",
            "kind": "Chore",
            "metadata": {"name": "a"},
            "spec": {},
        }
    )
    until(lambda: seen)
    # Any will do: one that has ended in an error may be held by the traceback.
    until(lambda: any(each() is None for each in seen))
