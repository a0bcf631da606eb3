"""What the Secret replicator costs once its copies are made. `make bench-cache` runs this."""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from benchmarks.rig import Figures, Results, cpu_seconds, fresh_site
from tests.support.proxies import HttpProxy
from tests.support.site import Process, Site
from tests.support.waiting import until

ROOT = Path(__file__).parents[1]
REPLICATOR = f"--controller={ROOT / 'examples/replicator.py'}"
LISTER = f"--controller={ROOT / 'benchmarks/contenders/lister.py'}"
REPLICATED = "/apis/secrets.example.com/v1/replicatedsecrets"
PASSES = 20
LISTS = 2000
ROUTINE = (
    "watch=true",
    "resourceVersionMatch",  # Before each watch, whether the cluster has gone back in time.
    "namespaces/kube-system",
    "/leases",
    "selfsubjectaccessreviews",
    "GET /(api|apis/[^/]+)/v1$",
)


def requests_through(proxy: HttpProxy) -> int:
    """Of the watcher and the worker, apart from those that they make whatever happens."""
    return len(proxy.seen) - len(proxy.matching("|".join(ROUTINE)))


def reconciles(worker: Process) -> float:
    return worker.metric("wakeline_reconcile_seconds_count")


def settle(worker: Process) -> None:
    seen = -1.0
    while seen != (seen := reconciles(worker)):
        time.sleep(3)


def create_all(site: Site, path: str, bodies: list[dict]) -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda body: site.kube.create(path, body), bodies))


def replicator(namespaces: int) -> Figures:
    with fresh_site() as site, closing(HttpProxy(site.plane.api)) as proxy:
        observed = site.kubeconfig(proxy.url)
        site.command("install", REPLICATOR)
        tenants = [{"name": f"tenant-{n}", "labels": {"tenant": "yes"}} for n in range(namespaces)]
        create_all(site, "/api/v1/namespaces", [{"metadata": each} for each in tenants])
        secrets = site.objects("v1", "Secret").path
        site.kube.create(secrets, {"metadata": {"name": "source"}, "stringData": {"a": "b" * 200}})
        spec = {"source": {"namespace": site.name, "name": "source"}}
        spec["namespaceSelector"] = {"matchLabels": {"tenant": "yes"}}
        head = {"apiVersion": "secrets.example.com/v1", "kind": "ReplicatedSecret"}
        site.kube.create(REPLICATED, head | {"metadata": {"name": "a"}, "spec": spec})
        site.start("watch", REPLICATOR, observed).ready()
        worker = site.start("reconcile", REPLICATOR, observed).ready()
        until(lambda: site.kube.get(f"{REPLICATED}/a")["status"]["copies"] == namespaces)
        settle(worker)

        def journal_bytes() -> int:
            async def size(jetstream, _stream):
                return (await jetstream.stream_info(f"{site.name}_journal")).state.bytes

            return site.jetstream(size)

        asked, done, recorded = requests_through(proxy), reconciles(worker), journal_bytes()
        busy = worker.metric("wakeline_reconcile_seconds_sum")
        for number in range(1, PASSES + 1):
            site.command("retry", "replicatedsecret/a")
            until(lambda number=number: reconciles(worker) == done + number)
        settle(worker)
        figures = {
            "API requests in a pass that changes nothing": (requests_through(proxy) - asked)
            / PASSES,
            "its time, ms": (worker.metric("wakeline_reconcile_seconds_sum") - busy)
            / PASSES
            * 1000,
            "its record in the journal, kB": (journal_bytes() - recorded) / PASSES / 1000,
        }

        asked, done = requests_through(proxy), reconciles(worker)
        others = [
            {"metadata": {"name": f"other-{n}"}, "stringData": {"a": "b"}} for n in range(100)
        ]
        create_all(site, secrets, others)
        until(lambda: site.exported("--name=other-99"))
        settle(worker)
        figures["reconciles after 100 unrelated Secrets"] = reconciles(worker) - done
        figures["API requests for them"] = requests_through(proxy) - asked

        worker.stop()
        asked = requests_through(proxy)
        worker = site.start("reconcile", REPLICATOR, observed).ready()
        until(lambda: reconciles(worker))
        settle(worker)
        figures["API requests of a new worker, up to its first pass"] = (
            requests_through(proxy) - asked
        )
        return figures


def lister(size: int) -> Figures:
    """A reconcile that lists one object by a label and by a field, and gets it."""
    with fresh_site() as site:
        site.command("install", LISTER)
        bodies = [
            {"metadata": {"name": f"c-{n}", "labels": {"owner": f"o-{n}"}}, "data": {"n": str(n)}}
            for n in range(size)
        ]
        create_all(site, site.objects("v1", "ConfigMap").path, bodies)
        site.start("watch", LISTER).ready()
        worker = site.start("reconcile", LISTER).ready()
        listers = site.objects("bench.example.com/v1", "Lister")

        def run(first: int, count: int) -> None:
            done = reconciles(worker)
            create_all(
                site, listers.path, [listers.manifest(f"l-{first + n}") for n in range(count)]
            )
            while reconciles(worker) < done + count:
                time.sleep(1)

        time.sleep(3)  # Until the worker has seen the kind's checkpoint.
        run(0, 100)
        before = cpu_seconds(worker.pid)
        run(100, LISTS)
        assert not worker.failed_reconciles
        return {"worker's CPU a reconcile, ms": (cpu_seconds(worker.pid) - before) / LISTS * 1000}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    at_rest, by_size = Results(), Results()
    for _ in range(rounds):
        at_rest.add("300 namespaces", replicator(300))
        for size in (200, 2000, 20000):
            by_size.add(f"{size:,}", lister(size))
    print(at_rest.table("the replicator"), by_size.table("watched ConfigMaps"), sep="\n\n")
    costs = at_rest.rows
    promised = (
        "API requests in a pass that changes nothing",
        "reconciles after 100 unrelated Secrets",
    )
    sys.exit(any(value for name in promised for value in costs[name]["300 namespaces"]))


if __name__ == "__main__":
    main()
