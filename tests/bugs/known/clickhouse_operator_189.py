"""Nothing reconciles a cluster after its volumes have grown, so it never ends its update."""

from typing import Annotated

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Poll,
    Resource,
    Rule,
    Status,
    generation_changed,
    testing,
)
from wakeline.kinds import PersistentVolumeClaim, StatefulSet

REPORT = "https://github.com/ClickHouse/clickhouse-operator/pull/189"
CLUSTER = {
    "apiVersion": "clickhouse.com/v1alpha1",
    "kind": "ClickHouseCluster",
    "metadata": {"name": "sample"},
    "spec": {"replicas": 2, "storageGi": 1},
}
SAMPLES = [CLUSTER]


class ClusterSpec(Model):
    replicas: int = Field(default=1, ge=1, le=5)
    storage_gi: Annotated[int, Field(ge=1, le=999), Rule("self >= oldSelf", "it cannot shrink")]


class ClickHouseCluster(Resource, group="clickhouse.com", version="v1alpha1"):
    spec: ClusterSpec
    status: Status


def server(name: str) -> StatefulSet:
    labels = {"clickhouse": name}
    pod = {
        "containers": [{"name": "server", "image": "clickhouse/clickhouse-server:25.8"}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}],
    }
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"replicas": 1, "selector": {"matchLabels": labels}, "template": template}
    return StatefulSet(metadata=Metadata(name=name), spec=spec | {"serviceName": name})


def make(fixed: bool) -> Controller:
    clusters = Controller(ClickHouseCluster, owns=[StatefulSet, PersistentVolumeClaim])
    clusters.filter_updates(ClickHouseCluster, generation_changed)
    if not fixed:
        clusters.filter_updates(PersistentVolumeClaim, lambda old, new: False)

    @clusters.reconcile
    async def reconcile(cluster: ClickHouseCluster, ctx: Context) -> Poll | None:
        size, ready = f"{cluster.spec.storage_gi}Gi", True
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
        for index in range(cluster.spec.replicas):
            name = f"{cluster.metadata.name}-{index}"
            claim = await ctx.ensure(PersistentVolumeClaim(metadata=Metadata(name=name), spec=spec))
            replica = await ctx.ensure(server(name))
            ready &= (claim.status.capacity or {}).get("storage") == size
            ready &= replica.status.ready_replicas == 1
        await ctx.prune()
        ctx.set_condition("Ready", ready, "UpToDate" if ready else "UpdatingReplicas")
        return Poll(after=5, pending=True) if fixed and not ready else None

    return clusters


def is_ready(obj) -> bool:
    conditions = obj.status.conditions or []
    return any(each.type == "Ready" and each.status == "True" for each in conditions)


def check(*controllers) -> None:
    grown = CLUSTER | {"spec": {"replicas": 2, "storageGi": 2}}
    ending = testing.simulate([CLUSTER, grown], *controllers)
    assert is_ready(ending.get(ClickHouseCluster, "sample"))
