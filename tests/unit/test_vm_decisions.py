"""Usage, sizes and the sweeper's caution."""

from datetime import UTC, datetime, timedelta
from unittest.mock import AsyncMock

import pytest

from tests.support.backends import Fulfilling
from wakeline import ApiError, PermanentError, ReconcileError
from wakeline._internal.reconciling.scope import Scope
from wakeline.context import Context
from wakeline.controllers.vm import Hosts, plan, vms
from wakeline.controllers.vm.model import ServerUsage, Spec
from wakeline.controllers.vm.sweeper import sweep
from wakeline.drivers.protocol import Owner, Server, Size, Usage
from wakeline_drivers.docker import stats
from wakeline_drivers.fake.driver import FakeDriver
from wakeline_drivers.fake.storage import Folder
from wakeline_drivers.sampling import Samples
from wakeline_reconciler.execution.routes import Routes

NOW = datetime(2030, 1, 1, tzinfo=UTC)
SPEC = Spec(resource={"cpu": 1, "memory": "1Gi"})


@pytest.mark.parametrize(
    ("cpu", "age", "shown"), [(50, 19, 10), (11.9, 600, 10), (None, 600, 10), (12, 20, 12)]
)
def test_usage_is_written_when_it_is_due_and_has_moved(cpu, age, shown):
    before, written = ServerUsage(cpu=10, memory=5), NOW - timedelta(seconds=age)
    assert plan.usage_to_show(before, Usage(cpu, 5), written, NOW).cpu == shown


@pytest.mark.parametrize("size", [{"cpu": "1m"}, {"cpu": "1e999"}, {"memory": 4}, {"memory": "9E"}])
def test_a_size_that_no_host_takes_is_refused_by_field(size):
    with pytest.raises(PermanentError, match=f"spec.resource.{next(iter(size))}"):
        plan.blueprint(Spec(resource={"cpu": 1, "memory": "1Gi"} | size), "image")


def test_a_new_default_image_replaces_no_server():
    assert plan.blueprint(SPEC, "old").revision == plan.blueprint(SPEC, "new").revision


@pytest.mark.parametrize(
    ("spec", "released"),
    [
        ({}, "2103a98fba4c3c74"),
        (
            {
                "image": "nginx:1",
                "command": ["a", "b"],
                "env": [{"name": "Z", "value": "1"}, {"name": "A"}],
            },
            "ba759e3aa69b9cb3",
        ),
        (
            {"ports": [{"port": 80}], "disk": "1Gi", "cloudInit": {"secretName": "keys"}},
            "6dab37ec66bba9f6",
        ),
    ],
)
def test_an_upgrade_replaces_no_server(spec, released):
    assert plan.blueprint(Spec(resource=SPEC.resource, **spec), "image").revision == released


def counters(seconds, memory):
    return {"cpu_stats": {"cpu_usage": {"total_usage": seconds * 10**9}}, "memory_stats": memory}


V1 = {"usage": 600, "stats": {"total_inactive_file": 100, "inactive_file": 7, "cache": 150}}
V2 = {"usage": 600, "stats": {"inactive_file": 100, "anon": 450, "file": 150}}
PODMAN = {"usage": 500, "limit": 1000}


@pytest.mark.parametrize(
    ("memory", "percent"), [(V1, 50), (V2, 50), (PODMAN, 50), ({"usage": 600}, None), ({}, None)]
)
def test_both_cgroup_versions_give_the_same_figures_and_a_gap_is_unknown(memory, percent):
    first, second = stats.sample(counters(1, memory), 0), stats.sample(counters(6, memory), 10)
    assert (samples := Samples()).usage("a", first, Size(2000, 1000)) == Usage(None, percent)
    assert samples.usage("a", second, Size(2000, 1000)) == Usage(25, percent)


@pytest.mark.parametrize(("asked", "capacity"), [("5G", 5_000_000_512), ("5Gi", 5 * 2**30)])
def test_a_disk_whose_size_was_rounded_can_grow(asked, capacity):
    before, after = (Spec(resource=SPEC.resource, disk=each) for each in (asked, "20Gi"))
    made = plan.blueprint(before, "image")
    server = Server("id", None, "running", made.size, made.revision, disk=capacity)
    assert plan.fit(plan.recipe(after), server).lacks_only_disk
    after.image = "other"
    assert not plan.fit(plan.recipe(after), server).lacks_only_disk


class Sweeping:
    def __init__(self, folder):
        self.driver, self.state, self.cluster = FakeDriver(Folder(folder)), {}, AsyncMock()
        self.others = {}
        self.cluster.read_identity.return_value = "ours"
        self.cluster.list_metadata.return_value = []

    async def plant(self, *uids, installation="test", cluster="ours"):
        for uid in uids:
            owner = Owner(installation, cluster, "ns", uid, uid)
            await self.driver.create(owner, plan.blueprint(SPEC, "image"))

    async def left_after_sweep_at(self, seconds, **settings):
        drivers = {"default": self.driver} | self.others
        settings["hosts"] = list(drivers)
        controller = vms.using(services={Hosts: Hosts(drivers)}, settings=settings)
        backend, now = (
            Fulfilling(Routes(controller, self.cluster, is_for_a_task=True).send),
            NOW + timedelta(seconds=seconds),
        )
        await sweep(
            Context(
                Scope(controller.facts(), backend, "test", now, controller.settings, self.state)
            )
        )
        return len(self.driver.inventory())


@pytest.fixture
def sweeping(tmp_path):
    return Sweeping(tmp_path)


async def test_an_orphan_that_never_ran_goes_after_the_grace_and_others_stay(sweeping):
    await sweeping.plant("orphan", "owned")
    await sweeping.plant("a", installation="other")
    await sweeping.plant("b", cluster="other")
    sweeping.cluster.list_metadata.return_value = [{"name": "owned", "uid": "owned"}]
    assert [await sweeping.left_after_sweep_at(at) for at in (0, 30, 60, 600)] == [4, 4, 3, 3]
    assert sweeping.state == {}


async def test_an_orphan_that_has_run_is_stopped_and_stays(sweeping):
    await sweeping.plant("orphan")
    await sweeping.driver.start(*await sweeping.driver.servers("test", "ours"))
    for at, state in ((0, "running"), (60, "stopped"), (86400, "stopped")):
        await sweeping.left_after_sweep_at(at)
        assert [x.state for x in await sweeping.driver.servers("test", "ours")] == [state]


async def test_a_list_that_fails_or_is_forbidden_removes_nothing(sweeping):
    await sweeping.plant("orphan")
    await sweeping.left_after_sweep_at(0)
    sweeping.cluster.list_metadata.side_effect = ApiError("no such kind", status=404)
    with pytest.raises(ApiError):
        await sweeping.left_after_sweep_at(600)
    sweeping.cluster.list_metadata.side_effect = ApiError("forbidden", status=403)
    assert await sweeping.left_after_sweep_at(600) == 1


async def test_a_mass_removal_waits_for_the_operator(sweeping):
    await sweeping.plant(*map(str, range(11)))
    for at in (0, 600):
        with pytest.raises(ReconcileError, match="--max-orphans 11"):
            await sweeping.left_after_sweep_at(at)
    assert await sweeping.left_after_sweep_at(630, max_orphans=11) == 0


async def test_one_orphan_that_cannot_be_removed_keeps_no_other(sweeping, monkeypatch):
    await sweeping.plant(*"abc")
    await sweeping.left_after_sweep_at(0)
    remove, stuck = FakeDriver.remove, min(sweeping.state["unclaimed"]).partition("/")[2]

    async def unless_stuck(driver, server):
        if server.id.startswith(stuck):
            raise ReconcileError("device busy")
        await remove(driver, server)

    monkeypatch.setattr(FakeDriver, "remove", unless_stuck)
    with pytest.raises(ReconcileError, match="default: device busy"):
        await sweeping.left_after_sweep_at(60)
    assert len(sweeping.driver.inventory()) == 1


async def test_a_sweep_compares_each_server_a_few_times_at_most(sweeping, monkeypatch):
    sweeping.driver, uids = FakeDriver.in_memory(), [str(number) for number in range(400)]
    await sweeping.plant(*uids)
    sweeping.cluster.list_metadata.return_value = [{"name": uid, "uid": uid} for uid in uids[:200]]
    comparisons = []
    for kind in (Server, Owner):
        counted = lambda a, b, equal=kind.__eq__: comparisons.append(1) or equal(a, b)  # noqa: E731
        monkeypatch.setattr(kind, "__eq__", counted)
    with pytest.raises(ReconcileError, match="200 servers have no VM"):
        await sweeping.left_after_sweep_at(0)
    assert len(comparisons) <= 2 * len(uids)


MOVING = {"name": "m", "uid": "m", "source": "home", "target": "default", "step": "Moving"}


@pytest.mark.parametrize(
    ("paused", "status", "left"),
    [
        ("false", {}, 0),
        ("true", {}, 1),
        ("false", {"migration": MOVING}, 1),
        ("false", {"leftoversOn": ["default"]}, 1),
    ],
)
async def test_a_second_copy_goes_unless_its_vm_is_paused_or_moving(sweeping, paused, status, left):
    await sweeping.plant("a")
    sweeping.others = {"home": FakeDriver.in_memory()}
    await sweeping.others["home"].create(
        Owner("test", "ours", "ns", "a", "a"), plan.blueprint(SPEC, "")
    )
    names = {"namespace": "ns", "name": "a", "uid": "a", "annotations": {"wakeline/paused": paused}}
    sweeping.cluster.list_metadata.return_value = [names]
    vm = {"metadata": names, "spec": SPEC.to_document(), "status": {"host": "home"} | status}
    sweeping.cluster.get.return_value = vm
    assert [await sweeping.left_after_sweep_at(at) for at in (0, 60)] == [1, left]
    assert len(sweeping.others["home"].inventory()) == 1
