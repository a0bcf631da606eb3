"""Wakeline against its rivals: existing VMs to Active, and the delay of a new one."""

import argparse
import asyncio
import statistics
import time
from pathlib import Path

from benchmarks import plot, starters
from benchmarks.observer import observing
from benchmarks.rig import Figures, Results, cpu_seconds, peak_mib, requests_so_far
from tests.support.site import Site

_NEW_VMS = 300
_NEW_A_SECOND = 20
_COMPARED = ("seconds", "own, CPU s", "own, MiB", "new VM, p50 ms", "new VM, p99 ms")


async def measure(site: Site, name: str, count: int) -> Figures:
    async with observing(site) as observer:
        await observer.create_many(count)
        servers = {"API server and etcd": [site.plane.api.pid, site.plane.etcd.pid]}
        if name.startswith("wakeline"):
            servers["NATS"] = [site.nats.pid]
        if site.postgres:
            servers["Postgres"] = [site.postgres.pid]
        before = {part: sum(map(cpu_seconds, pids)) for part, pids in servers.items()}
        started = time.monotonic()
        own = [each.pid for each in starters.start(name, site)]
        await observer.until_active(count)
        figures = {"seconds": time.monotonic() - started}
        for part, pids in ({"own": own} | servers).items():
            figures[f"{part}, CPU s"] = sum(map(cpu_seconds, pids)) - before.get(part, 0)
            figures[f"{part}, MiB"] = sum(map(peak_mib, pids))
        figures["own, CPU ms a VM"] = 1000 * figures["own, CPU s"] / count
        await asyncio.sleep(3)  # A contender may write once more after Active.
        figures |= {
            "writes a VM": requests_so_far(site, "PATCH|PUT", "virtualmachines") / count,
            "reads a VM": requests_so_far(site, "GET", "virtualmachines") / count,
            "Events a VM": requests_so_far(site, "POST|PATCH", "events") / count,
        }
        cuts = statistics.quantiles(
            await observer.delays(_NEW_VMS, _NEW_A_SECOND), n=100, method="inclusive"
        )
    return figures | {"new VM, p50 ms": cuts[49], "new VM, p99 ms": cuts[98]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--vms", type=int, default=5000)
    parser.add_argument("--only", nargs="+", choices=starters.ALL, default=list(starters.ALL))
    parser.add_argument("--plot", type=Path, default=Path("docs/images/throughput.svg"))
    given = parser.parse_args()
    results = Results()
    for name in starters.runnable(given.only) * given.rounds:
        with starters.site_for(name) as site:
            figures = asyncio.run(measure(site, name, given.vms))
        results.add(name, figures)
    title = f"{given.vms:,} VMs, {given.rounds} rounds"
    if not results.rows:
        return
    print(results.table(title))
    if (compared := results.ratios("wakeline", _COMPARED)).rows:
        print(f"\n{compared.table('Wakeline against each, within a round')}")
    panels = {
        "seconds": f"{given.vms:,} VMs to Active, s",
        "own, CPU s": "CPU of its own processes, s",
        "new VM, p50 ms": "a new VM to Active, p50, ms",
    }
    plot.bars({title: results.rows[row] for row, title in panels.items()}, given.plot)
    print(f"\nThe plot is in {given.plot}.")


if __name__ == "__main__":
    main()
