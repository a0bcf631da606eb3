"""Rebuilt nodes are compared with the number of operations, so a new datacenter never finishes."""

from typing import Annotated

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    ListMap,
    Metadata,
    Model,
    Requeue,
    Resource,
    Rule,
    Status,
    testing,
)
from wakeline.kinds import Job, StatefulSet

REPORT = "https://github.com/k8ssandra/k8ssandra-operator/issues/447"
SAMPLE = {"apiVersion": "example.com/v1", "kind": "Cassandra", "metadata": {"name": "main"}}
SAMPLES = [SAMPLE | {"spec": {"datacenters": [{"name": "dc1", "size": 3}]}}]
NAME = Rule("self.metadata.name.matches('^[a-z][a-z0-9-]{0,39}$')", "the name is not a short label")


class Datacenter(Model):
    name: str = Field(pattern=r"^[a-z0-9]{1,10}$")
    size: int = Field(default=1, ge=1, le=5)


class Spec(Model):
    datacenters: Annotated[list[Datacenter], ListMap("name")] = Field(min_length=1, max_length=4)


class CassandraStatus(Status):
    filled: list[str] = Field(default_factory=list)


class Cassandra(Resource, group="example.com", version="v1", rules=[NAME]):
    spec: Spec
    status: CassandraStatus


def servers(name: str, replicas: int) -> StatefulSet:
    pod = {"containers": [{"name": "cassandra", "image": "cassandra:4"}]}
    spec = {"replicas": replicas, "serviceName": name, "selector": {"matchLabels": {"dc": name}}}
    spec["template"] = {"metadata": {"labels": {"dc": name}}, "spec": pod}
    return StatefulSet(metadata=Metadata(name=name), spec=spec)


def is_ready(group: StatefulSet) -> bool:
    counts = {group.status.ready_replicas, group.status.updated_replicas, group.status.replicas}
    is_current = group.status.observed_generation == group.metadata.generation
    return is_current and counts == {group.spec.replicas}


def make(fixed: bool) -> Controller:
    controller = Controller(Cassandra, owns=[StatefulSet, Job])

    async def rebuild(name: str, size: int, ctx: Context) -> bool:
        steps = [{"name": "rebuild", "image": "nodetool:4", "args": ["rebuild", name]}]
        nodes = job.spec.completions if (job := await ctx.get(Job, name)) else size
        pod = {"restartPolicy": "Never", "containers": steps}
        spec = {"completions": nodes, "parallelism": nodes, "template": {"spec": pod}}
        job = await ctx.ensure(Job(metadata=Metadata(name=name), spec=spec))
        return job.status.succeeded == (nodes if fixed else len(steps))

    @controller.reconcile
    async def reconcile(cluster: Cassandra, ctx: Context) -> Requeue | None:
        names = {dc.name for dc in cluster.spec.datacenters}
        filled, ready = names.intersection(cluster.status.filled) or set(names), True
        for dc in cluster.spec.datacenters:
            name = f"{cluster.metadata.name}-{dc.name}"
            is_up = is_ready(await ctx.ensure(servers(name, dc.size)))
            if dc.name not in filled and is_up and await rebuild(name, dc.size, ctx):
                filled.add(dc.name)
            ready = ready and is_up and dc.name in filled
        await ctx.prune()
        before, cluster.status.filled = cluster.status.filled, sorted(filled)
        ctx.set_condition("Ready", ready, "Available" if ready else "Progressing")
        return Requeue(after=1) if before != cluster.status.filled else None  # To prune its Job.

    return controller


def check(*controllers) -> None:
    both = [{"name": "dc1", "size": 3}, {"name": "dc2", "size": 2}]
    ending = testing.simulate([*SAMPLES, SAMPLE | {"spec": {"datacenters": both}}], *controllers)
    assert ending.get(Cassandra, "main").status.filled == ["dc1", "dc2"]
