"""A VM that has lost its server, and a server that has lost its VM, on fake hosts."""

import json
import shutil

import pytest

from tests.support import timers
from tests.support.backups import backup_of, copy_of, lose, restore_cluster
from tests.support.lab import Lab
from tests.support.servers import CHORES
from tests.support.waiting import until


@pytest.fixture
def lab(site):
    room = {"cpu": 1, "memory": "1Gi"}
    hosts = {x: {"driver": "fake", "options": {"folder": str(site.folder / x)}} for x in "ab"}
    return Lab(site, {name: entry | {"capacity": room} for name, entry in hosts.items()})


def servers(site):
    files = ((host, file) for host in "ab" for file in (site.folder / host).glob("*.json"))
    return {(host, each["id"]): each for host, x in files if (each := json.loads(x.read_text()))}


def states(site):
    return {place: each["state"] for place, each in servers(site).items()}


def server_of(site, name):
    status = site.vms.active(name)["status"]
    return status["host"], status["server"]["id"]


def with_a_lost_vm(lab):
    """Returns its server, and the backups of the VM and of its snapshot."""
    worker = lab.site.start("run")
    lab.site.vms.create("web")
    snapshot = lab.succeeds(lab.snapshots, "web")
    server = server_of(lab.site, "web")
    backups = backup_of(lab.site.vms.get("web")), backup_of(lab.snapshots.get(snapshot))
    worker.stop()
    lose(lab.site.vms, "web")
    lose(lab.snapshots, snapshot)
    return server, *backups


def test_an_orphan_is_stopped_takes_no_room_and_is_found_by_its_restored_manifest(lab):
    site, (server, vm, snapshot) = lab.site, with_a_lost_vm(lab)
    lab.set("b", cordoned=True)
    site.start("run", "--orphan-grace=1s")
    site.vms.create("other")
    assert server_of(site, "other")[0] == "a" and states(site)[server] == "stopped"
    name = f"a/{server[1][:12]}"
    for listing in (["status"], ["kept", "list"]):
        assert f"{name}  vm/{site.name}/web  stopped  its VM is gone" in site.command(*listing)

    site.kube.create(lab.snapshots.path, snapshot)
    site.kube.create(site.vms.path, vm)
    assert "a has no room" in site.vms.says("web", "Unschedulable")
    lab.set("a", capacity={"cpu": 2, "memory": "1Gi"})
    assert server_of(site, "web") == server
    lab.succeeds(lab.restores, "web", snapshotName=snapshot["metadata"]["name"])
    assert len(lab.snapshots.all()) == 1
    assert site.command("kept", "list") == "No server is kept.\n"

    lab.set("b", cordoned=False)
    site.kube.create(site.vms.path, vm | {"metadata": vm["metadata"] | {"name": "copy"}})
    assert server_of(site, "copy")[0] == "b"
    site.replays_clean()


def test_a_vm_with_no_proof_says_that_a_server_is_kept_and_can_be_given_it(lab):
    site, (old, _, _) = lab.site, with_a_lost_vm(lab)
    name = f"a/{old[1][:12]}"
    assert "apply its manifest" in site.command("kept", "give-back", name, check=False)
    site.vms.create("web")
    site.start("run", "--orphan-grace=1s")
    new = server_of(site, "web")
    assert name in site.vms.says("web", "ServerKept", "ServerKept")
    until(lambda: states(site) == {old: "stopped", new: "running"})

    site.command("kept", "give-back", name)
    assert server_of(site, "web") == old and states(site) == {old: "running", new: "stopped"}
    until(lambda: [each["status"].get("phase") for each in lab.snapshots.all()] == ["Succeeded"])
    assert "names no one kept server" in site.command("kept", "remove", "-y", name, check=False)
    assert site.outcome("kept", "remove", new[1]).returncode == 1, "nobody has confirmed it"
    site.command("kept", "remove", "--yes", new[1])
    assert states(site) == {old: "running"}


def test_a_server_that_is_removed_during_a_sweep_is_not_called_kept(site, proxy):
    site.start("watch")
    site.vms.create("web")
    list_of_vms = proxy.hold(rf"GET \S+/namespaces/{site.name}/virtualmachines(\?|$)")
    site.start("reconcile", site.kubeconfig(proxy.url))
    site.vms.active("web")
    list_of_vms.wait()  # The sweep has listed the servers by now.
    site.vms.delete("web")
    site.vms.gone("web")
    site.vms.create("web")
    site.vms.active("web")
    list_of_vms.release()
    until(lambda: "unclaimed" in str(site.rows()))  # The sweep has ended.
    assert not [each for each in proxy.matching("PATCH") if b"keptServers" in each.body]


def test_a_manifest_that_is_restored_to_another_cluster_waits_for_a_command(lab):
    site, (server, vm, _) = lab.site, with_a_lost_vm(lab)
    [file] = (site.folder / "a").glob("*.json")
    made = json.loads(file.read_text())
    renamed = file.name.replace(made["owner"]["cluster"][:8], "earlier")
    made["owner"]["cluster"] = "earlier"
    file.rename(file.with_name(renamed)).write_text(json.dumps(made))
    site.start("run")
    site.kube.create(site.vms.path, vm)
    assert "made for another cluster" in site.vms.says("web", "ServerLost")
    site.command("kept", "give-back", server[1])
    assert server_of(site, "web") == server and len(servers(site)) == 1


def test_a_vm_that_has_had_a_server_waits_for_every_host_and_never_boots_blank(lab):
    site = lab.site
    worker = site.start("run")
    site.vms.create("web")
    server_of(site, "web")
    worker.stop()
    shutil.rmtree(site.folder / "a")
    (site.folder / "b").touch()
    site.start("run")
    assert "may be on b" in site.vms.reaches("web", phase="Unknown")["status"]["reason"]
    (site.folder / "b").unlink()
    remedy = site.vms.says("web", "ServerLost")
    assert not servers(site)
    site.vms.edit("web", allowReplace=remedy.split('"')[1])
    assert [server_of(site, "web")] == list(servers(site))


def test_a_deletion_waits_for_snapshots_and_for_a_host_that_has_left_the_file(lab):
    site = lab.site
    worker = site.start("run")
    site.vms.create("web")
    snapshot = lab.succeeds(lab.snapshots, "web")
    assert "ownerReferences" not in lab.snapshots.get(snapshot)["metadata"]
    site.vms.delete("web")
    assert snapshot in site.vms.says("web", "HasSnapshots")
    worker.stop()

    entry = lab.configuration["hosts"].pop("a")
    lab.save()
    lab.snapshots.delete(snapshot)
    worker = site.start("run")
    assert "its host a is not among" in site.vms.says("web", "HostUnreachable")
    assert [each["snapshots"] for each in servers(site).values()] != [None]
    worker.stop()
    lab.configuration["hosts"]["a"] = entry
    lab.save()
    site.start("run")
    site.vms.gone("web")
    assert not servers(site) and not lab.snapshots.all()


def test_a_restore_that_comes_back_from_a_backup_does_not_run_again(lab):
    site = lab.site
    site.start("run")
    site.vms.create("web")
    name = lab.succeeds(lab.restores, "web", snapshotName=lab.succeeds(lab.snapshots, "web"))
    backup, [before] = backup_of(lab.restores.get(name)), servers(site).values()
    lab.restores.delete(name)
    site.kube.create(lab.restores.path, backup)
    assert "comes from a backup" in lab.outcome(lab.restores, name)["reason"]
    assert [each["restored_by"] for each in servers(site).values()] == [before["restored_by"]]


def test_a_second_installation_leaves_objects_alone_and_says_why(site):
    second = {"WAKELINE_INSTALLATION": f"{site.name}-2"}
    controllers = ["--controller=vm", f"--controller={CHORES}"]
    first = site.start("run", *controllers)
    site.vms.create("web")
    site.chores.create("chore")
    written = [site.vms.active("web"), site.chores.reaches("chore")]
    site.start("run", *controllers, **second)
    site.name, name = second["WAKELINE_INSTALLATION"], site.name
    stuck = until(lambda: len(found := site.stuck("not-ours")) == 2 and found)
    assert f"belongs to the installation {name}." in stuck["web"]["why"]
    assert written == [site.vms.get("web"), site.chores.get("chore")] and len(site.servers()) == 1

    first.stop()
    annotation = stuck["chore"]["why"].rpartition(" ")[2]
    site.chores.edit("chore", {"annotations": {annotation: None}})
    until(lambda: list(site.stuck()) == ["web"])


def test_consent_to_a_change_that_was_undone_covers_no_later_one(site):
    def refusal():
        return until(lambda: site.vms.condition("web", "ChangeRefused").get("message"))

    site.start("run")
    site.vms.create("web", image="web:1")
    first = site.vms.active("web")["status"]["server"]["id"]
    site.vms.edit("web", image="web:missing")
    site.vms.edit("web", allowReplace=refusal().split('"')[1])
    site.vms.reaches("web", phase="Failed")
    assert not site.vms.condition("web", "ChangeRefused")
    site.vms.edit("web", image="web:1")
    site.vms.active("web")

    site.vms.edit("web", ports=[{"port": 80}])
    token = refusal().split('"')[1]
    assert site.vms.active("web")["status"]["server"]["id"] == first
    site.vms.edit("web", allowReplace=token)
    assert site.vms.active("web")["status"]["server"]["id"] != first


@pytest.mark.thorough
def test_a_write_that_a_restore_undoes_before_the_watcher_saw_it_is_made_again(lone_site):
    site = lone_site
    site.environment |= timers.shortened("undone-writes")
    watcher = site.start("watch")
    site.start("reconcile")
    site.vms.create("web")
    site.vms.active("web")
    vm = site.vms.get("web")
    until(lambda: f'"{vm["metadata"]["resourceVersion"]}"' in json.dumps(site.exported()))
    watcher.stop()
    copy = copy_of(site.plane.etcd, site.plane.api)

    [file] = (site.folder / "fake").glob("*.json")
    file.unlink()
    site.command("retry", "vm/web")
    until(lambda: site.vms.status("web") != vm["status"])
    restore_cluster(site.plane, copy)
    site.start("watch")
    until(lambda: site.vms.status("web") != vm["status"])
