"""On a real engine: what sampling many containers costs a worker, and how soon drift shows."""

import argparse
import time

from benchmarks.rig import cpu_seconds, fresh_site, spread
from tests.support.servers import Dockerd
from tests.support.site import Site
from tests.support.waiting import until


def share_of_a_core(pid: int, seconds: float) -> float:
    before = cpu_seconds(pid)
    time.sleep(seconds)
    return 100 * (cpu_seconds(pid) - before) / seconds


def back_after_a_kill(site: Site, engine: Dockerd, name: str) -> float:
    id, started = site.vms.status(name)["server"]["id"], time.monotonic()
    first = engine.client.inspect_container(id)["State"]["StartedAt"]
    engine.client.kill(id)
    until(lambda: engine.client.inspect_container(id)["State"]["StartedAt"] != first)
    return time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--containers", type=int, default=200)
    count = parser.parse_args().containers
    (engine := Dockerd()).start()
    try:
        with fresh_site() as site:
            site.start("watch")
            worker = site.start("reconcile", "--vm-driver=docker", **engine.environment)
            for number in range(count):
                site.vms.create(f"vm-{number}", command=["sleep", "9999"])
            until(
                lambda: all(vm["status"].get("server", {}).get("usage") for vm in site.vms.all()),
                900,
            )
            shares = [share_of_a_core(worker.pid, 30) for _ in range(3)]
            print(f"percent of a core in the worker, at {count} containers: {spread(shares)}")
            times = [back_after_a_kill(site, engine, f"vm-{number}") for number in range(5)]
            print(f"seconds from a kill to the restart: {spread(times)}", flush=True)
    finally:
        engine.discard()


if __name__ == "__main__":
    main()
