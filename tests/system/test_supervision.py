"""What Wakeline runs for itself is mended, or else named, with a failed liveness probe."""

import os
import secrets
import signal

import pytest

from tests.support.servers import CHORES
from tests.support.waiting import until
from tests.system.test_one_deployment import nats_of, nats_on_path  # noqa: F401

SMALL = ("--log-max-bytes=8Mi", "--journal-max-bytes=8Mi")


def alone(site, *words, **variables):
    given = {"WAKELINE_STORE": None, "XDG_STATE_HOME": site.folder / "state"} | variables
    return site.start("run", "--nats=embedded", f"--controller={CHORES}", *SMALL, *words, **given)


def works(site, name):
    site.chores.create(name)
    site.chores.reaches(name, done=0)


def is_dead_because(process, *words):
    until(lambda: (r := process.probe("/healthz"))[0] == 503 and all(w in r[1] for w in words))


def test_a_full_disk_is_named_and_work_goes_on_once_it_has_room(site, small_disk):
    disk = small_disk(site.folder / "state", 32)
    with disk.full():
        refused = alone(site)
        until(lambda: refused.exit_code == 1)
        assert "No space left on device; make room" in refused.output
    process = alone(site)
    works(site, "before")

    def nats_is_refused():
        """One write may slip into the room that SQLite frees now and then."""
        site.chores.edit("before", {"annotations": {"ballast": secrets.token_hex(10_000)}})
        return "no space left on device" in process.output

    with disk.full():
        site.chores.create("during")
        until(nats_is_refused)
        is_dead_because(process, "embedded NATS: cannot write to", "No space left")
    site.chores.reaches("during", done=0)
    until(lambda: process.probe("/healthz")[0] == 200)
    site.environment["XDG_STATE_HOME"] = str(site.folder / "state")
    assert "created, uid" in site.command("history", "chore/before", "--nats=embedded")


def test_a_nats_that_hangs_is_restarted(site):
    process = alone(site)
    works(site, "before")
    os.kill(nats_of(process), signal.SIGSTOP)
    works(site, "after")
    assert "embedded NATS: it has not worked for" in process.output


def test_damaged_files_are_rebuilt_at_the_start_and_later(site):
    def damage(files):
        for each in filter(os.path.isfile, files):
            with each.open("r+b") as file:
                file.write(b"\xaa" * each.stat().st_size)

    state = site.folder / "state/wakeline"
    process = alone(site)
    works(site, "first")
    process.stop()
    damage([*state.glob("store.db*"), *state.glob("embedded/*/data/**/*")])
    process = alone(site)
    works(site, "second")
    [kept] = state.glob("store.db.damaged-*Z")
    assert str(kept) in process.output and set(kept.read_bytes()) == {0xAA}

    kept.unlink()
    damage(state.glob("store.db*"))
    until(lambda: [*state.glob("store.db.damaged-*Z")])
    works(site, "third")


@pytest.mark.thorough
def test_a_file_that_was_never_a_store_is_left_alone(site):
    (notes := site.folder / "notes.txt").write_text("my notes\n" * 100)
    is_dead_because(alone(site, f"--store=sqlite:///{notes}"), "store:", "not a database")
    assert notes.read_text() == "my notes\n" * 100
