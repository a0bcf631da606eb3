"""Several workers, or several watchers, on one site."""

from tests.support.servers import CHORES
from tests.support.waiting import until

CHORE = f"--controller={CHORES}"


def even(workers):
    def shares():
        held = [worker.partitions for worker in workers]
        return sum(held) == 32 and max(held) - min(held) <= 1

    until(shares)
    return workers


def start_workers(site, count, *flags):
    site.start("watch", CHORE)
    return even([site.start("reconcile", CHORE, *flags) for _ in range(count)])


def running(site, workers, name):
    """The worker that last began this chore."""
    pid = until(lambda: site.diary(name, "begin"))[-1]["pid"]
    return next(worker for worker in workers if worker.pid == pid)


def leading(watcher):
    return watcher.metric("wakeline_watcher_leading") == 1


def candidates(site, *names, flags=()):
    variables = {"WAKELINE_LEADER_ELECT": None, "POD_NAMESPACE": site.name}
    started = []
    for name in names:
        words = ["watch", "--lease-lock-name=lock", *(() if started else flags)]
        started.append(site.start(*words, POD_NAME=name, **variables).ready())
    assert list(map(leading, started)) == [True] + [False] * (len(names) - 1)
    return started


def lease(site):
    return site.kube.get(f"/apis/coordination.k8s.io/v1/namespaces/{site.name}/leases/lock")["spec"]
