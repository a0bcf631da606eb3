"""The worker is killed after each step of an operation in turn, once for each run of it."""

import secrets
import sys
from pathlib import Path

import pytest

from tests.support.lab import SLOW
from tests.support.waiting import until

READ = "sync; sudo sysctl -q vm.drop_caches=3; cat note"


class Killer:
    def __init__(self, lab):
        self._lab, self._steps, self.steps = lab, lab.site.folder / "steps", []
        lab.site.start("watch")
        lab.site.program = [sys.executable, str(Path(__file__).with_name("mortal.py"))]
        self._revive()

    def lets_it_pass(self, objects, **spec):
        """Ask for one operation, and see it through. Returns whether no step was left to kill."""
        lab = self._lab
        self._steps.write_text("".join(f"{each}\n" for each in self.steps))
        self.request = lab.ask(objects, "web", **spec)

        def is_dead():
            return self._worker.exit_code is not None

        def is_over():
            return lab.ended(objects, self.request) and lab.if_settled("web")

        until(lambda: is_dead() or is_over(), within=SLOW)
        noted = self._steps.rename(self._steps.with_suffix(".last")).read_text().splitlines()
        was_killed, self.steps = noted != self.steps, noted
        if was_killed:
            print("killed after", noted[-1])
            until(is_dead)
            self._revive()
        assert lab.outcome(objects, self.request)["phase"] == "Succeeded"
        lab.only_guest("web")
        return not was_killed

    def has_killed_after(self, *words):
        return all(any(word in step for step in self.steps) for word in words)

    def _revive(self):
        self._worker = self._lab.site.start("reconcile", STEPS=self._steps)


@pytest.fixture
def killer(lab):
    killer = Killer(lab)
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
        assert lab.ssh("web", READ) == word
        # The disk, the snapshot, the NoCloud disk, the saved definition and the log.
        assert len(lab.hosts["a"].files(lab.settled("web"))) == 5
    assert killer.has_killed_after("Stopping", "shutdown", "createXML", "delete", "create in")
