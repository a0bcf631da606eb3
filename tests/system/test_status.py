"""`wakeline status` and `wakeline retry`, the pause annotation, and the metrics behind alerts."""

import json
import re
import subprocess
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.servers import CHORES, Dockerd
from tests.support.site import WAKELINE
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
PAUSED = {"annotations": {"wakeline/paused": "true"}}


def test_status_shows_who_leads_who_holds_what_and_who_has_gone(site):
    assert "has no stream" in site.status()["problems"][0]
    flags = ("--leader-elect", f"--lease-lock-namespace={site.name}")
    site.start("watch", *flags, "--holder-identity=first").says("leading")
    assert "no worker answers" in site.outcome("status").stdout
    site.start("watch", *flags, "--holder-identity=second")
    workers = [site.start("reconcile") for _ in range(2)]
    site.vms.create("vm")
    site.vms.active("vm")

    def settled():
        seen = site.status()
        shares = [len(each["partitions"]) for each in seen["workers"]]
        return not seen["problems"] and (shares, len(seen["watchers"])) == ([16, 16], 2) and seen

    seen = until(settled)
    assert [each["leading"] for each in seen["watchers"]] == [True, False]
    of_vms = {"name": "watch of virtualmachines.cloudnative.tw", "problem": None}
    until(lambda: sum(of_vms in each["watches"] for each in site.status()["watchers"]) == 1)
    assert sorted(p for each in seen["workers"] for p in each["partitions"]) == list(range(32))
    assert 0 < seen["log"]["bytes"] < seen["log"]["maxBytes"] == 64 * 2**20
    assert [(each["name"], each["driver"]) for each in seen["hosts"]] == [("default", "fake")]
    until(lambda: site.outcome("status").returncode == 0)

    for worker in workers:
        worker.kill()
    command = [*WAKELINE, "status", "--watch", "-ojson"]
    with subprocess.Popen(command, env=site.command_environment, stdout=subprocess.PIPE) as watch:
        try:
            lines = [json.loads(watch.stdout.readline()) for _ in range(2)]
        finally:
            watch.terminate()
    assert all("no worker answers" in str(each["problems"]) for each in lines)
    assert site.outcome("status").returncode == 1


def test_a_bad_image_and_a_stopped_engine_are_named(site, own):
    engine = own(Dockerd, "discard")
    site.environment = {"WAKELINE_VM_DRIVER": "docker", **engine.environment}
    site.start("run")
    site.vms.create("bad", image="127.0.0.1:1/nothing:1")
    failing = until(lambda: site.stuck("failing"))["bad"]
    assert "cannot pull 127.0.0.1:1/nothing:1" in failing["why"] and failing["attempts"] >= 1
    assert re.search(rf"vm/{site.name}/bad +failing .*cannot pull", site.outcome("status").stdout)

    engine.stop()
    until(lambda: "host default: the Docker engine does not" in site.outcome("status").stdout)
    found = site.outcome("doctor").stdout
    assert "FAIL  host default: the Docker engine does not answer" in found
    assert "mend: sudo systemctl start docker" in found


def test_a_full_log_is_named_with_the_command_that_mends_it(site):
    site.start("run", WAKELINE_LOG_MAX_BYTES="32Ki").ready()
    for number in range(40):
        site.vms.create(f"vm-{number}")
    until(lambda: "log: it is full, so changes wait" in site.outcome("status").stdout)
    mend = f"mend: nats stream edit {site.name}_events --max-bytes=65536"
    assert mend in site.outcome("doctor").stdout


def test_retry_clears_the_backoff_and_a_paused_object_is_left_alone(site):
    site.start("run", f"--controller={CHORES}")
    site.chores.create("broken", fail="for good")
    site.chores.create("asleep", PAUSED)
    site.chores.create("fine")
    site.chores.reaches("fine", done=0)
    until(lambda: site.stuck("gave-up") and site.stuck("paused"))

    for runs, words in enumerate(([f"chores/{site.name}/broken"], ["--all"]), start=2):
        assert site.command("retry", *words) == f"retrying chore {site.name}/broken\n"
        until(lambda runs=runs: len(site.diary("broken", "end")) == runs)
        assert until(lambda: site.stuck("gave-up"))["broken"]["attempts"] == 1
    until(lambda: site.command("history", f"chore/{site.name}/broken").count("(request)") == 2)
    assert "holds a chore named nothing" in site.command("retry", "chore/nothing", check=False)
    assert "wakeline/paused-" in site.command("retry", "chore/asleep", check=False)

    assert site.diary("asleep") == []
    site.chores.edit("asleep", {"annotations": {"wakeline/paused": None}})
    site.chores.reaches("asleep", done=0)
    assert not site.stuck("paused")


def test_a_paused_vm_keeps_its_server_and_its_deletion_waits(site):
    process = site.start("run")
    site.vms.create("vm")
    site.vms.active("vm")
    site.vms.edit("vm", PAUSED)
    site.vms.delete("vm")
    process.says("left alone")
    site.vms.create("nowhere", hostSelector={"no": "such"})
    assert "fits on no host" in until(lambda: site.stuck("waiting"))["nowhere"]["why"]
    until(lambda: "its deletion waits" in str(site.stuck("paused")))
    assert [server["state"] for server in site.servers()] == ["running"]
    site.vms.edit("vm", {"annotations": {"wakeline/paused": "false"}})
    site.vms.gone("vm")
    assert site.servers() == []


def test_the_alerts_and_the_manual_name_the_metrics_that_are_exported(site):
    process = site.start("run", "--leader-elect", "--lease-lock-namespace=absent")
    site.start("watch")
    site.vms.create("vm")
    site.vms.active("vm")
    site.vms.create("unsaved", backups={"schedule": "nightly"})
    until(lambda: process.metric("wakeline_backup_overdue", vm="unsaved") == 1)
    assert not process.metric("wakeline_backup_overdue", vm="vm")
    process.not_ready_because("election")
    families = list(text_string_to_metric_families(process.probe("/metrics")[1]))
    labels = {s.name: set(s.labels) for family in families for s in family.samples}

    [group] = yaml.safe_load((ROOT / "deploy/examples/alerts.yaml").read_text())["groups"]
    for rule in group["rules"]:
        used = re.findall(r"by \((\w+)\)|(\w+)=~|\$labels\.(\w+)", str(rule))
        metrics = [labels[name] for name in re.findall(r"wakeline_\w+", rule["expr"])]
        assert set(map("".join, used)) <= metrics[0], rule
    ours = {f.name for f in families if f.name.startswith("wakeline_")}
    documented = re.findall(
        r"`(wakeline_\w+?)(?:_total)?`", (ROOT / "docs/reference/monitoring.md").read_text()
    )
    assert set(documented) == {name for name in ours if not name.endswith("_created")}
