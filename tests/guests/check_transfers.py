"""The worker is killed after each step of a backup, its restore and a stopped guest's move."""

import pytest

from tests.guests.killer import Killer
from tests.support import writers
from tests.support.lab import Lab
from tests.support.waiting import until


@pytest.fixture
def lab(site, hypervisors, tmp_path, cleanup):
    (folder := tmp_path / "backups").mkdir()
    cleanup.callback(writers.power_off, site, hypervisors)
    entries = {name: each.small_entry(stop_grace=2) for name, each in hypervisors.items()}
    return Lab(site, entries, backups={"folder": str(folder)})


@pytest.fixture
def count_volumes(hypervisors):
    """On each host, those that this test has added."""

    def held():
        return [set(host.pool.glob("wl-*.qcow2")) for host in hypervisors.values()]

    before = held()
    return lambda: [len(now - then) for now, then in zip(held(), before, strict=True)]


def test_each_backup_is_whole(lab, hypervisors, count_volumes, tmp_path):
    killer, made, has_passed = Killer(lab, lab.if_settled), {}, False
    writers.create(lab)
    while not has_passed:
        synced, has_passed = writers.synced(lab, hypervisors), killer.lets_it_pass(lab.backups)
        made[killer.request] = synced
        assert count_volumes() == [2, 0]
        assert not [*tmp_path.glob("backups/*/web/work/*"), *tmp_path.glob("backups/**/*.part")]
    assert killer.has_killed_after("backupBegin", "add_piece", "note_progress", "commit", "delete")
    assert writers.log(lab, hypervisors).count("\nready") == 1
    assert lab.site.command("backups", "list").count("verified") == len(made)
    for name, synced in made.items():
        lab.succeeds(lab.restores, "web", backupName=name)
        assert min(writers.found_at_boot(lab, hypervisors)) >= synced


def test_a_restore_ends_with_the_backups_disks_and_no_others(lab, hypervisors, count_volumes):
    killer, has_passed = Killer(lab, lab.if_settled), False
    writers.create(lab)
    before, backup = writers.synced(lab, hypervisors), lab.succeeds(lab.backups, "web")
    after = writers.synced(lab, hypervisors)
    while not has_passed:
        has_passed = killer.lets_it_pass(lab.restores, backupName=backup)
        assert all(before <= each <= after for each in writers.found_at_boot(lab, hypervisors))
        assert count_volumes() == [4, 0]  # Each disk, and what it is laid over.
    assert killer.has_killed_after("upload", "send", "resize", "Stopping", "swap", "delete")


def test_a_stopped_guest_ends_on_one_host_with_all_its_records(lab, hypervisors, count_volumes):
    def is_settled(name):
        status = lab.site.vms.status(name)
        return status["phase"] == "Stopped" and not {"migration", "leftoversOn"} & set(status)

    killer, has_passed, expected = Killer(lab, is_settled), False, [4, 0]
    vm = writers.create(lab)
    synced = writers.synced(lab, hypervisors)
    lab.site.vms.edit("web", runPolicy="Stopped")
    while not has_passed:
        until(lambda: is_settled("web"))
        has_passed, expected = killer.lets_it_pass(lab.migrations), expected[::-1]
        until(lambda: is_settled("web"))
        assert count_volumes() == expected
        assert [x.isActive() for host in hypervisors.values() for x in host.domains(vm)] == [0]
    assert killer.has_killed_after("createXMLFrom", "upload", "swap", "note_the_move", "undefine")
    lab.site.vms.edit("web", runPolicy="Always")
    assert min(writers.found_at_boot(lab, hypervisors)) >= synced
