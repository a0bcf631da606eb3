"""No reconcile follows the creation of a ClusterSync, so the SyncSets wait for a later change."""

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Resource,
    Status,
    testing,
)
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/openshift/hive/pull/1119"
SAMPLES = [
    {
        "apiVersion": "hive.example.com/v1",
        "kind": "ClusterDeployment",
        "metadata": {"name": "mycluster"},
    },
    {
        "apiVersion": "hive.example.com/v1",
        "kind": "SyncSet",
        "metadata": {"name": "mygroup"},
        "spec": {"clusters": ["mycluster"], "manifest": "kind: Group"},
    },
]


class ClusterDeployment(Resource, group="hive.example.com", version="v1"):
    status: Status


class SyncSetSpec(Model):
    clusters: list[str]
    manifest: str


class SyncSet(Resource, group="hive.example.com", version="v1"):
    spec: SyncSetSpec


class ClusterSync(Resource, group="hive.example.com", version="v1"):
    """Marks a cluster as taken on for syncing."""


def make(fixed: bool) -> Controller:
    clusters = Controller(ClusterDeployment, owns=[ConfigMap], writes=[ClusterSync])
    clusters.watches(SyncSet, lambda syncset: syncset.spec.clusters)
    if fixed:
        clusters.watches(ClusterSync, lambda sync: [sync.metadata.name])

    @clusters.reconcile
    async def reconcile(cluster: ClusterDeployment, ctx: Context) -> None:
        name, uid = cluster.metadata.name, cluster.metadata.uid
        if await ctx.get(ClusterSync, name) is None:
            owner = {"apiVersion": "hive.example.com/v1", "kind": "ClusterDeployment"}
            owners = [owner | {"name": name, "uid": uid}]
            await ctx.create(ClusterSync(metadata=Metadata(name=name, owner_references=owners)))
            return
        syncsets = await ctx.list(SyncSet, namespace=cluster.metadata.namespace)
        data = {
            each.metadata.name: each.spec.manifest
            for each in syncsets
            if name in each.spec.clusters
        }
        await ctx.ensure(ConfigMap(metadata=Metadata(name=f"{name}-synced"), data=data))

    return clusters


def check(*controllers) -> None:
    cluster, syncset = SAMPLES
    ending = testing.simulate([syncset, cluster], *controllers)
    assert "mygroup" in ending.get(ConfigMap, "mycluster-synced").data
