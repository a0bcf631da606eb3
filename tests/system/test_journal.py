"""Recording a real run, reading it, and replaying it."""

import base64
import json
import random
import signal
from pathlib import Path

import pytest

from tests.support.servers import CHORES, Nats
from tests.support.site import WAKELINE, Objects, bare_environment
from tests.support.waiting import until
from wakeline import testing
from wakeline.controllers.vm import Hosts, VirtualMachine, vms
from wakeline.localstack import binaries
from wakeline.localstack.child import Child

ACCOUNTS = f"--controller={Path(CHORES).with_name('accounts.py')}"


@pytest.fixture
def nats(own, tmp_path):
    return own(lambda: Nats(tmp_path / "nats", {"max_payload": 2**20}))


def in_background(site, own, *words):
    variables = {"WAKELINE_NATS": site.nats_url, "WAKELINE_INSTALLATION": site.name}
    command, log = [*WAKELINE, *words], site.folder / f"{words[1]}.log"
    return own(
        lambda: Child(words[1], command, log, environment=bare_environment(site.folder) | variables)
    )


def test_a_real_incident_replays_clean_with_the_servers_stopped(new_site, nats, dockerd):
    """tests/fixtures/incident-1.* are this test's two files, with the host's name taken out."""
    site = new_site(nats_url=nats.url)
    site.environment = {"WAKELINE_VM_DRIVER": "docker", **dockerd.environment}
    watcher, worker = site.start("watch"), site.start("reconcile")
    site.vms.create("web", image="127.0.0.1:1/web:missing")
    until(lambda: any(row["attempts"] >= 3 for row in site.rows()))
    story = site.command("history", "vm/web", "-n", site.name).splitlines()
    assert (
        story[-1].startswith("now: Failed: cannot pull 127.0.0.1:1/web:missing") and len(story) < 40
    )

    worker.kill()
    site.vms.edit("web", image=None)
    worker = site.start("reconcile")
    until(lambda: site.vms.active("web")["status"]["server"].get("usage"))
    site.vms.edit("web", resource={"cpu": 2})
    site.vms.active("web")
    site.vms.delete("web")
    until(lambda: site.changes()[-1] == ("delete", "web"))
    worker.stop()
    assert site.command("history", "virtualmachines/web").endswith("now: deleted\n")
    for name in ("incident.jsonl", "incident.msgpack"):
        site.command("log", "export", site.folder / name)
    watcher.kill()
    nats.kill()
    for name in ("incident.jsonl", "incident.msgpack"):
        assert " same, 7 gaps" in site.command("replay", site.folder / name)
    assert "cannot connect" in site.command("history", "vm/web", check=False)


def test_export_filters_and_reading_creates_nothing(site):
    assert "has no stream" in site.command("log", "export", site.folder / "a", check=False)
    process = site.start("run", "--controller=vm", f"--controller={CHORES}")
    for name in "ab":
        site.vms.create(name)
        site.vms.active(name)
    site.chores.create("a")
    site.chores.reaches("a", done=0)
    until(lambda: len(site.history()) == 9)
    process.stop()

    def seen(*filters):
        return {(r["record"], r["kind"], r["name"]) for r in site.exported(*filters) if "kind" in r}

    assert seen("--kind=vm", "--name=a") == {
        (r, "VirtualMachine", "a") for r in ("event", "reconcile")
    }
    assert len(seen("--name=a", "--since=1h")) == 4
    assert seen("-n", "other") == seen("--until=1h") == seen("--since=2999-01-01T00:00Z") == set()
    assert "has nothing on vm/c" in site.command("history", "vm/c", check=False)


def test_tail_and_a_following_export_outlast_a_restart_of_nats(
    new_site, own, tmp_path, nats_version
):
    nats = own(lambda: Nats(tmp_path / "nats", version=nats_version))
    site = new_site(nats_url=nats.url)
    site.start("run").ready()
    tail = in_background(site, own, "log", "tail", "--since=1h")
    export = in_background(site, own, "log", "export", site.folder / "log.jsonl", "--follow")
    partial = site.folder / "log.jsonl.partial"
    for name in "ab":
        site.vms.create(name)
        until(lambda name=name: f"/{name} reconciled by" in tail.log.read_text())
        until(
            lambda name=name: partial.exists() and f'"name":"{name}","uid"' in partial.read_text()
        )
        if name == "a":
            nats.kill()
            nats.start()
    assert tail.log.read_text().count("/a created") == 1
    assert "ends too soon" in site.command("replay", partial, check=False)
    export.send(signal.SIGINT)
    until(lambda: export.exit_code == 0)
    assert " same" in site.command("replay", site.folder / "log.jsonl")


NEW_CODE = """
from wakeline import Controller
from tests.support.chores import Chore, Diary, do_chore

new = Controller(Chore, services={Diary: Diary()})

@new.reconcile
async def reconcile(chore, ctx):
    await do_chore(chore, ctx)
    if chore.spec.value == 9:
        await ctx.service(Diary).note("new code", "extra", 0)
    elif chore.spec.value:
        chore.status.done += 100
"""


@pytest.mark.parametrize("output", ["text", "json"])
def test_new_code_follows_the_live_journal_and_causes_no_effect(site, own, output):
    def reconciled(name, value):
        site.chores.create(name, value=value)
        until(lambda: f"/{name} reconciled" in tail.log.read_text())

    site.start("run", f"--controller={CHORES}").ready()
    tail = in_background(site, own, "log", "tail", "--since=1h")
    reconciled("same", 0)
    code = site.folder / "new.py"
    code.write_text(f"import sys; sys.path.append({str(Path(__file__).parents[2])!r}){NEW_CODE}")
    words = "--follow", "--since=1h", f"--controller={code}:new", "-o", output
    following = in_background(site, own, "replay", *words)
    until(lambda: "replaying the journal" in following.log.read_text())
    for value, name in enumerate("abc", start=1):
        reconciled(name, value)
    reconciled("last", 9)
    until(lambda: "/last" in following.log.read_text())
    following.send(signal.SIGINT)
    until(lambda: following.exit_code == 1)

    said = following.log.read_text()
    assert "/a" in said and "/b" not in said  # Only the first of a kind is shown.
    if output == "json":
        last = json.loads(said.splitlines()[-1])
        assert [(x["kind"], x["count"]) for x in last["differences"]] == [
            ("Chore", 3),
            ("Chore", 1),
        ]
        assert (last["summary"]["same"], last["summary"]["diverged"]) == (1, 4)
    else:
        assert "3  Chore diverged: calls save.status differently; changes.status.done" in said
        assert "1  Chore diverged: now calls Diary.note\n1 same, 4 diverged" in said
    assert not site.diary("new code") and site.chores.status("c")["done"] == 3


def test_following_says_when_it_has_compared_nothing(site, own):
    assert "pass --follow alone" in site.command("replay", check=False)
    assert "leave out FILE" in site.command("replay", "a.jsonl", "--follow", check=False)
    site.start("run").ready()
    following = in_background(site, own, "replay", "--follow", f"--controller={CHORES}")
    until(lambda: "replaying the journal" in following.log.read_text())
    following.send(signal.SIGINT)
    until(lambda: following.exit_code == 1)
    assert "no reconcile of chore came" in following.log.read_text()


def test_a_journal_that_cannot_be_written_blocks_nothing_and_marks_its_gap(new_site, nats):
    site = new_site(nats_url=nats.url)
    process = site.start("run", "--journal-max-bytes=900T")
    site.vms.create("a")
    site.vms.active("a")
    process.says("reconciles are not being recorded")
    process.ready().stop()

    site.start("run")
    noise = base64.b64encode(random.Random(0).randbytes(675_000)).decode()  # It cannot be deflated.
    site.vms.create("huge", command=[noise])
    site.vms.active("huge")
    until(lambda: any("too large" in record.get("what", "") for record in site.exported()))


def test_a_deadline_and_a_users_error_replay(site):
    site.expects_traceback = True
    process = site.start("run", f"--controller={CHORES}", "--reconcile-timeout=300ms")
    site.chores.create("slow", waitFor=str(site.folder / "never"))
    site.chores.create("buggy", fail="bug")
    process.says("took more than")
    process.says("KeyError")
    process.stop()
    site.command("log", "export", site.folder / "log")
    assert "diverged" not in site.command("replay", site.folder / "log", f"--controller={CHORES}")


def test_sensitive_values_are_in_no_byte_that_we_store(new_site, nats):
    site, marker = new_site(nats_url=nats.url), "marker-4f9a2c71-secret"
    site.expects_traceback = True
    site.command("install", ACCOUNTS)
    accounts = site.objects("test.example.com/v1", "Account", password=marker)
    process = site.start("run", ACCOUNTS, "-v")
    manifest = accounts.manifest("a", notes="n" * 200 * 1024)
    site.kube.kubectl("apply", "-n", site.name, "-f-", input=json.dumps(manifest))
    process.says("attempt=2")
    accounts.edit("a", careless=False, notes="n" * 300 * 1024)
    assert accounts.reaches("a")["status"]["conditions"][0]["reason"] == "Long"
    until(lambda: len(site.notices()) == 2)
    process.stop()
    site.command("log", "export", site.folder / "log.jsonl")

    stored = b"".join(file.read_bytes() for file in site.folder.rglob("*") if file.is_file())
    stored += json.dumps(site.notices()).encode()
    assert stored.count(b"[redacted 1]") > 10 and b"Traceback" in stored
    for form in (marker.encode(), marker[::-1].encode(), base64.b64encode(marker.encode())):
        assert form not in stored
    report = json.loads(
        site.command(
            "replay", site.folder / "log.jsonl", ACCOUNTS, "--output=json", "--allow-inconclusive"
        )
    )
    assert report["summary"]["diverged"] == 0 < report["summary"]["same"]
    assert report["findings"] == []


def test_what_kubectl_watch_prints_can_be_simulated(site, own):
    site.start("run")
    site.vms.create("a")
    site.vms.active("a")
    command = [
        binaries.fetched("kubectl"),
        f"--kubeconfig={site.plane.api.kubeconfig}",
        "get",
        "vm",
    ]
    command += ["-n", site.name, "--watch", "--output-watch-events", "-o", "json"]
    log = site.folder / "watch.json"
    own(lambda: Child("kubectl", command, log, environment=bare_environment(site.folder)))
    until(log.read_text)
    site.vms.create("b")
    site.vms.edit("b", resource={"cpu": 3})
    site.vms.active("b")
    site.vms.delete("a")
    until(lambda: '"DELETED"' in log.read_text() and log.read_text().endswith("}\n"))
    [vm] = testing.simulate(log, vms).all(VirtualMachine)
    assert (vm.metadata.name, vm.spec.resource.cpu, vm.status.phase) == ("b", 3, "Active")


def test_the_plugins_fixture_runs_a_controller_on_real_servers(wakeline_stack):

    wakeline_stack.run(vms.using(services={Hosts: (driver := Hosts.in_memory())}))
    size = {"resource": {"cpu": 1, "memory": "1G"}}
    wakeline_stack.apply(
        Objects(None, "cloudnative.tw/v1alpha1", "VirtualMachine", "", size).manifest("a")
    )
    wakeline_stack.wait_for(VirtualMachine, "a", lambda vm: vm.status.phase == "Active")
    wakeline_stack.delete(VirtualMachine, "a")
    until(lambda: driver.inventory() == [])
