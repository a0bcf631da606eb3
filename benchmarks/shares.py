"""What each worker carries when objects have children, and a large fleet that loses a worker."""

import argparse
import asyncio
import time

from benchmarks import starters
from benchmarks.observer import observing
from benchmarks.rig import (
    Figures,
    Results,
    cpu_seconds,
    fresh_site,
    peak_mib,
    requests_so_far,
    resident_mib,
    until_quiet,
)
from tests.support.site import Objects, Process, Site
from tests.support.teams import even

_OPERATOR = starters.CONTENDERS / "bulky.py"
_CONTROLLER = f"--controller={_OPERATOR}:bulky"
_OWNERS = 1500
_EDITED = 1000


def installed(site: Site, children: int, child_bytes: int) -> Objects:
    site.environment["CHILD_BYTES"] = str(child_bytes)
    return starters.install_apps(site, replicas=children)


def team(site: Site, count: int) -> list[Process]:
    return even([site.start("reconcile", _CONTROLLER) for _ in range(count)])


async def with_workers(site: Site, count: int) -> Figures:
    """Each owner is created and then edited. Start-up is left out."""
    async with observing(site, installed(site, children=2, child_bytes=20_000)) as observer:
        await observer.create_many(_OWNERS)
        pids = [each.pid for each in team(site, count)]
        empty, before = {pid: resident_mib(pid) for pid in pids}, sum(map(cpu_seconds, pids))
        site.start("watch", _CONTROLLER)
        await observer.until_active(_OWNERS)
        await observer.edit(range(_OWNERS), generation=2, image="app:2")
        await until_quiet(pids)
    return {
        "the largest worker above an empty one, MiB": max(peak_mib(x) - empty[x] for x in pids),
        "all workers, CPU s": sum(map(cpu_seconds, pids)) - before,
    }


async def losing_a_worker(site: Site, count: int) -> Figures:
    """Of four. Edits that are made right after the kill show how long objects wait."""
    site.environment |= {"WAKELINE_LOG_MAX_BYTES": "4Gi", "WAKELINE_JOURNAL_MAX_BYTES": "2Gi"}
    async with observing(site, installed(site, children=1, child_bytes=200)) as observer:
        await observer.create_many(count)
        lost, *others = workers = team(site, 4)
        started, watcher = time.monotonic(), site.start("watch", _CONTROLLER)
        await observer.until_active(count)
        figures = {"s until each has its child": time.monotonic() - started}
        await until_quiet([each.pid for each in workers])
        figures["largest worker, MiB"] = max(peak_mib(each.pid) for each in workers)
        published = watcher.metric("wakeline_events_published_total")
        figures["watcher, events for each CPU s"] = published / cpu_seconds(watcher.pid)
        pids, reads = [each.pid for each in others], requests_so_far(site, "GET", "configmaps")
        started, before = time.monotonic(), sum(map(cpu_seconds, pids))
        lost.kill()
        await observer.edit(range(_EDITED), generation=2, image="app:2")
        figures[f"s from the kill until {_EDITED:,} edits are done"] = time.monotonic() - started
        while sum(each.metric("wakeline_keys_held") for each in others) < count or any(
            each.metric("wakeline_queue_depth") for each in others
        ):
            await asyncio.sleep(0.5)
        figures["s until each object is checked"] = time.monotonic() - started
    return figures | {
        "the others' CPU s for that": sum(map(cpu_seconds, pids)) - before,
        "reads of children for that": requests_so_far(site, "GET", "configmaps") - reads,
        "largest worker afterwards, MiB": max(map(peak_mib, pids)),
        "watcher, MiB": peak_mib(watcher.pid),
        "NATS, MiB": peak_mib(site.nats.pid),
        "failed reconciles": sum(len(each.failed_reconciles) for each in workers),
        "lapsed leases": sum(each.output.count("leases have run out") for each in workers),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--fleet", type=int, help="lose one of four workers with so many objects")
    given, results = parser.parse_args(), Results()
    if given.fleet:
        with fresh_site(postgres=True) as site:
            results.add(f"{given.fleet:,}", asyncio.run(losing_a_worker(site, given.fleet)))
        print(results.table("objects with one child each"))
        return
    for name, count in [("one worker", 1), ("four workers", 4)] * given.rounds:
        with fresh_site() as site:
            results.add(name, asyncio.run(with_workers(site, count)))
    print(results.table(f"{_OWNERS:,} owners of two 20 kB children"), end="\n\n")
    print(results.ratios("four workers", list(results.rows)).table("four workers against"))


if __name__ == "__main__":
    main()
