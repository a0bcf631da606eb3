"""Wakeline alone: more VMs, at rest, from log to reconcile, and `--help`."""

import argparse
import asyncio
import subprocess
import time
import uuid
from collections.abc import Callable
from functools import partial

import nats

from benchmarks.contenders import status
from benchmarks.observer import Observer, observing
from benchmarks.rig import (
    Figures,
    Results,
    cpu_seconds,
    fresh_site,
    peak_mib,
    requests_so_far,
    resident_mib,
)
from benchmarks.starters import CONTENDERS
from tests.support.site import WAKELINE, Process, Site
from tests.support.waiting import until
from wakeline._internal.objects.identity import Key
from wakeline.events.envelope import Change, Event
from wakeline.events.subjects import Subjects

_FLEET = 20_000
_EVENTS = 40_000
_REST = 500
"""Seconds, in which the sweeper runs once."""


async def with_vms(site: Site, count: int, rest: float) -> Figures:
    async with observing(site) as observer:
        await observer.create_many(count)
        worker = site.start("reconcile").ready()
        until(lambda: worker.partitions == 32)
        empty, started = resident_mib(worker.pid), time.monotonic()
        watcher = site.start("watch")
        await observer.until_active(count)
        figures = {"ms a VM": 1000 * (time.monotonic() - started) / count}
        figures |= await at_rest(site, [watcher, worker], rest) if count == _FLEET else {}
        figures["worker KB a VM"] = (peak_mib(worker.pid) - empty) * 2**20 / 1000 / count
        figures |= {"worker MiB": peak_mib(worker.pid), "watcher MiB": peak_mib(watcher.pid)}
        figures["NATS MiB"] = peak_mib(site.nats.pid)
        figures["log and journal, KB a VM"] = await stored_bytes(site) / 1000 / count
        figures["s from a restart to a new VM"] = await after_a_restart(observer, worker)
        while worker.metric("wakeline_reconcile_seconds_count") <= count:
            await asyncio.sleep(1)
        figures["CPU s until it has looked at every VM"] = cpu_seconds(worker.pid)
    return figures


async def at_rest(site: Site, processes: list[Process], seconds: float) -> Figures:
    def counters() -> tuple[float, float]:
        writes = requests_so_far(site, "PATCH|PUT", "virtualmachines")
        return sum(cpu_seconds(each.pid) for each in processes), writes

    await asyncio.sleep(3)
    before = counters()
    await asyncio.sleep(seconds)
    cpu, writes = (now - then for now, then in zip(counters(), before, strict=True))
    return {"at rest, percent of a core": 100 * cpu / seconds, "at rest, writes": writes}


async def stored_bytes(site: Site) -> int:
    async with await nats.connect(site.nats_url) as client:
        return sum(each.state.bytes for each in await client.jetstream().streams_info())


async def after_a_restart(observer: Observer, worker: Process) -> float:
    worker.stop()
    number, started = len(observer.active), time.monotonic()
    worker.launch()
    await observer.create(number)
    await observer.until_active(number + 1)
    return time.monotonic() - started


async def from_the_log(site: Site, journal: bool) -> Figures:
    """Each event is of another VM, so none is merged with another: each is reconciled."""
    controller = f"--controller={CONTENDERS / 'idle.py'}"
    worker = site.start("reconcile", controller, f"--journal={journal}").ready()
    until(lambda: worker.partitions == 32)
    subjects = Subjects(site.name)
    events = [settled_vm(site, number) for number in range(_EVENTS)]
    messages = [(subjects.of(each.key), each.pack()) for each in events]
    async with await nats.connect(site.nats_url) as client:
        cpu, started = cpu_seconds(worker.pid), time.monotonic()
        for number, (subject, payload) in enumerate(messages):
            if number % 1000:
                await client.publish(subject, payload)
            else:
                await client.jetstream().publish(subject, payload)  # So as not to outrun NATS.
        await client.flush()
        while worker.metric("wakeline_reconcile_seconds_count") < _EVENTS:
            await asyncio.sleep(0.25)
        seconds, cpu = time.monotonic() - started, cpu_seconds(worker.pid) - cpu
        figures = {"events a second": _EVENTS / seconds, "worker CPU µs each": 1e6 * cpu / _EVENTS}
        if journal:
            await asyncio.sleep(3)
            count = await recorded(client, subjects.journal_stream)
            figures["percent in the journal"] = 100 * count / _EVENTS
    return figures


async def recorded(client: nats.NATS, stream: str) -> int:
    return (await client.jetstream().stream_info(stream)).state.messages


def settled_vm(site: Site, number: int) -> Event:
    name, uid, then = f"vm-{number}", str(uuid.uuid4()), "2026-01-31T09:00:00Z"
    metadata = {"namespace": site.name, "uid": uid, "resourceVersion": "1", "generation": 1}
    vm = site.vms.manifest(name, metadata | {"creationTimestamp": then}) | {
        "status": status.active()
    }
    key = Key("default", "cloudnative.tw", "VirtualMachine", site.name, name)
    return Event(Change.ADD, key, uid, "1", time.time(), vm)


def on_fresh_servers(measure: Callable, setting: object) -> Callable[[], Figures]:
    def run() -> Figures:
        with fresh_site() as site:
            return asyncio.run(measure(site, setting))

    return run


def help_time() -> Figures:
    started = time.perf_counter()
    subprocess.run([*WAKELINE, "--help"], check=True, stdout=subprocess.DEVNULL)
    return {"seconds": time.perf_counter() - started}


def parts(rest: float) -> dict[str, dict[str, Callable[[], Figures]]]:
    resting = partial(with_vms, rest=rest)
    return {
        "vms": {f"{n:,}": on_fresh_servers(resting, n) for n in (2000, _FLEET)},
        "log": {
            "journal on": on_fresh_servers(from_the_log, True),
            "journal off": on_fresh_servers(from_the_log, False),
        },
        "help": {"wakeline --help": help_time},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    names = list(parts(_REST))
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--rest", type=float, default=_REST, metavar="SECONDS")
    given = parser.parse_args()
    for part in given.only:
        results = Results()
        for column, measure in list(parts(given.rest)[part].items()) * given.rounds:
            results.add(column, measure())
        print(results.table(part), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
