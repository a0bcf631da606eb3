"""Real guests, whose data outlives their objects and their hosts."""

import shlex
import shutil
import signal

import pytest

from tests.support import manual, writers
from tests.support.disks import Disk
from tests.support.hypervisors import Hypervisor
from tests.support.lab import SLOW, Lab
from tests.support.servers import ControlPlane, Nats
from tests.support.waiting import until


@pytest.fixture
def lab_of(cleanup, tmp_path):
    def lab_of(site, hosts, backups=None, **options):
        (folder := tmp_path / "backups").mkdir(exist_ok=True)
        entries = {name: x.small_entry(stop_grace=2, **options) for name, x in hosts.items()}
        return Lab(site, entries, backups=backups or {"folder": str(folder)})

    return lab_of


@pytest.fixture
def lab(site, hypervisors, lab_of, cleanup):
    cleanup.callback(writers.power_off, site, hypervisors)
    return lab_of(site, hypervisors)


def volumes(host, before):
    return sorted({each.name for each in host.pool.glob("wl-*.qcow2")} - before)


def test_a_guest_outlives_its_host_its_cluster_its_log_and_its_store(
    new_site, own, lab_of, s3, tmp_path, hypervisors, cleanup
):
    plane, nats = (
        own(lambda: ControlPlane(tmp_path / "plane")),
        own(lambda: Nats(tmp_path / "nats")),
    )
    plane.install()
    old, hosts = (
        new_site(plane, nats.url, tmp_path / "old"),
        {"a": own(lambda: Hypervisor("a"), "discard")},
    )
    s3.client.create_bucket(Bucket=old.name)
    store = {"s3": {"bucket": old.name, "prefix": "/vms/", "endpoint": s3.url}}
    old.environment |= s3.environment
    lab = lab_of(old, hosts, store)
    old.start("run")
    writers.create(lab)
    writers.found_at_boot(lab, hosts)
    first = lab.backups.status(lab.succeeds(lab.backups, "web"))
    synced = writers.synced(lab, hosts)
    second = lab.backups.status(lab.succeeds(lab.backups, "web"))
    mac = lab.settled("web")["status"]["macAddress"]
    assert first["id"] < second["id"] == old.vms.status("web")["backups"]["lastGood"]
    old.replays_clean()
    assert s3.secret not in str(old.records()) + old.processes[0].output
    old.close()
    for each in (plane.kill, nats.kill, hosts["a"].discard):
        each()
    for each in ("plane", "nats"):
        shutil.rmtree(tmp_path / each)
    (old.folder / "store.db").unlink()

    new, hosts = new_site(folder=tmp_path / "new"), {"b": hypervisors["b"]}
    cleanup.callback(writers.power_off, new, hosts)
    new.name, new.vms = old.name, new.vms_in(old.name)
    new.environment |= s3.environment
    lab = lab_of(new, hosts, store)
    new.start("run")
    writers.give_its_secret(new)
    new.vms.create("early", fromBackup=second["id"])
    assert "wakeline backups allow" in new.vms.says("early", "Forbidden")
    new.vms.delete("early")
    steps = manual.text_of("how-to/back-up-vms").partition("## Restore into a new cluster")[2]
    commands = [
        x[2:] for x in manual.blocks(steps, "console")[0].splitlines() if x[:10] == "$ wakeline"
    ]
    said = [
        new.command(
            *shlex.split(each.replace("shop", new.name).replace("hosts.yaml", str(lab.file)))[1:]
        )
        for each in commands
    ]
    assert said[0].count("verified") == 2 and "virtualmachine/web created" in said[1]
    root, data = writers.found_at_boot(lab, hosts)
    assert synced <= data <= root <= data + 1
    assert lab.settled("web")["status"]["macAddress"] == mac


def test_data_disks_are_in_snapshots_and_moves_and_outlive_the_vm(lab, hypervisors):
    site, (a, b) = lab.site, hypervisors.values()
    others = {each.name for host in (a, b) for each in host.pool.iterdir()}
    site.start("run")
    writers.create(lab)
    before = writers.synced(lab, hypervisors)
    snapshot = lab.succeeds(lab.snapshots, "web")
    after = writers.synced(lab, hypervisors)
    mac = lab.settled("web")["status"]["macAddress"]
    lab.succeeds(lab.migrations, "web")
    assert lab.settled("web")["status"]["host"] == "b" and not volumes(a, others)
    lab.succeeds(lab.restores, "web", snapshotName=snapshot)
    assert all(before <= each <= after for each in writers.found_at_boot(lab, hypervisors))

    synced = writers.synced(lab, hypervisors)
    site.vms.edit("web", runPolicy="Stopped")
    site.vms.reaches("web", phase="Stopped")
    b.domains(site.vms.get("web"))[0].undefine()
    until(lambda: b.domains(site.vms.get("web")))
    lab.set("b", cordoned=True)
    assert "1 of 1 VMs" in site.command("drain", "b")
    assert not volumes(b, others) and not a.domains(site.vms.get("web"))[0].isActive()
    site.vms.edit("web", runPolicy="Always")
    assert min(writers.found_at_boot(lab, hypervisors)) >= synced

    assert len(lab.snapshots.all()) == 1, "a data disk's volume was taken for another snapshot"
    lab.snapshots.delete(snapshot)
    synced = writers.synced(lab, hypervisors)
    id = lab.settled("web")["status"]["server"]["id"]
    site.vms.edit("web", disk="48Mi", allowReplace=id[:12])
    root, data = writers.found_at_boot(lab, hypervisors)
    assert root == 0 and data >= synced
    assert lab.settled("web")["status"]["macAddress"] == mac
    assert f"address='{mac}'" in a.domains(site.vms.get("web"))[0].XMLDesc()
    site.vms.delete("web")
    site.vms.gone("web")
    assert lab.disks.status("web-data")["phase"] == "Detached"
    assert {each[:8] for each in volumes(a, others)} == {"wl-disk-"}
    site.replays_clean()


@pytest.mark.thorough
def test_a_lost_hosts_vm_is_restored_and_its_copy_is_stopped_when_it_returns(
    site, own, lab_of, cleanup
):
    hosts = {name: own(lambda name=name: Hypervisor(name), "discard") for name in "ab"}
    lab, a = lab_of(site, hosts), hosts["a"]
    worker = site.start("run", "--max-orphans=0")
    vm = writers.create(lab)
    synced = writers.synced(lab, hosts)
    lab.succeeds(lab.backups, "web")
    assert "wakeline drain a" in site.command("lost-host", "a", "--yes", check=False)
    cleanup.callback(a.signal_all, signal.SIGCONT)
    a.signal_all(signal.SIGSTOP)
    site.vms.reaches("web", phase="Unknown")
    unconfirmed = site.outcome("lost-host", "a")
    assert unconfirmed.returncode == 1 and "will be restored" in unconfirmed.stdout
    assert "recovery" not in site.vms.status("web")
    assert "web: restored on b" in site.command("lost-host", "a", "--yes")
    assert min(writers.found_at_boot(lab, hosts)) >= synced
    assert lab.disks.status("web-data")["host"] == "b"

    a.signal_all(signal.SIGCONT)
    worker.says("host a: answers again")
    until(lambda: not a.domains(vm)[0].isActive(), within=SLOW)
    [kept] = [x for x in site.command("kept", "list").splitlines() if "declared lost" in x]
    assert len(volumes(a, set())) == 2 and lab.settled("web")["status"]["host"] == "b"
    assert "copy of the disk web-data" in site.command("kept", "remove", kept.split()[0], "--yes")
    assert not volumes(a, set())
    lab.succeeds(lab.backups, "web")


@pytest.mark.thorough
def test_a_bad_store_harms_neither_the_guest_nor_an_earlier_backup(
    lab, hypervisors, tmp_path, cleanup
):
    site, store = lab.site, Disk(tmp_path / "backups", 8)
    cleanup.callback(store.unmount)
    others = {each.name for each in hypervisors["a"].pool.iterdir()}
    site.start("run")
    writers.create(lab)
    synced = writers.synced(lab, hypervisors)
    good = lab.succeeds(lab.backups, "web")
    with store.full():
        assert "the backup store is full" in lab.fails(lab.backups, "web")
    assert "is full" in site.vms.says("web", "BackupFailed", "BackupFailed")
    until(lambda: len(volumes(hypervisors["a"], others)) == 2)
    assert writers.log(lab, hypervisors).count("\nready") == 1
    lab.succeeds(lab.restores, "web", backupName=good)
    assert min(writers.found_at_boot(lab, hypervisors)) >= synced

    for piece in (tmp_path / "backups").glob("*/web/pieces/*/*"):
        piece.write_bytes(b"garbled")
    assert "is damaged" in lab.fails(lab.restores, "web", backupName=good)
    assert writers.log(lab, hypervisors).count("\nready") == 2
    assert lab.backups.status(good)["phase"] == "Failed"
    assert "damaged" in site.outcome("backups", "list").stdout
    lab.succeeds(lab.restores, "web", backupName=lab.succeeds(lab.backups, "web"))


@pytest.mark.thorough
def test_a_vm_whose_disks_were_deleted_is_restored_in_place(lab, hypervisors):
    site, a = lab.site, hypervisors["a"]
    others = {each.name for each in a.pool.iterdir()}
    worker = site.start("run")
    vm = writers.create(lab)
    synced = writers.synced(lab, hypervisors)
    backup = lab.succeeds(lab.backups, "web")
    worker.stop()
    [domain] = a.domains(vm)
    domain.destroy(), domain.undefine()
    for file in (each for each in a.pool.iterdir() if each.name not in others):
        file.unlink()
    site.start("run")
    assert "Restore its backup web/" in site.vms.says("web", "ServerLost")
    lab.succeeds(lab.restores, "web", backupName=backup)
    assert min(writers.found_at_boot(lab, hypervisors)) >= synced
