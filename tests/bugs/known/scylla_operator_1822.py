"""An edited repair task shows in the status only if it is the first, as a loop breaks too early."""

from typing import Annotated

from pydantic import Field

from wakeline import Context, Controller, ListMap, Model, Poll, Resource, Status, testing

REPORT = "https://github.com/scylladb/scylla-operator/pull/1822"
SAMPLE = {"apiVersion": "scylladb.com/v1", "kind": "ScyllaCluster", "metadata": {"name": "db"}}
SAMPLES = [SAMPLE | {"spec": {"repairs": [{"name": "weekly", "days": 7}]}}]


class Repair(Model):
    name: str = Field(min_length=1)
    days: int = Field(ge=1)


class ClusterSpec(Model):
    repairs: Annotated[list[Repair], ListMap("name")] = Field(default_factory=list)


class ClusterStatus(Status):
    repairs: list[Repair] = Field(default_factory=list)


class ScyllaCluster(Resource, group="scylladb.com", version="v1"):
    spec: ClusterSpec
    status: ClusterStatus


class Manager:
    def __init__(self) -> None:
        self.tasks: dict[str, dict[str, int]] = {}

    async def schedule(self, cluster: str, tasks: dict[str, int]) -> None:
        self.tasks[cluster] = tasks

    async def remove(self, cluster: str) -> None:
        self.tasks.pop(cluster, None)

    def inventory(self) -> list[str]:
        return sorted(f"{name}: {sorted(tasks.items())}" for name, tasks in self.tasks.items())


def make(fixed: bool) -> Controller:
    clusters = Controller(ScyllaCluster, services={Manager: Manager()}, fakes={Manager: Manager})

    @clusters.reconcile
    async def reconcile(cluster: ScyllaCluster, ctx: Context) -> Poll:
        wanted = {each.name: each.days for each in cluster.spec.repairs}
        key = f"{cluster.metadata.namespace}/{cluster.metadata.name}"
        await ctx.service(Manager).schedule(key, wanted)
        shown = [each for each in cluster.status.repairs if each.name in wanted]
        for name, days in wanted.items():
            if all(each.name != name for each in shown):
                shown.append(Repair(name=name, days=days))
                continue
            for each in shown:
                if each.name == name:
                    each.days = days
                if each.name == name or not fixed:
                    break
        cluster.status.repairs = sorted(shown, key=lambda each: list(wanted).index(each.name))
        ctx.set_condition("Ready", True, "Scheduled")
        return Poll(after=300)

    @clusters.finalize
    async def remove(cluster: ScyllaCluster, ctx: Context) -> None:
        await ctx.service(Manager).remove(f"{cluster.metadata.namespace}/{cluster.metadata.name}")

    return clusters


def check(*controllers) -> None:
    lists = [[{"name": "all", "days": 7}, {"name": "users", "days": days}] for days in (1, 2)]
    ending = testing.simulate(
        [SAMPLE | {"spec": {"repairs": each}} for each in lists], *controllers
    )
    assert [each.days for each in ending.get(ScyllaCluster, "db").status.repairs] == [7, 2]
