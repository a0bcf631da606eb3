"""Writes, races, retries and timers, as the API server and the driver see them."""

import json
from datetime import UTC, datetime, timedelta

from tests.support.servers import CHORES
from tests.support.site import FINALIZER
from tests.support.waiting import until

OBJECT = r"PATCH .*/virtualmachines/vm$"
WRITES = r"^(PATCH|PUT|POST|DELETE) .*/(virtualmachines|events)"
CHORE = f"--controller={CHORES}"


def test_a_vm_costs_two_writes_no_reads_and_one_reconcile(site, proxy):
    site.start("watch")
    worker = site.start("reconcile", site.kubeconfig(proxy.url))
    until(lambda: worker.partitions == 32)
    site.vms.create("vm")
    site.vms.active("vm")
    until(lambda: worker.metric("wakeline_events_deduplicated_total", layer="echo") == 2)
    requests = [each.line.split()[0] for each in proxy.matching("/virtualmachines/vm")]
    assert requests == ["PATCH", "PATCH"]
    assert len(site.calls("find")) == 1


def test_nothing_is_written_at_rest_even_across_restarts_and_relists(site, proxy):
    first = site.start("run")
    site.vms.create("vm")
    site.vms.active("vm")
    until(lambda: len(site.history()) == 3 and site.rows())
    first.stop()
    rows = site.rows()

    second = site.start("run", site.kubeconfig(proxy.url), "--relist-every=1s")
    until(lambda: len(site.calls("find")) == 2 and second.metric("wakeline_relists_total") >= 3)
    assert proxy.matching(WRITES) == []
    assert (len(site.history()), site.rows()) == (3, rows)


def test_no_effect_comes_before_the_finalizer(site, proxy):
    held = proxy.hold(OBJECT)
    site.start("run", site.kubeconfig(proxy.url))
    site.vms.create("vm")
    held.wait()
    site.vms.delete("vm")
    held.release()
    site.vms.create("marker")
    site.vms.active("marker")
    assert [server["owner"]["name"] for server in site.servers()] == ["marker"]


def test_an_edit_during_the_first_reconcile_is_applied_without_a_complaint(site, proxy):
    held = proxy.hold("PATCH .*/status")
    process = site.start("run", site.kubeconfig(proxy.url))
    site.vms.create("vm")
    held.wait()
    site.vms.edit("vm", resource={"cpu": 3})
    held.release()
    assert site.vms.active("vm")["status"]["observedGeneration"] == 2
    assert [server["size"]["millicores"] for server in site.servers()] == [3000]
    assert len(site.calls("create")) == 1
    assert 409 in [each.status for each in proxy.matching("PATCH")]
    assert not process.failed_reconciles and "modified" not in process.output


def test_the_last_of_fifty_incarnations_has_the_only_server(site, proxy):
    site.start("run", site.kubeconfig(proxy.url)).ready()
    for number in range(50):
        site.vms.create("vm")
        if number % 5 == 0:
            site.vms.active("vm")
        site.vms.delete("vm")
        site.vms.gone("vm")
    uid = site.vms.create("vm")["metadata"]["uid"]
    site.vms.active("vm")
    assert [server["owner"]["uid"] for server in site.servers()] == [uid]
    for patch in (json.loads(each.body) for each in proxy.matching("PATCH .*/virtualm")):
        is_the_sweeps = list(patch.get("status", ())) == ["keptServers"]
        assert "uid" in patch["metadata"]
        assert is_the_sweeps or "resourceVersion" in patch["metadata"]


def test_removing_our_finalizer_does_not_bring_back_anothers(site, proxy):
    site.start("run", site.kubeconfig(proxy.url))
    site.vms.create("vm", {"finalizers": ["example.com/a", "example.com/b"]})
    site.vms.active("vm")
    held = proxy.hold(OBJECT)
    site.vms.delete("vm")
    held.wait()
    site.vms.edit("vm", {"finalizers": ["example.com/b", FINALIZER]})
    held.release()
    until(lambda: site.vms.get("vm")["metadata"]["finalizers"] == ["example.com/b"])
    assert site.servers() == []


def test_the_finalizer_is_added_once_and_every_copy_is_removed(site, proxy):
    held = proxy.hold(OBJECT)
    site.start("run", site.kubeconfig(proxy.url))
    site.vms.create("vm")
    held.wait()
    site.vms.edit("vm", {"finalizers": [FINALIZER]})
    held.release()
    assert site.vms.active("vm")["metadata"]["finalizers"] == [FINALIZER]
    site.vms.edit("vm", {"finalizers": [FINALIZER, FINALIZER]})
    site.vms.delete("vm")
    site.vms.gone("vm")


def test_a_stale_log_does_not_bring_back_a_deleted_vms_server(site):
    watcher, worker = site.start("watch"), site.start("reconcile")
    site.vms.create("vm")
    site.vms.active("vm")
    until(lambda: len(site.history()) == 3)
    watcher.kill()
    worker.stop()
    site.vms.edit("vm", {"finalizers": []})
    site.vms.delete("vm")
    next((site.folder / "fake").glob("*.json")).unlink()

    worker = site.start("reconcile")
    until(lambda: worker.metric("wakeline_reconcile_seconds_count", outcome="conflict"))
    assert site.servers() == []


def test_a_flaky_driver_still_gives_each_vm_one_server(site):
    site.start("run", "--fake-failure-rate=0.2")
    for number in range(20):
        site.vms.create(f"vm-{number}")
    ids = {site.vms.active(f"vm-{number}")["status"]["server"]["id"] for number in range(20)}
    assert {call["made"] for call in site.calls("create", "end") if "made" in call} == ids


def test_retry_counts_and_state_survive_a_kill(site):
    process = site.start("run", CHORE, "--log-format=json")
    site.chores.create("a", fail="not\nyet")
    until(lambda: any(row["attempts"] >= 3 for row in site.rows()))
    process.kill()
    [before] = site.rows()

    process = site.start("run", CHORE, "--log-format=json")
    process.says('"attempt"')
    line = next(json.loads(each) for each in process.output.splitlines() if '"attempt"' in each)
    assert (line["key"], line["message"]) == (f"{site.name}/a", "not\nyet")
    assert (line["reason"], line["attempt"]) == ("retry", before["attempts"] + 1)
    assert site.diary("a", "begin")[-1]["time"] >= before["due"] - 0.05

    site.chores.edit("a", fail=None)
    assert site.chores.reaches("a", done=0)["status"]["runs"] > before["attempts"] + 1
    until(lambda: [(row["attempts"], row["due"]) for row in site.rows()] == [(0, None)])


def test_a_permanent_error_waits_for_a_change(site):
    site.start("run", CHORE)
    site.chores.create("a", fail="for good")
    until(site.rows)
    site.chores.create("clock", fail="again")
    until(lambda: len(site.diary("clock", "begin")) >= 3)
    assert len(site.diary("a", "begin")) == 1
    site.chores.edit("a", fail=None)
    site.chores.reaches("a", done=0)


def test_a_bug_in_a_controller_shows_its_traceback_once(site):
    site.expects_traceback = True
    process = site.start("run", CHORE)
    site.chores.create("a", fail="bug")
    process.says("attempt=3")
    assert process.output.count("Traceback") == 1 and "in do_chore" in process.output


def test_a_reconcile_past_its_deadline_fails_and_frees_its_slot(site):
    process = site.start("run", CHORE, "--concurrency=1", "--reconcile-timeout=1s")
    site.chores.create("stuck", waitFor=str(site.folder / "never"))
    process.says("took more than 1 s")
    site.chores.create("other")
    site.chores.reaches("other", done=0)


def test_concurrency_is_bounded_and_waiting_events_coalesce(site):
    process, go = site.start("run", CHORE, "--concurrency=3"), site.folder / "go"
    for number in range(3):
        site.chores.create(f"busy-{number}", waitFor=str(go))
    until(lambda: len(site.diary()) == 3)
    site.chores.create("waiting")
    for value in range(1, 11):
        site.chores.edit("waiting", value=value)
    until(lambda: process.metric("wakeline_events_deduplicated_total", layer="queue") == 10)
    assert (len(site.diary()), process.metric("wakeline_queue_depth")) == (3, 1)
    go.touch()
    site.chores.reaches("waiting", done=10)
    assert [entry["value"] for entry in site.diary("waiting", "begin")] == [10]


def test_timers_and_retries_hold_no_slot(site):
    site.start("run", CHORE, "--concurrency=10")
    for number in range(20):
        site.chores.create(f"later-{number}", due="2999-01-01T00:00:00Z")
        site.chores.create(f"failing-{number}", fail="always")
    until(lambda: sum(row["due"] is not None for row in site.rows()) == 40)
    due = datetime.now(UTC) + timedelta(seconds=1)
    site.chores.create("soon", due=due.isoformat())
    site.chores.reaches("soon", done=0)
    assert [entry["time"] >= due.timestamp() for entry in site.diary("soon", "begin")] == [True]


def test_sigterm_lets_a_reconcile_finish(site):
    process, go = site.start("run", CHORE), site.folder / "go"
    site.chores.create("a", waitFor=str(go))
    until(site.diary)
    process.send(15)
    process.says("stopping")
    go.touch()
    until(lambda: process.exit_code == 0)
    assert site.chores.status("a")["done"] == 0
    assert site.rows("leases") == site.rows("workers") == []


def test_sigterm_waits_no_longer_than_the_grace(site):
    process = site.start("run", CHORE, "--shutdown-grace=500ms")
    site.chores.create("a", waitFor=str(site.folder / "never"))
    until(site.diary)
    process.send(15)
    until(lambda: process.exit_code == 0)
    assert site.rows("leases") == []


def test_blocking_code_is_reported_by_name(site):
    process, go = site.start("run", CHORE), site.folder / "go"
    site.chores.create("a", blockUntil=str(go))
    process.says("controller chore blocks the worker in do_chore")
    go.touch()
    site.chores.reaches("a", done=0)
