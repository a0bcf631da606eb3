"""Snapshots, restores and migrations, on fake hosts."""

import os
from unittest.mock import AsyncMock

import pytest

from tests.support.vm_manifests import manifest, vm
from wakeline import ReconcileError, testing
from wakeline.controllers.vm import (
    VirtualMachine,
    VirtualMachineMigration,
    VirtualMachineRestore,
    VirtualMachineSnapshot,
    on_fake_hosts,
)
from wakeline.drivers.abilities import Progress
from wakeline_drivers.fake.driver import FakeDriver

RUNS = int(os.environ.get("EXPLORE_RUNS", 150))
TWO_HOSTS = on_fake_hosts("a", "b")


def snapshot(name="before", vm="web"):
    return manifest(VirtualMachineSnapshot, name, vmName=vm)


def restore(name="undo", snapshot="before"):
    return manifest(VirtualMachineRestore, name, vmName="web", snapshotName=snapshot)


def migration(name="move", **spec):
    return manifest(VirtualMachineMigration, name, vmName="web", **spec)


def status_of(ending, request):
    kinds = (VirtualMachineSnapshot, VirtualMachineRestore, VirtualMachineMigration)
    [kind] = [each for each in kinds if each.__name__ == request["kind"]]
    return ending.get(kind, request["metadata"]["name"]).status


def one_server_runs_where_the_status_says(ending):
    [server], status = ending.inventory, ending.get(VirtualMachine, "web").status
    assert "a running server" in server and server.endswith(f"on {status.host}")
    assert (status.phase, status.migration, status.leftovers_on) == ("Active", None, None)


@pytest.mark.parametrize(
    "scenario",
    [
        [vm(), snapshot(), migration(), restore()],
        [vm(), snapshot(), restore(), migration(), testing.deleted(snapshot()), migration("back")],
    ],
    ids=["only creations", "there and back"],
)
@pytest.mark.thorough
def test_no_fault_leads_a_restore_or_a_migration_astray(scenario):
    invariants = [one_server_runs_where_the_status_says]
    testing.explore(scenario, TWO_HOSTS, invariants=invariants, max_runs=RUNS, derive=False)


def test_a_snapshot_moves_with_its_vm_and_is_restored_there():
    requests = [snapshot(), migration(), restore()]
    ending = testing.simulate([vm(runPolicy="Once"), *requests], TWO_HOSTS)
    assert [status_of(ending, each).phase for each in requests] == ["Succeeded"] * 3
    one_server_runs_where_the_status_says(ending)
    assert ending.inventory[0].endswith("with 1 snapshot, restored on b")


def test_a_vm_that_is_meant_to_be_stopped_stays_so_after_a_restore():
    ending = testing.simulate([vm(), snapshot(), vm(runPolicy="Stopped"), restore()], TWO_HOSTS)
    assert status_of(ending, restore()).phase == "Succeeded"
    assert "a stopped server" in ending.inventory[0]


def test_a_deletion_waits_for_the_snapshots_and_takes_the_other_requests_along():
    scenario = [vm(), snapshot(), migration(), testing.deleted(vm())]
    assert "with 1 snapshot" in testing.simulate(scenario, TWO_HOSTS).inventory[0]
    ending = testing.simulate([*scenario, testing.deleted(snapshot())], TWO_HOSTS)
    assert not (ending.inventory or ending.objects)


@pytest.mark.parametrize(
    ("edits", "replacements"),
    [
        ([{}, {"image": "b"}, {"image": "b", "allowReplace": True}], 1),
        ([{}, {"image": "b", "allowReplace": True}, {"image": "c", "allowReplace": True}], 1),
        ([{"allowReplace": True}, {"image": "b", "allowReplace": True}], 0),
        ([{}, {"allowReplace": True}, {"image": "b", "allowReplace": True}], 0),
        ([{}, {"image": "b", "allowReplace": "0123456789ab"}], 0),
        ([{}, {"image": "b", "allowReplace": ""}], 0),
        ([{"allowReplace": True}, {"image": "b"}, {"image": "b", "allowReplace": True}], 1),
    ],
)
def test_consent_covers_one_change(edits, replacements):
    ending = testing.simulate([vm(**each) for each in edits], TWO_HOSTS)
    assert ending.get(VirtualMachine, "web").status.phase == "Active"
    assert str(ending).count("Hosts.remove") == replacements


def test_a_request_may_come_just_before_its_vm():
    ending = testing.simulate([snapshot(), vm()], TWO_HOSTS)
    assert status_of(ending, snapshot()).phase == "Succeeded"


@pytest.mark.parametrize(
    ("scenario", "reason"),
    [
        ([vm(), migration(targetHost="c")], "the hosts file has no host c"),
        ([vm(), migration(drainHost="a")], "a is not cordoned"),
        ([vm(), vm(hostSelector={"gpu": "yes"}), migration()], "b does not match spec.hostSel"),
        ([vm(), restore()], "the snapshot before does not exist"),
        ([vm(), snapshot(vm="db"), restore()], "is of another VM, db"),
        ([vm(), snapshot(vm="db")], "this namespace has no VirtualMachine db"),
        ([vm(), *(snapshot(f"s{n}") for n in range(11))], "allows a VM 10 snapshots"),
    ],
)
def test_a_request_that_cannot_be_met_says_why_and_leaves_the_vm_alone(scenario, reason):
    ending = testing.simulate(scenario, TWO_HOSTS)
    status = status_of(ending, scenario[-1])
    assert status.phase == "Failed" and reason in status.reason
    assert ending.get(VirtualMachine, "web").status.phase in ("Active", "Stopped")
    assert ending.inventory[0].endswith("on a") and len(ending.inventory) == 1


def test_a_snapshot_says_when_its_server_has_been_replaced():
    scenario = [vm(), snapshot(), vm(image="other", allowReplace=True)]
    assert (
        "no longer on the VM's host"
        in status_of(testing.simulate(scenario, TWO_HOSTS), snapshot()).reason
    )


@pytest.mark.parametrize(("disk", "is_refused"), [("3Gi", False), ("1Gi", True)])
def test_a_disk_grows_in_place_and_does_not_shrink(disk, is_refused):
    ending = testing.simulate([vm(disk="2Gi"), snapshot(), vm(disk=disk)], TWO_HOSTS)
    conditions = [each.type for each in ending.get(VirtualMachine, "web").status.conditions]
    assert ("ChangeRefused" in conditions) == is_refused
    assert "with 1 snapshot" in ending.inventory[0]


def test_a_migration_that_stands_still_is_cancelled(monkeypatch):
    monkeypatch.setattr(FakeDriver, "migrate", AsyncMock(return_value=Progress(1, 2)))
    ending = testing.simulate([vm(), migration()], TWO_HOSTS, until="6m")
    assert (
        status_of(ending, migration()).reason == "it stays on a: nothing was copied for 5 minutes"
    )
    one_server_runs_where_the_status_says(ending)


def test_a_snapshot_that_waits_for_a_start_does_not_block_the_restore_that_cures_it(monkeypatch):
    start = FakeDriver.start

    async def start_unless_corrupt(driver, server):
        if server.started and not server.restored_by:
            raise ReconcileError("the disk is corrupt")
        return await start(driver, server)

    monkeypatch.setattr(FakeDriver, "start", start_unless_corrupt)
    scenario = [vm(), snapshot(), vm(restartedAt="now"), snapshot("second"), restore()]
    ending = testing.simulate(scenario, TWO_HOSTS)
    assert status_of(ending, snapshot("second")).reason == "its VM has failed: the disk is corrupt"
    assert status_of(ending, restore()).phase == "Succeeded"
    one_server_runs_where_the_status_says(ending)
