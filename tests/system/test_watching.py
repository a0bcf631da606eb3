"""The log says what the cluster says, whatever happens to the watch."""

import itertools
import json

import pytest

from tests.support.servers import CHORES, ControlPlane, Nats
from tests.support.waiting import until

LIST, WATCH = r"GET .*/virtualmachines\?limit=500", r"GET .*/virtualmachines\?watch"


def logs(site, *changes):
    until(lambda: len(site.history()) >= len(changes))
    assert site.changes() == list(changes)


def test_an_event_holds_the_object_without_its_bookkeeping(site):
    site.start("watch").ready()
    site.kube.kubectl("apply", "-n", site.name, "-f-", input=json.dumps(site.vms.manifest("a.b")))
    site.vms.edit("a.b", image="other")
    uid = site.vms.get("a.b")["metadata"]["uid"]
    site.vms.delete("a.b")
    logs(site, ("add", "a.b"), ("update", "a.b"), ("delete", "a.b"))
    _, updated, deleted = site.history()
    assert (updated["uid"], updated["object"]["spec"]["image"]) == (uid, "other")
    assert not deleted["inferred"]
    assert not any(word in str(site.history()) for word in ("managedFields", "last-applied"))


def test_a_watch_that_goes_silent_is_replaced(site, proxy):
    site.start("watch", site.kubeconfig(proxy.url), "--watch-timeout=3s").ready()
    proxy.spoil_watches("discard")
    site.vms.create("a")
    logs(site, ("add", "a"))
    assert len(proxy.matching(LIST)) == 1


def test_throttling_is_waited_out(site, proxy):
    busy = json.dumps({"kind": "Status", "message": "slow down"})
    proxy.refuse(LIST, status=429, text=busy, headers={"Retry-After": "2"})
    proxy.refuse(LIST, times=2, status=429, text=busy)
    proxy.refuse(WATCH, times=2, status=429, text="<html>Too many</html>")
    site.vms.create("a")
    watcher = site.start("watch", site.kubeconfig(proxy.url))
    watcher.not_ready_because("watch of virtualmachines", "slow down")
    watcher.ready()
    logs(site, ("add", "a"))
    first, second, *_ = proxy.matching(LIST)
    assert second.time - first.time >= 2


def test_an_error_inside_the_stream_is_transient(site, proxy):
    site.start("watch", site.kubeconfig(proxy.url)).ready()
    proxy.inject({"type": "ERROR", "object": {"kind": "Status", "code": 429}})
    site.vms.create("a")
    logs(site, ("add", "a"))
    assert (len(proxy.matching(LIST)), len(proxy.matching(WATCH))) == (1, 2)


def test_a_line_cut_in_two_is_delivered_once(site, proxy):
    site.start("watch", site.kubeconfig(proxy.url)).ready()
    proxy.spoil_watches("halve")
    for name in "ab":
        site.vms.create(name)
    logs(site, ("add", "a"), ("add", "b"))
    assert len(proxy.matching(WATCH)) == 2


def test_a_watch_resumes_from_the_lists_own_version(site, proxy):
    site.vms.create("z")
    site.vms.create("churn")
    for number in range(5):
        site.vms.edit("churn", image=f"v{number}")
    site.vms.delete("churn")
    site.vms.create("a")
    site.start("watch", site.kubeconfig(proxy.url)).ready()
    proxy.cut_watches()
    site.vms.create("last")
    logs(site, ("add", "a"), ("add", "z"), ("add", "last"))


def test_an_idle_watch_resumes_from_its_bookmark(site, proxy):
    site.vms.create("idle")
    site.start("watch", site.kubeconfig(proxy.url), "--watch-timeout=5s").ready()
    busy = site.vms_in(f"{site.name}-busy").create("other")["metadata"]["resourceVersion"]
    until(lambda: int(site.checkpoint() or 0) >= int(busy))
    watches = len(proxy.matching(WATCH))
    proxy.cut_watches()
    resumed = until(lambda: proxy.matching(WATCH)[watches:])[0]
    assert int(resumed.line.partition("resourceVersion=")[2].partition("&")[0]) >= int(busy)
    assert (site.changes(), len(proxy.matching(LIST))) == ([("add", "idle")], 1)


def test_an_idle_kind_is_not_taken_for_a_restored_cluster(site, proxy):
    """The server's cache of the kind lags a list's version, which other kinds have moved."""
    site.vms.create("idle")
    site.vms_in(f"{site.name}-later")
    site.start("watch", site.kubeconfig(proxy.url), "--watch-timeout=1s").ready()
    until(lambda: len(proxy.matching(WATCH)) >= 2)
    assert len(proxy.matching(LIST)) == 1


async def test_a_compacted_version_was_reached_and_a_future_one_was_not(lone_site):
    site, vms = lone_site, "cloudnative.tw/v1alpha1/virtualmachines"
    site.vms.create("idle")
    compacted = site.kube.create("/api/v1/namespaces", {"metadata": {"name": "a"}})
    for name in "bc":
        site.vms_in(name)
    site.plane.compact()
    version = int(compacted["metadata"]["resourceVersion"])
    async with site.plane.connect() as cluster:
        assert await cluster.has_reached(vms, "", str(version))
        assert not await cluster.has_reached(vms, "", str(version + 10**6))


def test_a_killed_watcher_resumes_without_a_list_or_a_repeat(site, proxy):
    watcher = site.start("watch", site.kubeconfig(proxy.url)).ready()
    site.vms.create("a")
    site.vms.edit("a", image="second")
    until(lambda: len(site.history()) == 2)
    watcher.kill()
    site.vms.delete("a")
    site.start("watch", site.kubeconfig(proxy.url))
    logs(site, ("add", "a"), ("update", "a"), ("delete", "a"))
    assert len(proxy.matching(LIST)) == 1


def test_after_compaction_only_the_differences_are_published(lone_site):
    site = lone_site
    uids = {n: site.vms.create(n)["metadata"]["uid"] for n in ("same", "edited", "gone", "reborn")}
    watcher = site.start("watch").ready()
    watcher.stop()
    site.vms.edit("edited", image="other")
    site.vms.delete("gone")
    site.vms.delete("reborn")
    reborn = site.vms.create("reborn")["metadata"]["uid"]
    site.plane.compact()
    site.plane.api.kill()
    site.plane.api.start()

    site.start("watch")
    until(lambda: len(site.history()) >= 8)
    assert sorted((e["type"], e["uid"], e["inferred"]) for e in site.history()[4:]) == sorted(
        [
            ("update", uids["edited"], False),
            ("delete", uids["gone"], True),
            ("delete", uids["reborn"], True),
            ("add", reborn, False),
        ]
    )
    assert [event["type"] for event in site.history("reborn")] == ["add", "delete", "add"]
    assert "no longer has the changes" in site.gaps()[-1]


@pytest.mark.thorough
def test_an_api_server_outage_is_met_with_capped_backoff(lone_site, tcp_proxy):
    site, way = lone_site, tcp_proxy(lone_site.plane.api.port)
    one_kind = ["--controller", CHORES]  # Each watch backs off by itself.
    watcher = site.start(
        "watch", *one_kind, site.kubeconfig(f"https://127.0.0.1:{way.port}")
    ).ready()
    worker = site.start("reconcile", *one_kind).ready()
    site.plane.api.kill()
    watcher.not_ready_because("cannot reach")
    worker.not_ready_because("cannot reach")

    def pauses():
        return [b - a for a, b in itertools.pairwise(way.connections) if b - a > 3.5]

    until(lambda: len(pauses()) >= 2)
    assert len(way.connections) < 30
    assert watcher.probe("/healthz")[0] == 200
    assert [watcher.probe(path)[0] for path in ("/healthz?verbose", "/other")] == [200, 404]
    assert watcher.output.count("cannot reach") <= 2
    site.plane.api.start()
    site.chores.create("a")
    site.chores.reaches("a", done=0)


def test_an_object_that_leaves_the_selector_keeps_its_server(site):
    site.start("run", "--selector=tier=gold", "--orphan-grace=1s")
    site.vms.create("ignored")
    site.vms.create("a", {"labels": {"tier": "gold"}})
    server = site.vms.active("a")["status"]["server"]["id"]
    site.vms.edit("a", {"labels": {"tier": "lead"}})
    until(lambda: site.changes()[-1] == ("leave", "a"))
    site.vms.edit("a", {"labels": {"tier": "gold"}}, resource={"cpu": 2})
    assert site.vms.active("a")["status"]["server"]["id"] == server
    assert site.history("ignored") == [] and site.calls("remove") == []


@pytest.mark.parametrize("max_payload", [2**20, 4 * 2**20])
def test_a_huge_object_gets_through_and_so_does_the_next(new_site, own, tmp_path, max_payload):
    site = new_site(nats_url=own(lambda: Nats(tmp_path / "nats", {"max_payload": max_payload})).url)
    site.start("run")
    site.vms.create("huge", command=["x" * 1_258_291])
    site.vms.create("small")
    site.vms.active("huge")
    site.vms.active("small")
    assert site.history("huge")[0]["partial"] == (max_payload == 2**20)


def test_a_deleted_objects_events_go_after_the_retention_and_its_name_can_return(site_on_each_nats):
    site = site_on_each_nats
    site.start("watch", "--retention=1s").ready()
    for name in ("kept", "brief"):
        site.vms.create(name)
    until(lambda: site.history("brief"))
    site.vms.delete("brief")
    until(lambda: site.changes() == [("add", "kept")])
    site.vms.create("brief")
    logs(site, ("add", "kept"), ("add", "brief"))
    assert len(site.gaps()) == 1


def test_another_cluster_is_not_mistaken_for_the_first(site, own, tmp_path):
    site.vms.create("a")
    site.start("watch").ready().stop()
    other = own(lambda: ControlPlane(tmp_path / "other"))
    other.install()
    site.start("watch", f"--kubeconfig={other.api.kubeconfig}")
    logs(site, ("add", "a"), ("delete", "a"))
    assert "the cluster" in site.gaps()[-1]
