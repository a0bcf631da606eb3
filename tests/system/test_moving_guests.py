"""Migrations and snapshots of real guests, between two system libvirt daemons."""

import subprocess

import pytest

from tests.support.hypervisors import Hypervisor, connect
from tests.support.lab import Lab
from tests.support.waiting import until

GUEST = {"image": "base.img", "resource": {"cpu": 1, "memory": "128Mi"}}
TRICKLE = 1
"""MiB a second, at which a migration lasts until the test ends it."""


@pytest.fixture
def lab(site, hypervisors):
    yield Lab(site, {name: each.small_entry(stop_grace=2) for name, each in hypervisors.items()})
    for host in hypervisors.values():
        for domain in host.link.listAllDomains():
            if site.name in domain.name() and domain.isActive():
                domain.destroy()


def booted(lab, hosts, name, times=1):
    vm = lab.settled(name)
    until(lambda: hosts[vm["status"]["host"]].serial_log(vm).count("\nready") == times, within=120)
    return vm


def is_only_on(hosts, vm, home):
    found = {name: [x.isActive() for x in each.domains(vm)] for name, each in hosts.items()}
    with_files = [name for name, each in hosts.items() if each.files(vm)]
    return with_files == [home] and found == {name: [True] * (name == home) for name in hosts}


def copies_memory(host, vm):
    until(lambda: host.domains(vm)[0].jobStats().get("memory_processed"))


def copying(lab, host, vm):
    name = lab.ask(lab.migrations, vm["metadata"]["name"])
    copies_memory(host, vm)
    until(lambda: "percent" in lab.migrations.status(name))
    return name


def test_a_guest_is_drained_with_its_snapshot_though_the_worker_dies(lab, hypervisors):
    site, a = lab.site, hypervisors["a"]
    lab.set("b", **hypervisors["b"].small_entry(stop_grace=2, migration_bandwidth=TRICKLE))
    worker = site.start("run", "--orphan-grace=1s")
    site.vms.create("web", **GUEST, runPolicy="Stopped")
    unused = lab.succeeds(lab.snapshots, "web")
    site.vms.edit("web", runPolicy="Always")
    vm = booted(lab, hypervisors, "web")
    assert "a is not cordoned" in site.outcome("drain", "a").stdout

    lab.set("a", cordoned=True)
    assert "stopped waiting" in site.command("drain", "a", "--timeout=1s", check=False)
    copies_memory(a, vm)
    worker.kill()
    worker = site.start("run", "--orphan-grace=1s")
    worker.says("holding 32")
    assert "stopped waiting" in site.command("drain", "a", "--timeout=1s", check=False)
    assert len(lab.migrations.all()) == 2, "the second drain must wait for the first one's request"
    a.domains(vm)[0].migrateSetMaxSpeed(10_000)
    site.command("drain", "a")
    assert site.command("drain", "a").endswith("is on a\n")
    assert is_only_on(hypervisors, booted(lab, hypervisors, "web"), "b")

    site.vms.edit("web", restartedAt="now")
    booted(lab, hypervisors, "web", times=2)
    lab.succeeds(lab.restores, "web", snapshotName=unused)
    booted(lab, hypervisors, "web", times=3)
    said = [x for x in site.command("logs", "vm/web").splitlines() if x.startswith("disk says")]
    assert said == ["disk says base...", "disk says written", "disk says base..."]
    site.replays_clean()


@pytest.mark.thorough
def test_a_migration_that_is_cancelled_or_cannot_begin_leaves_the_guest_running(lab, hypervisors):
    site, b = lab.site, hypervisors["b"]
    lab.set(
        "b", **b.small_entry(migration_bandwidth=TRICKLE), capacity={"cpu": 1, "memory": "64Mi"}
    )
    site.start("run")
    site.vms.create("web", **GUEST)
    vm = booted(lab, hypervisors, "web")
    done = site.outcome("migrate", "vm/web")
    assert done.returncode == 1 and "not moved: no host can take it: b has no room" in done.stdout

    lab.set("b", capacity={"cpu": 1, "memory": "1Gi"}, labels={"name": "b"})
    request = copying(lab, hypervisors["a"], vm)
    site.vms.create("late", **GUEST, hostSelector={"name": "b"})
    assert "b has no room" in site.vms.reaches("late", phase="Creating")["status"]["reason"]
    site.vms.delete("late")
    lab.migrations.delete(request)
    assert is_only_on(hypervisors, booted(lab, hypervisors, "web"), "a")

    copying(lab, hypervisors["a"], vm)
    site.vms.delete("web")
    site.vms.gone("web")
    assert not any(each.domains(vm) or each.files(vm) for each in hypervisors.values())


def test_a_guest_does_not_cross_the_network_in_the_clear_by_default(lab, hypervisors):
    del lab.configuration["hosts"]["b"]["options"]["migration_plain_text"]
    lab.save()
    lab.site.start("run")
    vm = lab.site.vms.create("web", **GUEST)
    assert "set the target's option migration_tls" in lab.fails(lab.migrations, "web")
    assert is_only_on(hypervisors, lab.settled("web"), "a") and not hypervisors["b"].files(vm)


@pytest.mark.thorough
def test_a_guest_outlives_the_target_of_its_migration(site, own):
    hosts = {name: own(lambda name=name: Hypervisor(name), "discard") for name in "ab"}
    connect(*hosts.values())
    lab = Lab(site, {name: x.small_entry(migration_bandwidth=TRICKLE) for name, x in hosts.items()})
    site.start("run")
    site.vms.create("web", **GUEST)
    vm = booted(lab, hosts, "web")
    request = copying(lab, hosts["a"], vm)
    hosts["b"].kill()
    status = lab.outcome(lab.migrations, request)
    assert status["phase"] == "Failed" and status["reason"].startswith("it stays on a: ")
    site.vms.reaches("web", phase="Active", host="a", leftoversOn=["b"])
    assert hosts["a"].domains(vm)[0].state()[0] == 1
    assert hosts["a"].serial_log(vm).count("\nready") == 1


def test_apparmor_would_let_qemu_open_each_of_a_guests_files(lab, hypervisors):
    site, host = lab.site, hypervisors["a"]
    site.start("run")
    site.vms.create("web", **GUEST)
    [domain] = host.domains(vm := lab.settled("web"))
    helper = ["/usr/lib/libvirt/virt-aa-helper", "-r", "-d", f"-ulibvirt-{domain.UUIDString()}"]
    rules = subprocess.run(
        host.inside(*helper), input=domain.XMLDesc(), capture_output=True, text=True, check=True
    ).stderr
    for file in [*host.pool.glob(f"{domain.name()}.*"), host.pool / "base.img"]:
        assert file.suffix == ".xml" or f'"/{file.relative_to(host.folder)}" r' in rules
    # The log daemon writes the serial log, in a folder of logs. QEMU only gets a pipe to it.
    assert [each.parent for each in host.files(vm) if each.suffix == ".log"] == [host.logs]
    assert "logfile=/dev/fdset/" in (host.logs.parent / f"qemu/{domain.name()}.log").read_text()
