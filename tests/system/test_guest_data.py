"""Nothing destroys a real guest's disk unasked. It says "written" at each boot but its first."""

import subprocess

import pytest

from tests.support.backups import copy_of, restore_cluster
from tests.support.hypervisors import Hypervisor
from tests.support.lab import Lab
from tests.support.waiting import until

GUEST = {"image": "base.img", "resource": {"cpu": 1, "memory": "128Mi"}}


@pytest.fixture
def lab_of(hypervisors, cleanup):
    def lab_of(site, hosts=hypervisors, **options):
        cleanup.callback(power_off, site, hosts)
        return Lab(
            site, {name: x.small_entry(stop_grace=2, **options) for name, x in hosts.items()}
        )

    return lab_of


def power_off(site, hosts):
    site.close()
    for domain in (each for host in hosts.values() for each in host.link.listAllDomains()):
        if site.name in domain.name() and domain.isActive():
            domain.destroy()


def guest(site, name, user_data="nothing", **spec):
    secret = {"metadata": {"name": name}, "stringData": {"userData": user_data}}
    site.kube.create(site.objects("v1", "Secret").path, secret)
    return site.vms.create(name, **GUEST | {"cloudInit": {"secretName": name}} | spec)


def disk_at_boot(host, vm, number):
    until(lambda: host.serial_log(vm).count("\nready") == number, within=120)
    return host.serial_log(vm).rpartition("disk says ")[2][:7]


def reasons(site):
    return [each["reason"] for each in site.notices()]


@pytest.mark.thorough
def test_after_a_restore_of_etcd_a_vm_finds_the_guest_that_has_moved(
    lone_site, lab_of, hypervisors
):
    lab, a, b = lab_of(site := lone_site), hypervisors["a"], hypervisors["b"]
    site.start("run", "--orphan-grace=1s")
    vm = guest(site, "web")
    assert disk_at_boot(a, vm, 1) == "base..."
    lab.settled("web")
    copy = copy_of(site.plane.etcd, site.plane.api)
    lab.succeeds(lab.snapshots, "web")
    lab.succeeds(lab.migrations, "web")
    lab.settled("web")
    restore_cluster(site.plane, copy)

    site.vms.reaches("web", phase="Active", host="b")
    [snapshot] = until(lab.snapshots.all)
    name = snapshot["metadata"]["name"]
    assert lab.outcome(lab.snapshots, name)["size"] > 0
    assert not a.files(vm) and b.serial_log(vm).count("\nready") == 1
    lab.succeeds(lab.restores, "web", snapshotName=name)
    assert disk_at_boot(b, vm, 2) == "written"


def test_a_disk_outlives_its_domain_and_goes_only_by_one_consent(site, lab_of, hypervisors):
    lab, host = lab_of(site), hypervisors["a"]
    worker = site.start("run")
    vm = guest(site, "web", disk="2Mi")
    disk_at_boot(host, vm, 1)
    site.vms.edit("web", disk="3Mi", firmware="bios", allowReplace=True)
    site.vms.says("web", "AllowReplaceSpent", "AllowReplaceSpent")
    site.vms.edit("web", disk="2Mi", runPolicy="Stopped")
    site.vms.reaches("web", phase="Stopped")
    remedy = site.vms.says("web", "ChangeRefused", "ChangeRefused")
    snapshot = lab.succeeds(lab.snapshots, "web")

    [domain] = host.domains(vm)
    card = domain.XMLDesc().partition("<mac ")[2][:30]
    domain.undefine()
    until(lambda: "DefinedAgain" in reasons(site))
    assert [(x.UUID(), x.isActive()) for x in host.domains(vm)] == [(domain.UUID(), False)]
    assert card in host.domains(vm)[0].XMLDesc()
    lab.succeeds(lab.restores, "web", snapshotName=snapshot)

    worker.stop()  # As an earlier release left a guest: with no copy of its definition.
    host.domains(vm)[0].undefine()
    for file in host.pool.glob(f"{domain.name()}.domain-*"):
        file.unlink()
    site.vms.edit("web", disk="3Mi", runPolicy="Always")
    site.start("run")
    assert disk_at_boot(host, vm, 2) == "written"
    [kept] = until(lambda: [x for x in lab.snapshots.all() if "-kept-" in x["metadata"]["name"]])
    lab.outcome(lab.snapshots, kept := kept["metadata"]["name"])

    for file in host.pool.glob(f"{domain.name()}.*.qcow2"):
        file.unlink()
    site.vms.edit("web", {"labels": {"look": "now"}})
    site.vms.says("web", "DiskDeleted")
    until(lambda: lab.snapshots.status(kept)["phase"] == "Failed")
    host.domains(vm)[0].destroy()
    remedy = site.vms.says("web", "ServerLost")
    assert not list(host.pool.glob(f"{domain.name()}*.qcow2"))
    site.vms.edit("web", allowReplace=remedy.split('"')[1])
    until(lambda: host.serial_log(vm).count("\nready") == 1)
    assert disk_at_boot(host, vm, 1) == "base..."
    site.replays_clean()


@pytest.mark.thorough
def test_a_guest_waits_out_a_full_pool(site, lab_of, hypervisors, cleanup):
    host, folder = hypervisors["a"], f"/var/{site.name}"
    host.run("sh", "-ec", f"mkdir {folder}; mount -t tmpfs -o size=16m none {folder}")
    cleanup.callback(subprocess.run, host.inside("umount", "--lazy", folder))
    lab = lab_of(site, {"a": host}, pool=site.name)
    lab.set("a", capacity={"cpu": 4, "memory": "4Gi", "disk": "1Gi"})  # More than the pool has.
    host.run("cp", "/var/lib/libvirt/images/base.img", folder)
    host.run("fallocate", "-l12M", f"{folder}/filler")
    pool = f"<pool type='dir'><name>{site.name}</name><target><path>{folder}</path></target></pool>"
    cleanup.callback(host.link.storagePoolCreateXML(pool).destroy)
    site.start("run")
    vm = guest(site, "web", "fill", disk="16Mi")
    assert "pool is full" in site.vms.says("web", "PoolFull")
    assert site.vms.status("web")["phase"] == "Failed"
    host.run("rm", f"{folder}/filler")
    until(lambda: "filled" in host.serial_log(vm))
    site.vms.active("web")
    assert host.serial_log(vm).count("\nready") == 1


@pytest.mark.thorough
def test_a_kernel_that_panics_is_not_ready(site, lab_of, hypervisors):
    lab_of(site)
    site.start("run")
    guest(site, "with-driver", "pvpanic", runPolicy="Once")
    guest(site, "without", "panic", readiness={"port": 22})
    assert "crashed" in site.vms.says("with-driver", "ServerExited")
    site.vms.says("without", "KernelPanic")
    site.vms.edit("without", runPolicy="Stopped")
    site.vms.reaches("without", phase="Stopped")
    assert not any(
        x.isActive() for h in hypervisors.values() for x in h.domains(site.vms.get("without"))
    )
    until(lambda: "ForcedOff" in reasons(site))
    phases = [each["object"].get("status", {}).get("phase") for each in site.history("without")]
    assert "Stopping" in phases


def test_an_ending_outlives_a_restart_of_libvirt(site, lab_of, own):
    lab_of(site, {"a": (host := own(lambda: Hypervisor("a"), "discard"))})
    worker = site.start("run")
    vm = guest(site, "job", "power-off", runPolicy="OnFailure")
    site.vms.says("job", "Completed")
    worker.stop()
    host.restart_daemon()
    assert host.domains(vm)[0].state()[1] == 0, "libvirt has forgotten the reason"
    site.vms.edit("job", hostSelector={})
    site.start("run")
    assert "shut down" in site.vms.reaches("job", phase="Stopped")["status"]["reason"]
    assert host.serial_log(vm).count("\nready") == 1
