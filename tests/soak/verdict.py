"""Gathering what the checker needs, once the faults have ended."""

import json
import subprocess
import time
from contextlib import suppress

import requests

from tests.soak import checker
from tests.soak.fleet import CONTROLLERS
from tests.support.site import WAKELINE

REST = 5
SWEEPS_WITHIN = 35


def history(fleet, marks):
    calls = marks.calls()
    yield from checker.one_at_a_time(calls, marks.resumptions)
    yield from checker.servers_go_before_their_vms(calls, marks.seen_gone, marks.restores)
    yield from checker.none_stopped_or_made_twice(calls, marks.delete_asked, marks.restores)
    yield from checker.no_disk_goes_unasked(calls, marks.delete_asked, fleet.site.servers())


def unsettled(fleet, load, marks):
    site, matters = fleet.site, ["the API server does not answer"]
    with suppress(AssertionError, TypeError, requests.RequestException):
        vms, servers = site.vms.all(), site.servers()
        batches, parts = load.batches.all(), load.parts.all()
        matters = [
            *checker.nothing_is_lost(vms, servers, marks.delete_asked),
            *checker.no_batch_is_lost(batches, parts, site.rows()),
            *checker.one_vm_one_server(vms, servers),
        ]
    for process in (member.process for member in fleet.ours):
        if (readiness := process.probe("/readyz"))[0] != 200:
            matters.append(f"{process.name} is not ready: {readiness[1]}")
    return matters


def rest(fleet, load, marks):
    time.sleep(SWEEPS_WITHIN * bool(marks.restores))  # It tells each VM of its kept namesakes.

    def snapshot():
        time.sleep(REST)
        return {
            "a VM": load.vms.all(),
            "a Batch": load.batches.all(),
            "a child": load.parts.all(),
            "a server": [call for call in marks.calls() if call["call"] not in ("find", "servers")],
        }

    return checker.quiet_at_rest(snapshot(), snapshot())


def records(fleet, load, report):
    """Promises 6 and 7. It stops our processes, so that the journal is whole."""
    site, export = fleet.site, fleet.site.folder / "export.jsonl"
    for member in fleet.ours:
        member.process.stop()
    site.command("log", "export", export)
    # Not forked, since a large replay has child processes of its own.
    command = [*WAKELINE, "replay", export, *CONTROLLERS]
    replayed = subprocess.run(command, capture_output=True, text=True)
    report.replayed = replayed.stdout.strip().rpartition("\n")[2]
    (site.folder / "replay.log").write_text(replayed.stdout + replayed.stderr)
    yield from checker.replays_exactly(replayed.returncode, report.replayed)

    disks = [fleet.postgres.data, *(each.process.data for each in fleet.nats)]
    files = [export, *(each.log for each in site.processes)]
    files += [file for disk in disks for file in disk.rglob("*") if file.is_file()]
    shown = [site.notices(), [each.get("status") for each in load.batches.all()]]
    planted = [load.pin, load.password]
    yield from checker.no_secret_in("an Event or a status", json.dumps(shown).encode(), planted)
    for file in files:
        with suppress(FileNotFoundError):
            yield from checker.no_secret_in(file, file.read_bytes(), planted)
