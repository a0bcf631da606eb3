"""One soak: start everything, inject faults under load, let it settle, and judge."""

import random
import re
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

import requests

from tests.soak import checker
from tests.soak.faults import catalogue
from tests.soak.fleet import Fleet
from tests.soak.load import Load
from tests.support.site import json_lines

AT_ONCE = 2
SETTLE_WITHIN = 180
REST = 5


@dataclass
class Report:
    seed: int
    faults: Counter = field(default_factory=Counter)
    load: Counter = field(default_factory=Counter)
    driver_calls: int = 0
    seconds: float = 0
    settled_after: float = 0
    broken: list[str] = field(default_factory=list)

    def __str__(self):
        def listed(counts):
            return ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))

        return "\n".join(
            [
                f"seed {self.seed}: {self.faults.total()} faults in {self.seconds:.0f} s",
                f"faults: {listed(self.faults)}",
                f"load: {listed(self.load)}; {self.driver_calls} driver calls",
                f"settled {self.settled_after:.0f} s after the last fault",
                f"{len(self.broken)} breaches of a promise",
                *self.broken[:20],
            ]
        )


def soak(folder, seed, faults, minutes=20, without=None, only=""):
    report, resumptions = Report(seed), []
    with ExitStack() as cleanup:
        fleet = Fleet(folder, cleanup, without)
        for member in fleet.ours:
            member.process.ready()
        site, started = fleet.site, time.monotonic()
        (load := Load(site, seed)).start()
        choices = [each for each in catalogue(fleet, resumptions) if re.search(only, each[0])]
        _inject(
            fleet, sorted(choices, key=lambda each: each[0]), report, faults, started + 60 * minutes
        )
        load.finish()
        report.seconds, report.load = time.monotonic() - started, load.done

        def judge_history():
            calls = sorted(json_lines(folder / "calls.jsonl"), key=lambda call: call["time"])
            report.driver_calls = sum(call["edge"] == "begin" for call in calls)
            yield from checker.one_at_a_time(calls, resumptions)
            yield from checker.servers_go_before_their_vms(calls, load.seen_gone)
            yield from checker.none_destroyed_or_made_twice(calls, load.delete_asked)

        if not any(judge_history()):  # Otherwise the verdict is in, and waiting adds nothing.
            report.broken += _settle(fleet, report) or _rest(site)
        report.broken += judge_history()
        for process in site.processes:
            if "Traceback" in process.output:
                report.broken.append(f"{process.name} logged a traceback")
    return report


def _inject(fleet, choices, report, count, deadline):
    chance, active = random.Random(report.seed), []
    with (fleet.site.folder / "faults.log").open("w", buffering=1) as diary:
        while (more := report.faults.total() < count and time.monotonic() < deadline) or active:
            if more and len(active) < AT_ONCE:
                busy = [member for _, member, _ in active]
                name, member, fault = chance.choice([c for c in choices if c[1] not in busy])
                length = chance.choice([0.5, 2, 7, 10])
                print(time.strftime("%T"), name, member.process.log, length, file=diary)
                (mend := ExitStack()).enter_context(fault())
                active.append((time.monotonic() + length, member, mend))
                report.faults[name] += 1
            else:
                active.sort(key=lambda each: each[0])
                end, _, mend = active.pop(0)
                time.sleep(max(0, end - time.monotonic()))
                mend.close()
            time.sleep(chance.uniform(0, 1))
            _revive(fleet, report, spared=[member for _, member, _ in active])


def _revive(fleet, report, spared=()):
    """The API server exits if etcd is away as it starts. Ours have no such excuse."""
    for member in fleet.members:
        if member not in spared and (code := member.process.exit_code) is not None:
            if member in fleet.ours:
                report.broken.append(f"{member.process.name} ended by itself, with {code}")
            member.process.launch()


def _settle(fleet, report):
    started = time.monotonic()
    while True:
        _revive(fleet, report)
        open_matters = ["the API server does not answer"]
        with suppress(AssertionError, TypeError, requests.RequestException):
            vms, servers = fleet.site.vms.all(), fleet.site.servers()
            open_matters = [*checker.nothing_is_lost(vms, servers)]
            open_matters += checker.one_vm_one_server(vms, servers)
        for process in (member.process for member in fleet.ours):
            if (readiness := process.probe("/readyz"))[0] != 200:
                open_matters.append(f"{process.name} is not ready: {readiness[1]}")
        report.settled_after = time.monotonic() - started
        if not open_matters or report.settled_after > SETTLE_WITHIN:
            return open_matters
        time.sleep(0.5)


def _rest(site):
    def snapshot():
        time.sleep(REST)
        calls = json_lines(site.folder / "calls.jsonl")
        return {
            "a VM": site.vms.all(),
            "a server": [call for call in calls if call["call"] not in ("find", "servers")],
        }

    return list(checker.quiet_at_rest(snapshot(), snapshot()))
