"""Several contexts on two real API servers, and kcp's paths through a gateway."""

import asyncio
import secrets
from contextlib import aclosing

import pytest
import yaml

from tests.support import timers
from tests.support.kcp import EXPORT, Gateway
from tests.support.servers import CHORES, ControlPlane
from tests.support.site import Site
from tests.support.waiting import until
from tests.system.test_own_controllers import WIDGETS
from wakeline._internal.support import tasks
from wakeline._internal.support.health import Health
from wakeline.kube import config
from wakeline.kube.cluster import Cluster
from wakeline.kube.kcp import Export
from wakeline.localstack.servers import kubeconfig


@pytest.fixture
def far(site, own, tmp_path):
    """The same namespace on a second cluster."""
    plane = own(lambda: ControlPlane(tmp_path / "far"))
    plane.install()
    other = Site(tmp_path, plane, site.nats_url)
    other.name, other.vms, other.chores = (
        site.name,
        other.vms_in(site.name),
        other.chores_in(site.name),
    )
    return other


def contexts(site, **servers):
    merged = {"clusters": [], "users": [], "contexts": []}
    for name, (api, url) in servers.items():
        one = kubeconfig(url or api.url, api.keys.certificate, {"token": api.token})
        for section, entries in merged.items():
            entries += yaml.safe_load(one.replace("wakeline", name))[section]
    (file := site.folder / f"contexts-{secrets.token_hex(2)}").write_text(yaml.safe_dump(merged))
    return [f"--kubeconfig={file}", *(f"--context={name}" for name in servers)]


def test_one_name_in_two_clusters_is_two_objects(site, far):
    flags = contexts(site, near=(site.plane.api, None), far=(far.plane.api, None))
    flags += ["--controller=vm", WIDGETS]
    assert site.command("install", *flags).count(" in far") == 7
    site.start("watch", *flags)
    for _ in range(2):
        site.start("reconcile", *flags)
    near_widgets, far_widgets = (
        s.objects("data.my.domain/v1alpha1", "Widget") for s in (site, far)
    )
    for widgets, name in ((near_widgets, "a"), (far_widgets, "a"), (far_widgets, "b")):
        widgets.create(name)
    near_widgets.reaches("a", total=1)
    far_widgets.reaches("a", total=2)

    for each in (site, far):
        each.vms.create("vm")
    ids = [each.vms.active("vm")["status"]["server"]["id"] for each in (site, far)]
    until(far.notices)
    site.vms.delete("vm")
    site.vms.gone("vm")
    assert [server["id"] for server in site.servers()] == ids[1:]
    assert "choose one with" in site.command("history", "vm/vm", check=False)
    assert site.command("history", "vm/vm", "--cluster=far").endswith("now: Active\n")


def test_a_black_holed_cluster_holds_up_no_other(site, far, tcp_proxy):
    way, go = tcp_proxy(far.plane.api.port), site.folder / "go"
    flags = contexts(
        site, far=(far.plane.api, f"https://127.0.0.1:{way.port}"), near=(site.plane.api, None)
    )
    flags += [f"--controller={CHORES}", "--concurrency=2", f"--lease-lock-namespace={site.name}"]
    process = site.start("run", *flags, WAKELINE_LEADER_ELECT=None).ready()
    for number in range(10):
        far.chores.create(f"far-{number}", waitFor=str(go))
    until(lambda: len(site.diary()) == 2)
    way.cut = True
    site.chores.create("while-the-slots-are-full")
    site.chores.reaches("while-the-slots-are-full", done=0)
    process.not_ready_because("controller chore in far")
    process.says("no longer leading")
    site.chores.create("while-the-lease-is-lost")
    site.chores.reaches("while-the-lease-is-lost", done=0)
    assert " in near" not in process.probe("/readyz")[1]

    way.cut = False
    go.touch()
    for number in range(10):
        far.chores.reaches(f"far-{number}", done=0)


def test_a_worker_yields_to_one_that_reaches_a_cluster_which_it_cannot(site, far, tcp_proxy):
    way, flag = tcp_proxy(far.plane.api.port), f"--controller={CHORES}"
    direct = contexts(site, near=(site.plane.api, None), far=(far.plane.api, None))
    site.environment |= timers.shortened("outreached")
    site.start("watch", flag, *direct).ready()
    whole = site.start("reconcile", flag, *direct).ready()
    detour = (far.plane.api, f"https://127.0.0.1:{way.port}")
    cut_off = site.start(
        "reconcile", flag, *contexts(site, near=(site.plane.api, None), far=detour)
    )
    until(lambda: cut_off.partitions == 16)

    way.cut = True
    cut_off.not_ready_because("controller chore in far")
    for number in range(12):
        far.chores.create(f"c-{number}")
    for number in range(12):
        far.chores.reaches(f"c-{number}", done=0)
    until(lambda: whole.partitions == 32)
    way.cut = False
    until(lambda: cut_off.partitions == 16)


def test_a_removed_clusters_work_is_retired_and_its_servers_stay(site, far):
    both = contexts(site, default=(site.plane.api, None), far=(far.plane.api, None))
    controllers = ["--controller=vm", f"--controller={CHORES}", "--orphan-grace=1s"]
    process = site.start("run", *both, *controllers)
    far.vms.create("vm")
    far.chores.create("failing", fail="always")
    far.chores.create("later", due="2999-01-01T00:00:00Z")
    until(lambda: len(site.rows()) == 3)
    process.stop()
    runs = len(site.diary())

    site.start("run", *controllers)
    until(lambda: site.rows() == [])
    assert (len(site.diary()), len(site.servers())) == (runs, 1)


class Kcp:
    def __init__(self, site, gateway, shards):
        self._site, self.gateway, self._shards = site, gateway, shards

    def start(self, *words, **variables):
        flags = [self._site.kubeconfig(self.gateway.url), f"--api-export-name={EXPORT}"]
        return self._site.start(*words, *flags, WAKELINE_NAMESPACE=None, **variables)

    def bind(self, name, shard=0):
        vms = self._shards[shard].vms_in(workspace := f"{self._site.name}-{name}")
        self.gateway.bindings[workspace] = shard
        return vms

    def unbind(self, name):
        del self.gateway.bindings[f"{self._site.name}-{name}"]


@pytest.fixture
def kcp(site, cleanup):
    def kcp(*others):
        cleanup.callback((gateway := Gateway(*(s.plane.api for s in (site, *others)))).close)
        return Kcp(site, gateway, [site, *others])

    return kcp


async def test_kcp_is_not_ready_before_its_shards_have_answered(site, kcp):
    (kcp := kcp()).bind("a")
    file, health = site.kubeconfig(kcp.gateway.url).removeprefix("--kubeconfig="), Health()

    async def ready():
        while health.problems:
            await asyncio.sleep(0)  # A probe can come at any turn of the loop.
        assert list(export.present) == [f"{site.name}-a"]

    async with aclosing(Export(Cluster(config.find(file)), EXPORT, health)) as export:
        await tasks.race(ready(), export.run())


def test_kcp_waits_for_a_binding_then_follows_workspaces_and_shards(site, far, kcp):
    kcp = kcp(far)
    watcher = kcp.start("watch", f"--lease-lock-namespace={site.name}", WAKELINE_LEADER_ELECT=None)
    workers = [kcp.start("reconcile") for _ in range(2)]
    for process in (watcher, *workers):
        process.not_ready_because("waiting for the first APIBinding")
    workspaces = [kcp.bind("a"), kcp.bind("b")]
    for vms in workspaces:
        vms.create("vm")
        vms.active("vm")
    workspaces.append(kcp.bind("c", shard=1))
    workspaces[2].create("vm")
    ids = [vms.active("vm")["status"]["server"]["id"] for vms in workspaces]
    assert {(s["id"], s["owner"]["cluster"]) for s in site.servers()} == {
        (id, f"{site.name}-{name}") for id, name in zip(ids, "abc", strict=True)
    }
    until(lambda: far.kube.get(f"/api/v1/namespaces/{site.name}-c/events")["items"])
    until(lambda: [notice["reason"] for notice in site.notices()] == ["LeaderElection"])
    assert all("/clusters/root:provider/" in line for line in kcp.gateway.seen if "leases" in line)

    workspaces[2].delete("vm")
    workspaces[2].gone("vm")
    kcp.unbind("c")
    workspaces[0].edit("vm", resource={"cpu": 2})
    workspaces[0].active("vm")
    assert {server["id"] for server in site.servers()} == set(ids[:2])
    watcher.ready()


def test_kcp_before_endpoint_slices_is_found_from_the_export(site, kcp):
    (kcp := kcp()).gateway.has_slices = False
    kcp.start("run")
    (vms := kcp.bind("a")).create("vm")
    vms.active("vm")


def test_a_workspace_that_shuts_us_out_keeps_its_server_and_is_reported(site, kcp):
    process = (kcp := kcp()).start("run", "--orphan-grace=1s")
    closed, other = kcp.bind("closed"), kcp.bind("other")
    closed.create("vm")
    server = closed.active("vm")["status"]["server"]["id"]
    kcp.unbind("closed")
    process.says(f"VirtualMachine {site.name}-closed:default/vm is stranded")
    other.create("vm")
    other.active("vm")
    assert server in {each["id"] for each in site.servers()} and site.calls("stop") == []

    kcp.bind("closed")
    closed.delete("vm")
    closed.gone("vm")
    assert len(site.servers()) == 1


def test_a_kcp_that_is_starting_is_waited_for_and_strands_nothing(site, kcp):
    process = (kcp := kcp()).start("run", "--orphan-grace=1s")
    (vms := kcp.bind("a")).create("vm")
    server = vms.active("vm")["status"]["server"]["id"]
    kcp.gateway.is_starting = True
    process.not_ready_because("kcp is still starting, or", "deploy/kcp/access.yaml")
    vms.edit("vm", resource={"cpu": 2})
    kcp.gateway.is_starting = False
    assert vms.active("vm")["status"]["server"]["id"] == server
    assert "stranded" not in process.output and "not kcp" not in process.output


def test_a_plain_cluster_is_not_taken_for_kcp(site):
    process = site.start("run", f"--api-export-name={EXPORT}", WAKELINE_NAMESPACE=None)
    process.not_ready_because("no API group apis.kcp.io")
