"""The instructions that each contender spends on a VM, by callgrind.

Start-up and the first VMs are left out. The kernel's instructions are not counted. Periodic work,
such as heartbeats, is: on a busy machine the run takes longer, and Wakeline's count grows. So the
worker is then counted at rest too. Its count without that share best compares two builds.
"""

import argparse
import asyncio
import re
import shutil
import subprocess
import sys
import time

from benchmarks import starters
from benchmarks.observer import observing
from benchmarks.rig import Figures, Results
from tests.support.site import Site

_WARM_UP = 50
_AFTERMATH = 2
"""Seconds for what follows Active: the echo, the row and the record."""
_AT_REST = 12
"""Seconds. The worker's routine checks each come a whole number of times, or nearly."""


async def measure(site: Site, name: str, count: int) -> Figures:
    output = f"--callgrind-out-file={site.folder}/callgrind.%p"
    under = ["valgrind", "--tool=callgrind", "--instr-atstart=no", "--fair-sched=yes", output]
    # Callgrind loses track of the signals by which Go preempts its goroutines.
    under = ["env", "GODEBUG=asyncpreemptoff=1", *under]
    async with observing(site) as observer:
        await observer.create_many(_WARM_UP)
        pids = [each.pid for each in starters.start(name, site, under)]
        await observer.until_active(_WARM_UP)
        await asyncio.sleep(_AFTERMATH)
        control("--instr=on", pids)
        began = time.monotonic()
        for number in range(_WARM_UP, _WARM_UP + count):
            await observer.create(number)
        await observer.until_active(_WARM_UP + count)
        await asyncio.sleep(_AFTERMATH)
        control("--dump", pids)
        ended = time.monotonic()
    counts = [counted(site, pid) / count / 1e6 for pid in pids]
    figures = {"million instructions a VM": sum(counts)}
    if name.startswith("wakeline"):
        a_second = await at_rest(site, pids[-1], since=ended)
        routine = a_second * (ended - began) / count / 1e6
        figures["the worker's, less its cost at rest"] = counts[-1] - routine
    return figures


async def at_rest(site: Site, pid: int, since: float) -> float:
    """Instructions a second. A sweep for orphans falls into one of the two spans at most."""
    rates = []
    for dump in (2, 3):
        await asyncio.sleep(_AT_REST)
        control("--dump", [pid])
        now = time.monotonic()
        rates.append(counted(site, pid, dump) / (now - since))
        since = now
    return min(rates)


def counted(site: Site, pid: int, dump: int = 1) -> int:
    text = (site.folder / f"callgrind.{pid}.{dump}").read_text(errors="replace")
    [total] = re.findall(r"^totals: (\d+)", text, re.MULTILINE)
    return int(total)


def control(order: str, pids: list[int]) -> None:
    subprocess.run(["callgrind_control", order, *map(str, pids)], check=True, capture_output=True)


def main() -> None:
    usual = ["floor", "controller-runtime", "wakeline", "kopf-tuned"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--vms", type=int, default=500)
    parser.add_argument("--only", nargs="+", choices=starters.ALL, default=usual)
    given = parser.parse_args()
    if not shutil.which("valgrind"):
        print("instructions are not counted: there is no `valgrind` on PATH", file=sys.stderr)
        return
    results = Results()
    for name in starters.runnable(given.only) * given.rounds:
        with starters.site_for(name) as site:
            results.add(name, asyncio.run(measure(site, name, given.vms)))
    if results.rows:
        print(results.table(f"{given.vms:,} VMs under callgrind"))


if __name__ == "__main__":
    main()
