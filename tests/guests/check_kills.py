"""The worker is killed after each step of an operation in turn, once for each run of it."""

import secrets

import pytest

from tests.guests.killer import Killer
from tests.support.waiting import until

READ = "sync; sudo sysctl -q vm.drop_caches=3; cat note"


@pytest.fixture
def killer(lab):
    killer = Killer(lab, lab.if_settled)
    lab.apply("web")
    lab.settled("web")
    return killer


def write_note(lab):
    lab.ssh("web", f"echo {(word := secrets.token_hex())} > note")
    return word


def test_a_migration_ends_with_one_guest_that_never_restarted(lab, killer):
    boot, has_passed = lab.boot_id("web"), False
    while not has_passed:
        word, source = write_note(lab), lab.only_guest("web")
        has_passed = killer.lets_it_pass(lab.migrations)
        assert lab.only_guest("web") != source
        assert (lab.boot_id("web"), lab.ssh("web", READ)) == (boot, word)
    assert killer.has_killed_after("Preparing", "Moving", "during", "Moved", "undefineFlags")


def test_a_snapshot_is_whole_and_leaves_the_guest_thawed(lab, killer):
    has_passed = False
    while not has_passed:
        word, has_passed = write_note(lab), killer.lets_it_pass(lab.snapshots)
        lab.only_guest("web")
        assert lab.note_in_newest_snapshot("web") == word
        lab.snapshots.delete(killer.request)
    write_note(lab)
    assert killer.has_killed_after("fsFreeze", "backupBegin", "fsThaw")
    # The disk, the NoCloud disk, the saved definition and the log.
    until(lambda: len(lab.hosts["a"].files(lab.settled("web"))) == 4)


def test_a_restore_ends_with_one_guest_that_has_the_snapshots_data(lab, killer):
    word, has_passed = write_note(lab), False
    snapshot = lab.succeeds(lab.snapshots, "web")
    while not has_passed:
        write_note(lab)
        has_passed = killer.lets_it_pass(lab.restores, snapshotName=snapshot)
        lab.only_guest("web")
        assert lab.ssh("web", READ) == word
        # The disk, the snapshot, the NoCloud disk, the saved definition and the log.
        assert len(lab.hosts["a"].files(lab.settled("web"))) == 5
    assert killer.has_killed_after("Stopping", "shutdown", "createXML", "delete", "create in")
