"""An ordinary operator in each framework: an App owns a Deployment, a Service and a Secret."""

import argparse
import asyncio
import statistics
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from benchmarks import plot, starters
from benchmarks.observer import observing
from benchmarks.rig import Figures, Results, cpu_seconds, fresh_site, peak_mib, until_quiet
from tests.support.site import Site

_ALL = ("controller-runtime", "wakeline", "kopf-tuned")
_NEW_APPS = 300
_NEW_A_SECOND = 20
_COMPARED = (
    *("creation, s", "edit, s", "restart, s", "new App, p50 ms", "new App, p99 ms"),
    *("creation, CPU s", "edit, CPU s", "restart, CPU s", "trickle, CPU s"),
    *("in all, CPU s", "in all without NATS, CPU s", "MiB"),
)


async def measure(site: Site, name: str, count: int) -> Figures:
    """Wakeline's CPU and memory include NATS's. Its store is SQLite, within its process."""
    figures = Figures()
    nats = [site.nats.pid] * (name == "wakeline")
    servers = [site.plane.api.pid, site.plane.etcd.pid]

    @asynccontextmanager
    async def phase(title: str, *, is_timed: bool = True) -> AsyncIterator[None]:
        started, before = time.monotonic(), sum(map(cpu_seconds, [operator.pid, *nats]))
        yield
        if is_timed:
            figures[f"{title}, s"] = time.monotonic() - started
        await until_quiet([operator.pid])
        figures[f"{title}, CPU s"] = sum(map(cpu_seconds, [operator.pid, *nats])) - before

    async with observing(site, starters.install_apps(site, name)) as observer:
        await observer.create_many(count)
        of_servers, of_nats = sum(map(cpu_seconds, servers)), sum(map(cpu_seconds, nats))
        operator = starters.start_on_apps(name, site)
        async with phase("creation"):
            await observer.until_active(count)
        async with phase("edit"):
            await observer.edit(range(count), generation=2, image="app:2")
        figures["MiB"] = sum(map(peak_mib, [operator.pid, *nats]))
        operator.stop()
        operator.launch()
        async with phase("restart"):
            await observer.create(count)
            await observer.until_active(count + 1)
        async with phase("trickle", is_timed=False):
            delays = await observer.delays(_NEW_APPS, _NEW_A_SECOND)
    cuts = statistics.quantiles(delays, n=100, method="inclusive")
    in_all = sum(value for title, value in figures.items() if title.endswith("CPU s"))
    return figures | {
        "new App, p50 ms": cuts[49],
        "new App, p99 ms": cuts[98],
        "in all, CPU s": in_all,
        "in all without NATS, CPU s": in_all - (sum(map(cpu_seconds, nats)) - of_nats),
        "API server and etcd, CPU s": sum(map(cpu_seconds, servers)) - of_servers,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--apps", type=int, default=1250)
    parser.add_argument("--only", nargs="+", choices=_ALL, default=list(_ALL))
    parser.add_argument("--plot", type=Path, default=Path("docs/images/ordinary.svg"))
    given = parser.parse_args()
    results = Results()
    for name in starters.runnable(given.only) * given.rounds:
        with fresh_site() as site:
            results.add(name, asyncio.run(measure(site, name, given.apps)))
    if not results.rows:
        return
    print(results.table(f"{given.apps:,} Apps, {given.rounds} rounds"))
    if (compared := results.ratios("wakeline", _COMPARED)).rows:
        print(f"\n{compared.table('Wakeline against each, within a round')}")
    panels = {
        "creation, s": f"{given.apps:,} Apps with their children, s",
        "in all, CPU s": "CPU in all four phases, with NATS, s",
        "new App, p50 ms": "a new App, p50, ms",
    }
    plot.bars({title: results.rows[row] for row, title in panels.items()}, given.plot)
    print(f"\nThe plot is in {given.plot}.")


if __name__ == "__main__":
    main()
