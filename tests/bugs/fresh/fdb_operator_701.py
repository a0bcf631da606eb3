"""The status is copied for comparison after its groups were edited, so their faults are lost."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Pod

REPORT = "https://github.com/FoundationDB/fdb-kubernetes-operator/issues/701"
SAMPLES = [
    {
        "apiVersion": "fdb.example.com/v1",
        "kind": "Cluster",
        "metadata": {"name": "db"},
        "spec": {"processes": 2},
    }
]


class ClusterSpec(Model):
    processes: int = Field(ge=1, le=5)


class Group(Model):
    name: str
    fault: str | None = None


class ClusterStatus(Status):
    groups: list[Group] = Field(default_factory=list)


class Cluster(Resource, group="fdb.example.com", version="v1"):
    spec: ClusterSpec
    status: ClusterStatus


def fault_of(pod: Pod) -> str | None:
    containers = pod.status.container_statuses if pod.status else None
    return "PodFailing" if any(not each.ready for each in containers or []) else None


def make(fixed: bool) -> Controller:
    clusters = Controller(Cluster, owns=[Pod])

    @clusters.reconcile
    async def reconcile(cluster: Cluster, ctx: Context) -> None:
        # As in Go, edits to this working copy are stored only by an explicit write.
        working = cluster.status.model_copy(deep=True)
        early = working.model_copy(deep=True)
        known = {group.name: group for group in working.groups}
        groups = []
        for index in range(cluster.spec.processes):
            name = f"{cluster.metadata.name}-storage-{index}"
            spec = client.V1PodSpec(containers=[client.V1Container(name="fdb", image="fdb:6")])
            pod = await ctx.ensure(Pod(metadata=Metadata(name=name), spec=spec))
            group = known.get(name) or Group(name=name)
            group.fault = fault_of(pod)
            groups.append(group)
        await ctx.prune()
        original = early if fixed else working.model_copy(deep=True)
        if [each.model_dump() for each in groups] != [
            each.model_dump() for each in original.groups
        ]:
            cluster.status.groups = groups

    return clusters


def check(*controllers) -> None:
    steps = [*SAMPLES, testing.failing(Pod, "db-storage-1")]
    cluster = testing.simulate(steps, *controllers).get(Cluster, "db")
    assert [group.fault for group in cluster.status.groups] == [None, "PodFailing"]
