"""Many workers on Postgres, bound by a slow driver, and what a join or a leave disturbs."""

import argparse
import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import pairwise

from benchmarks.observer import observing
from benchmarks.rig import Figures, Results, cpu_seconds, fresh_site
from tests.support.site import Process, Site
from tests.support.teams import even
from tests.support.waiting import until
from wakeline._internal.objects import buckets

_VMS_A_WORKER = 100
_FLAGS = ("--concurrency=2", "--fake-delay=1s")
_CLIENTS = "SELECT count(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend'"


def team(site: Site, count: int) -> list[Process]:
    site.program = None  # Forked, or their imports would take a minute.
    workers = [site.start("reconcile", *_FLAGS) for _ in range(count)]
    until(lambda: len({row["holder"] for row in site.rows("leases")}) == count, within=300)
    return even(workers)


async def with_workers(site: Site, count: int) -> Figures:
    """From the first VM that is Active to the last, so the fullest worker sets the time."""
    async with observing(site) as observer:
        await observer.create_many(vms := _VMS_A_WORKER * count)
        workers = team(site, count)
        site.start("watch")
        await observer.until_active(vms)
    seconds = max(observer.active.values()) - min(observer.active.values())
    before = sum(cpu_seconds(each.pid) for each in workers)
    await asyncio.sleep(5)
    idle = (sum(cpu_seconds(each.pid) for each in workers) - before) / 5
    return {
        "VMs a second": vms / seconds,
        "VMs in the fullest worker": max(each.metric("wakeline_keys_held") for each in workers),
        "connections to Postgres": site.postgres.execute(_CLIENTS)[0][0],
        "at rest, percent of a core for each": 100 * idle / count,
    }


async def joining(site: Site, count: int) -> Figures:
    """Every worker has a backlog throughout, so a longer wait than the driver's is a stall."""
    site.environment["WAKELINE_FAKE_RECORD"] = site.folder / "calls.jsonl"
    async with observing(site) as observer:
        await observer.create_many(_VMS_A_WORKER * count)
    others = team(site, count - 1)
    site.start("watch")
    until(lambda: len({call["pid"] for call in site.calls("start")}) == len(others))

    def moved_by(change: Callable[[], object], holders: int) -> float:
        def is_shared_out() -> bool:
            held = site.rows("leases")
            is_whole = sum(row["bucket_count"] for row in held) == len(buckets.ALL)
            return is_whole and len({row["holder"] for row in held}) == holders

        before = {row["token"] for row in site.rows("leases")}
        change()
        until(is_shared_out)
        time.sleep(3)  # Any further move counts too.
        new = (row for row in site.rows("leases") if row["token"] not in before)
        return sum(row["bucket_count"] for row in new) / buckets.PER_PARTITION

    started = time.time()
    figures = {
        "partitions moved by a join": moved_by(partial(site.start, "reconcile", *_FLAGS), count)
    }
    figures["partitions moved by a leave"] = moved_by(others.pop().stop, count - 1)
    calls, ended = [call for call in site.calls("create") if call["time"] > started], time.time()
    starts = (
        [started, *(c["time"] for c in calls if c["pid"] == each.pid), ended] for each in others
    )
    longest = max(later - earlier for times in starts for earlier, later in pairwise(times))
    return figures | {"longest wait of another worker for its next VM, s": longest}


def on_fresh_servers(measure: Callable[[Site, int], Awaitable[Figures]], count: int) -> Figures:
    with fresh_site(postgres=True) as site:
        return asyncio.run(measure(site, count))


PARTS = {"workers": (with_workers, (1, 24)), "joining": (joining, (24,))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--workers", nargs="+", type=int)
    given = parser.parse_args()
    for part in given.only:
        results, (measure, counts) = Results(), PARTS[part]
        for count in list(given.workers or counts) * given.rounds:
            results.add(str(count), on_fresh_servers(measure, count))
        print(results.table(part), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
