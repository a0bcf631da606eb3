"""How long after a signal every partition serves a change again, with default settings."""

import argparse
import itertools
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.rig import fresh_site, spread
from tests.support.site import Process, Site
from tests.support.waiting import until
from wakeline._internal.objects.buckets import bucket_of, partition_of
from wakeline._internal.objects.identity import Key

_SIZES = itertools.count(2)


def populate(site: Site, count: int) -> list[str]:
    """Returns one VM of each partition, labelled so that one request reads them all."""
    probes: dict[int, str] = {}
    for name in (f"vm-{number}" for number in range(count)):
        key = Key("default", "cloudnative.tw", "VirtualMachine", site.name, name)
        is_probe = probes.setdefault(partition_of(bucket_of(key)), name) == name
        site.vms.create(name, {"labels": {"probe": "yes"} if is_probe else {}})
    until(lambda: all(vm["status"]["phase"] == "Active" for vm in site.vms.all()), within=600)
    return list(probes.values())


def interruption(site: Site, probes: list[str], victim: Process, number: int) -> float:
    def served() -> bool:
        # From the server's cache: a list from etcd takes longer than what is measured.
        vms = site.kube.get(f"{site.vms.path}?labelSelector=probe&resourceVersion=0")["items"]
        return all(
            vm["spec"]["resource"]["cpu"] == size
            and vm["status"]["observedGeneration"] == vm["metadata"]["generation"]
            for vm in vms
        )

    time.sleep(random.uniform(3, 5))  # At rest, and at any point between two renewals.
    started, size = time.monotonic(), next(_SIZES)
    victim.send(number)
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda name: site.vms.edit(name, resource={"cpu": size}), probes))
    until(served)
    return time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--vms", type=int, default=1000)
    given = parser.parse_args()
    results: dict[str, list[float]] = {}
    with fresh_site(postgres=True) as site:
        watchers = [site.start("watch") for _ in range(2)]
        workers = [site.start("reconcile") for _ in range(3)]
        probes = populate(site, given.vms)
        for _, role, number in itertools.product(
            range(given.rounds), ("worker", "watcher"), (signal.SIGKILL, signal.SIGTERM)
        ):
            until(lambda: sorted(worker.partitions for worker in workers) == [10, 11, 11])
            leader = next(
                each for each in watchers if each.ready().metric("wakeline_watcher_leading")
            )
            victim = leader if role == "watcher" else random.choice(workers)
            seconds = interruption(site, probes, victim, number)
            results.setdefault(f"{number.name} of a {role}", []).append(seconds)
            victim.stop()
            victim.launch()
            victim.ready()
        results["no fault"] = [
            interruption(site, probes, workers[0], 0) for _ in range(given.rounds)
        ]
    print(f"| {given.vms} VMs, {given.rounds} rounds | seconds |\n|---|---|")
    for name, values in results.items():
        print(f"| {name} | {spread(values)} |")


if __name__ == "__main__":
    main()
