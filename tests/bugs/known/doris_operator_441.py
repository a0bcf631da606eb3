"""When only the cleanup fails, the reconcile crashes on the other step's error, which is None."""

from typing import Annotated

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    ListMap,
    Metadata,
    Model,
    ReconcileError,
    Resource,
    Status,
    testing,
)
from wakeline.kinds import StatefulSet

REPORT = "https://github.com/apache/doris-operator/issues/441"
SAMPLES = [
    {
        "apiVersion": "doris.example.com/v1",
        "kind": "DorisCluster",
        "metadata": {"name": "test"},
        "spec": {"computeGroups": [{"id": "cg1", "replicas": 3}, {"id": "cg2", "replicas": 3}]},
    }
]


class Group(Model):
    id: str = Field(pattern="^[a-z][a-z0-9]{0,9}$")
    replicas: int = Field(default=1, ge=0, le=9)


class DorisSpec(Model):
    compute_groups: Annotated[list[Group], ListMap("id")]


class DorisCluster(Resource, group="doris.example.com", version="v1"):
    spec: DorisSpec
    status: Status


def servers(name: str, replicas: int) -> StatefulSet:
    labels, pod = {"doris": name}, {"containers": [{"name": "doris", "image": "doris-be:3"}]}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}}
    spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
    return StatefulSet(metadata=Metadata(name=name), spec=spec)


def make(fixed: bool) -> Controller:
    clusters = Controller(DorisCluster, owns=[StatefulSet])

    @clusters.reconcile
    async def reconcile(cluster: DorisCluster, ctx: Context) -> None:
        groups = cluster.spec.compute_groups
        wanted = {f"{cluster.metadata.name}-{group.id}": group.replicas for group in groups}
        messages, sync_error = [], None
        try:
            for name, replicas in wanted.items():
                await ctx.ensure(servers(name, replicas))
        except ReconcileError as error:
            sync_error = error
            messages.append(sync_error.args[0])
        try:
            for child in await ctx.children(StatefulSet):
                if child.metadata.name not in wanted:
                    await ctx.delete(child)
        except ReconcileError as clear_error:
            messages.append((clear_error if fixed else sync_error).args[0])
        if messages:
            raise ReconcileError("; ".join(map(str, messages)))
        ctx.set_condition("Reconciled", True, "Applied")

    return clusters


def check(*controllers) -> None:
    smaller = SAMPLES[0] | {"spec": {"computeGroups": [{"id": "cg1", "replicas": 3}]}}
    for effect in range(1, 6):
        fault = f"error-before:{effect}"
        ending = testing.simulate([*SAMPLES, smaller], *controllers, faults=fault)
        assert "NoneType" not in str(ending.records)
