"""Backups, data disks and stopped moves, on fake hosts."""

import asyncio
import os
from datetime import timedelta
from unittest.mock import Mock

import pytest

from tests.support.vm_manifests import manifest, vm
from wakeline import PermanentError, testing
from wakeline.controllers.vm import (
    Hosts,
    VirtualMachine,
    VirtualMachineBackup,
    VirtualMachineDisk,
    VirtualMachineMigration,
    VirtualMachineRestore,
    cleaning,
    on_fake_hosts,
)
from wakeline.controllers.vm.backups import buckets
from wakeline.controllers.vm.backups.archive import Archive
from wakeline.controllers.vm.backups.sending import Sending
from wakeline.drivers.abilities import QUEUED, Copy
from wakeline.drivers.protocol import HostUnreachable
from wakeline_drivers.fake.driver import FakeDriver
from wakeline_drivers.fake.storage import Memory

RUNS = int(os.environ.get("EXPLORE_RUNS", 150))
TWO_HOSTS = on_fake_hosts("a", "b")
DATA = [{"name": "data", "diskName": "files"}]
OTHER = [{"name": "data", "diskName": "other"}]


def disk(name="files", size="1Gi"):
    return manifest(VirtualMachineDisk, name, size=size)


def backup(name="first"):
    return manifest(VirtualMachineBackup, name, vmName="web")


def restore(vm="web", backup="first"):
    return manifest(VirtualMachineRestore, "undo", vmName=vm, backupName=backup)


def migration():
    return manifest(VirtualMachineMigration, "move", vmName="web")


def status(ending, name="web"):
    return ending.get(VirtualMachine, name).status


def conditions(ending, name="web"):
    return {each.type: each.message for each in status(ending, name).conditions}


def held(ending, words):
    return [each for each in ending.inventory if words in each]


def nothing_is_left_over(ending):
    assert not held(ending, "unfinished")
    assert len(held(ending, "server of default/web")) <= 1


@pytest.mark.parametrize(
    "scenario",
    [
        [disk(), vm(disks=DATA), backup(), restore()],
        [vm(), backup(), vm("clone", fromBackup="first")],
        [disk(), vm(disks=DATA), vm(disks=DATA, runPolicy="Stopped"), migration()],
    ],
    ids=["a backup and its restore", "a clone", "a stopped move"],
)
@pytest.mark.thorough
def test_no_fault_loses_a_disk_or_leaves_a_copy(scenario):
    testing.explore(
        scenario, TWO_HOSTS, invariants=[nothing_is_left_over], max_runs=RUNS, derive=False
    )


def test_a_backup_outlives_its_vm_and_its_object_and_gives_a_new_vm_its_disks():
    scenario = [disk(), vm(disks=DATA), backup()]
    id = testing.simulate(scenario, TWO_HOSTS).get(VirtualMachineBackup, "first").status.id
    scenario += map(testing.deleted, (vm(), disk(), backup()))
    assert testing.simulate(scenario, TWO_HOSTS, until="5m").inventory == [
        "a backup of default/web"
    ]
    new = [disk("other"), vm("new", fromBackup=f"default/{id}", disks=OTHER)]
    ending = testing.simulate(scenario + new, TWO_HOSTS)
    assert status(ending, "new").phase == "Active"
    assert held(ending, "restored from the root disk of default/web")
    assert held(ending, "bytes: the data disk of default/web")


def test_a_new_vm_does_not_overwrite_a_disk_that_has_data():
    others = [{"name": "data", "diskName": "other"}]
    scenario = [disk(), vm(disks=DATA), backup(), disk("other"), vm("db", disks=others)]
    scenario += [testing.deleted(vm("db")), vm("new", fromBackup="first", disks=others)]
    ending = testing.simulate(scenario, TWO_HOSTS)
    assert status(ending, "new").phase == "Active" and held(ending, "the data disk of default/db")


def test_a_namespace_cannot_restore_anothers_backup():
    scenario = [vm(), backup()]
    id = testing.simulate(scenario, TWO_HOSTS).get(VirtualMachineBackup, "first").status.id
    ending = testing.simulate(
        [*scenario, vm(namespace="bank", fromBackup=id)], TWO_HOSTS, until="2m"
    )
    found = ending.get(VirtualMachine, "web", namespace="bank").status
    assert found.reason == f"the store has no backup {id} in the namespace bank"
    assert not held(ending, "bank")


@pytest.mark.parametrize(
    ("scenario", "reason"),
    [
        ([vm(), restore()], "has no VirtualMachineBackup first"),
        ([vm(disk="2Gi"), backup(), vm("db", disk="1Gi"), restore("db")], "set spec.disk to at"),
        (
            [disk(), vm(disks=DATA), backup(), vm("db"), restore("db")],
            "VirtualMachineDisk of 1Gi, and",
        ),
        (
            [
                disk(),
                vm(disks=DATA),
                backup(),
                disk("other", "1Mi"),
                vm("db", disks=OTHER),
                restore("db"),
            ],
            "set the size of the VirtualMachineDisk other to at least 1Gi",
        ),
        ([vm(), restore(backup="bank/web/20270102-020000-3f9c1b")], "restore a backup of bank"),
    ],
)
def test_a_restore_that_cannot_be_met_says_why_and_leaves_the_vm_running(scenario, reason):
    ending = testing.simulate(scenario, TWO_HOSTS)
    assert reason in ending.get(VirtualMachineRestore, "undo").status.reason
    assert "Hosts.stop" not in str(ending) and not held(ending, "restored")


@pytest.mark.parametrize(
    ("edits", "phase"),
    [
        (
            [backup(), vm(disks=OTHER, restartedAt="now"), vm(disks=DATA, restartedAt="now")],
            "Failed",
        ),
        ([vm(disks=OTHER), backup(), vm(disks=OTHER, restartedAt="now")], "Failed"),
        ([backup(), vm(disks=OTHER)], "Succeeded"),
    ],
    ids=["at the restore", "at the backup", "its own is still attached"],
)
def test_a_restore_goes_by_the_disks_that_are_attached_and_not_by_the_spec(edits, phase):
    scenario = [disk(), disk("other"), vm(disks=DATA), *edits, restore()]
    found = testing.simulate(scenario, TWO_HOSTS).get(VirtualMachineRestore, "undo").status
    assert found.phase == phase
    assert phase == "Succeeded" or "was files then, and other would be overwritten" in found.reason


@pytest.mark.parametrize("call", ["take_copy", "send_backup"])
def test_a_vm_follows_its_run_policy_beside_a_backup_but_never_starts_without_a_disk(
    call, monkeypatch
):
    async def take_copy(*_):
        return Copy(QUEUED)

    async def never_ends(*_):
        await asyncio.Event().wait()

    if call == "take_copy":
        monkeypatch.setattr(FakeDriver, "take_copy", take_copy)
    else:
        monkeypatch.setattr(Sending, "run", never_ends)

    def after(*edits):
        steps = [disk(), vm(runPolicy="Stopped"), backup(), *edits]
        ending = testing.simulate(steps, TWO_HOSTS, until="20m")
        assert ending.get(VirtualMachineBackup, "first").status.phase == "Running"
        return status(ending)

    assert after(vm()).phase == "Active"
    assert "once its backup or restore has ended" in after(vm(disks=DATA)).reason


def test_a_vm_whose_edit_can_never_be_met_is_still_backed_up(monkeypatch):
    monkeypatch.setattr(FakeDriver, "stop", Mock(side_effect=PermanentError("it cannot stop")))
    policy = {"schedule": "*/5 * * * *"}
    edit = vm(backups=policy, restartedAt="now")
    ending = testing.simulate([vm(backups=policy), edit], TWO_HOSTS, until="26m")
    assert status(ending).phase == "Failed" and len(held(ending, "a backup of")) >= 5


@pytest.mark.parametrize("is_new", [True, False])
def test_a_disk_is_not_made_empty_while_a_host_that_may_have_it_is_down(is_new, monkeypatch):
    async def find_disk(driver, id):
        if driver.pool_size == 1:
            raise HostUnreachable("it is down")

    def hosts():
        return Hosts({"a": FakeDriver(Memory()), "b": FakeDriver(Memory(), pool_size=1)})

    monkeypatch.setattr(FakeDriver, "find_disk", find_disk)
    files = disk()
    files["metadata"]["annotations"] = {"cloudnative.tw/new": str(is_new).lower()}
    ending = testing.simulate(
        [files, vm(disks=DATA)], TWO_HOSTS.using(fakes={Hosts: hosts}), until="2m"
    )
    assert bool(held(ending, "data disk")) == is_new
    assert is_new or "its disk files may be on b" in status(ending).reason


def test_a_schedule_keeps_so_many_and_leaves_those_that_were_asked_for():
    policy = {"schedule": "*/5 * * * *", "keep": 2}
    ending = testing.simulate([vm(), backup(), vm(backups=policy)], TWO_HOSTS, until="26m")
    assert len(held(ending, "a backup of")) == 3 and str(ending).count("Hosts.remove_backup") >= 3
    assert ending.get(VirtualMachineBackup, "first").status.phase == "Succeeded"
    assert list(conditions(ending)) == ["Ready"]
    nothing_is_left_over(ending)


def test_a_full_store_fails_the_backup_and_not_the_vm_which_is_then_overdue(monkeypatch):
    monkeypatch.setattr(buckets.Memory, "put", Mock(side_effect=buckets.full()))
    ending = testing.simulate([vm(backups={"schedule": "*/5 * * * *"})], TWO_HOSTS, until="19m")
    assert status(ending).phase == "Active"
    assert "the backup store is full" in conditions(ending)["BackupFailed"]
    assert "and it has none" in conditions(ending)["BackupOverdue"]
    nothing_is_left_over(ending)


def test_a_backup_that_the_store_has_lost_is_made_again_before_the_next_is_due(monkeypatch):
    scenario, clear_up, lost = [vm(backups={"schedule": "0 2 29 2 *"})], Archive.clear_up, []

    def and_lose_the_first(archive, stamp):
        clear_up(archive, stamp)
        if not lost:
            lost.append(f"web/{stamp}")
            archive.remove(stamp)

    monkeypatch.setattr(Archive, "clear_up", and_lose_the_first)
    ending = testing.simulate(scenario, TWO_HOSTS, until="65m")
    assert status(ending).backups.last_good not in (None, lost[0])
    assert len(held(ending, "a backup of")) == 1


def test_a_schedule_that_is_not_valid_says_so():
    ending = testing.simulate([vm(backups={"schedule": "nightly"})], TWO_HOSTS)
    assert "five fields" in conditions(ending)["BackupScheduleRefused"]


def test_a_data_disk_outlives_an_image_and_a_vm_and_draws_the_next_vm_to_its_host():
    scenario = [vm("other"), disk(), vm(disks=DATA), vm(disks=DATA, image="b", allowReplace=True)]
    scenario += [testing.deleted(vm("other")), testing.deleted(vm()), vm("db", disks=DATA)]
    ending = testing.simulate(scenario, TWO_HOSTS)
    assert held(ending, "data disk") == [
        "a data disk of 1073741824 bytes: the data disk of default/web on b"
    ]
    found = ending.get(VirtualMachineDisk, "files").status
    assert (found.phase, found.vm_name, found.host, status(ending, "db").host) == (
        ("Attached", "db", "b", "b")
    )


def test_a_disk_serves_one_vm_and_goes_only_once_that_has_let_go():
    scenario = [disk(), vm(disks=DATA), vm("db", disks=DATA), testing.deleted(disk())]
    ending = testing.simulate(scenario, TWO_HOSTS, until="5m")
    assert status(ending, "db").reason == "the VM web has the disk files"
    assert "until the VM web" in ending.get(VirtualMachineDisk, "files").status.reason
    scenario += [testing.deleted(vm("db")), vm()]
    assert "DevicesPending" in conditions(testing.simulate(scenario, TWO_HOSTS, until="9m"))
    ending = testing.simulate([*scenario, vm(restartedAt="now")], TWO_HOSTS, until="15m")
    assert not held(ending, "data disk") and list(conditions(ending)) == ["Ready"]


@pytest.mark.parametrize(
    ("size", "bytes", "reason"),
    [("2Gi", 2**31, None), ("1Mi", 2**30, "size back to 1Gi"), ("900Pi", 2**30, "stays at 1Gi")],
)
@pytest.mark.parametrize("is_attached", [True, False])
def test_a_data_disk_has_its_new_size_or_says_why_not(size, bytes, reason, is_attached):
    edit = [disk(size=size)]
    steps = edit if is_attached else [testing.deleted(vm()), *edit, vm(disks=DATA)]
    ending = testing.simulate([disk(), vm(disks=DATA), *steps], TWO_HOSTS, until="5m")
    assert held(ending, f"a data disk of {bytes} bytes") and status(ending).phase == "Active"
    said = ending.get(VirtualMachineDisk, "files").status.reason
    assert said == conditions(ending).get("DevicesPending")
    assert said.endswith(reason) if reason else said is None


@pytest.mark.parametrize("scenario", [[vm(disk="500Gi")], [disk(size="500Gi"), vm(disks=DATA)]])
@pytest.mark.parametrize("is_placing", [True, False])
def test_a_disk_that_the_pool_cannot_hold_is_not_made(scenario, is_placing):
    def hosts():
        return Hosts({"a": FakeDriver(Memory(), pool_size=40 * 10**6)})

    small = on_fake_hosts("a").using(fakes={Hosts: hosts}, settings={"placing": is_placing})
    ending = testing.simulate(scenario, small, until="1m")
    assert "a has room for 0.04Gi more of disks, not 500.00Gi" in status(ending).reason
    assert not ending.inventory


@pytest.mark.parametrize("has_run", [True, False])
def test_a_stopped_vm_moves_with_its_data_disk_and_stays_stopped(has_run):
    scenario = [disk(), *[vm(disks=DATA)] * has_run, vm(disks=DATA, runPolicy="Stopped")]
    ending = testing.simulate([*scenario, migration()], TWO_HOSTS)
    assert [each[-4:] for each in ending.inventory] == ["on b", "on b"]
    assert (status(ending).phase, ending.get(VirtualMachineDisk, "files").status.host) == (
        ("Stopped", "b")
    )
    assert str(ending).count("Hosts.start") == has_run


def test_a_network_that_no_host_allows_is_refused_and_another_waits_for_a_start():
    ending = testing.simulate([vm(network="secret")], TWO_HOSTS, until="1m")
    assert "a cannot do spec.network: secret" in status(ending).reason
    for network, why in [("other", "at the next start"), ("secret", "has no network secret")]:
        ending = testing.simulate([vm(), vm(network=network)], TWO_HOSTS, until="1m")
        assert why in conditions(ending)["DevicesPending"] and status(ending).phase == "Active"
    ending = testing.simulate([vm(), vm(network="other", restartedAt="now")], TWO_HOSTS)
    assert held(ending, "in the network other")


def test_ended_requests_go_but_for_those_that_must_not_run_again(monkeypatch):
    monkeypatch.setattr(cleaning, "_KEPT_FOR", timedelta(minutes=30))
    ending = testing.simulate([vm(), backup(), restore(), migration()], TWO_HOSTS, until="65m")
    assert ending.get(VirtualMachineRestore, "undo") and ending.get(VirtualMachineBackup, "first")
    assert ending.get(VirtualMachineMigration, "move") is None
