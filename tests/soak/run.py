"""One soak: start everything, upgrade it, inject faults under load, let it settle, and judge."""

import random
import re
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field

from tests.soak import verdict
from tests.soak.faults import catalogue
from tests.soak.fleet import Fleet
from tests.soak.load import Load
from tests.soak.marks import Marks
from tests.support.waiting import until

AT_ONCE = 4
LENGTHS = {0.1: 3, 0.5: 3, 2: 2, 7: 1, 10: 1}
"""Seconds, and how often. Short ones race with a takeover, and long ones outlast a lease."""
OURS_TO_A_SERVER = 3
"""A server takes longer to recover. If it failed as often as we do, little work would be done."""
SETTLE_WITHIN = 120


@dataclass
class Report:
    seed: int
    faults: Counter = field(default_factory=Counter)
    load: Counter = field(default_factory=Counter)
    calls: int = 0
    seconds: float = 0
    settled_after: float = 0
    replayed: str = "nothing"
    broken: list[str] = field(default_factory=list)

    def __str__(self):
        def listed(counts):
            return ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))

        return "\n".join(
            [
                f"seed {self.seed}: {self.faults.total()} faults in {self.seconds:.0f} s",
                f"faults: {listed(self.faults)}",
                f"load: {listed(self.load)}; {self.calls} calls of the driver and the ledger",
                f"settled {self.settled_after:.0f} s after the last fault",
                f"replayed: {self.replayed}",
                f"{len(self.broken)} breaches of a promise",
                *self.broken[:20],
            ]
        )


def soak(folder, seed, faults, minutes=20, without=None, only="", first_program=None):
    report, marks = Report(seed), Marks(folder / "calls.jsonl")
    with ExitStack() as cleanup:
        fleet = Fleet(folder, cleanup, first_program, without)
        for member in fleet.ours:
            member.process.ready()
        started = time.monotonic()
        (load := Load(fleet.site, seed, marks)).start()
        if first_program:
            _upgrade(fleet, report)
        choices = [each for each in catalogue(fleet, marks) if re.search(only, each[0])]
        choices.sort(key=lambda each: each[0])
        _inject(fleet, choices, report, marks, faults, started + 60 * minutes)
        load.finish()
        report.seconds, report.load = time.monotonic() - started, load.done

        if not any(verdict.history(fleet, marks)):  # Otherwise the verdict is in.
            report.broken += _settle(fleet, load, report, marks) or [
                *verdict.rest(fleet, load, marks),
                *verdict.records(fleet, load, report),
            ]
        report.broken += verdict.history(fleet, marks)
        report.calls = sum(call["edge"] == "begin" for call in marks.calls())
        for process in fleet.site.processes:
            if "Traceback" in process.output:
                report.broken.append(f"{process.name} logged a traceback")
    return report


def _upgrade(fleet, report):
    """Every process stops, and then today's start. The load goes on meanwhile."""
    until(fleet.site.servers)
    for member in fleet.ours:
        member.process.stop()
    for member in fleet.ours:
        member.process.upgrade()
        member.process.launch()
        report.faults[f"upgrade {member.role}"] += 1
    for member in fleet.ours:
        member.process.ready()


def _inject(fleet, choices, report, marks, count, deadline):
    chance, active = random.Random(report.seed), []
    with (fleet.site.folder / "faults.log").open("w", buffering=1) as diary:

        def note(*words):
            print(
                f"{time.strftime('%T')}.{int(time.time() % 1 * 10)}",
                marks.now(),
                *words,
                file=diary,
            )

        while (more := report.faults.total() < count and time.monotonic() < deadline) or active:
            busy = [member for _, _, member, _ in active]
            free = [each for each in choices if each[1] not in busy]
            if more and free and len(active) < AT_ONCE:
                weights = [OURS_TO_A_SERVER if each[1] in fleet.ours else 1 for each in free]
                [(name, member, fault)] = chance.choices(free, weights)
                [length] = chance.choices(list(LENGTHS), list(LENGTHS.values()))
                note(name, member.process.log, member.process.pid, length)
                (mend := ExitStack()).enter_context(fault())
                active.append((time.monotonic() + length, name, member, mend))
                report.faults[name] += 1
            else:
                active.sort(key=lambda each: each[0])
                end, name, member, mend = active.pop(0)
                time.sleep(max(0, end - time.monotonic()))
                mend.close()
                note("mended:", name, member.process.log)
            time.sleep(chance.uniform(0, 0.2))
            _revive(fleet, report, spared=[member for _, _, member, _ in active])


def _revive(fleet, report, spared=()):
    """The API server exits if etcd is away as it starts. Ours have no such excuse."""
    for member in fleet.members:
        if member not in spared and (code := member.process.exit_code) is not None:
            if member in fleet.ours:
                report.broken.append(f"{member.process.name} ended by itself, with {code}")
            member.process.launch()


def _settle(fleet, load, report, marks):
    started = time.monotonic()
    while True:
        _revive(fleet, report)
        open_matters = verdict.unsettled(fleet, load, marks)
        report.settled_after = time.monotonic() - started
        if not open_matters or report.settled_after > SETTLE_WITHIN:
            return open_matters
        time.sleep(0.5)
