"""The outcome depends on a passing state, which a controller need not see."""

from pydantic import Field

from tests.bugs import parts
from tests.bugs.catalogue import bug
from tests.bugs.parts import GROUP, Cluster, Count, manifest
from wakeline import Controller, Model, Resource, Status
from wakeline.kinds import PersistentVolumeClaim, Pod, StatefulSet

KIND = "unobserved state"
LAST_APPLIED = f"{GROUP}/last-applied"


@bug(
    "cassandra-operator-398",
    "Sieve",
    KIND,
    "https://github.com/instaclustr/cassandra-operator/issues/398",
    manifest(Cluster, replicas=2),
)
def claim_outlives_its_pod(fixed):
    """A scale-down leaves a claim behind unless the Pod is seen while it terminates."""
    controller = Controller(Cluster, owns=[StatefulSet], writes=[PersistentVolumeClaim])
    parts.watch_members(controller, Pod, PersistentVolumeClaim)
    controller.finalize(parts.remove_storage)

    @controller.reconcile
    async def reconcile(cluster, ctx):
        size = cluster.spec.replicas
        await parts.scale(ctx, cluster, parts.CASSANDRA, size)
        pods = await parts.pods_of(ctx, cluster)
        leaving = {parts.ordinal(pod) for pod in pods if pod.metadata.deletion_timestamp}
        for claim in await parts.claims_of(ctx, cluster):
            if parts.ordinal(claim) < size:
                continue
            if fixed or parts.ordinal(claim) in leaving:
                await parts.discard(ctx, claim)

    return controller


class TabletsSpec(Model):
    replicas: Count = 3
    replication_factor: Count = 3


class YugabyteCluster(Resource, group=GROUP, version="v1"):
    spec: TabletsSpec
    status: Status


@bug(
    "yugabyte-39",
    "Sieve",
    KIND,
    "https://github.com/yugabyte/yugabyte-operator/issues/39",
    manifest(YugabyteCluster, replicas=3, replicationFactor=3),
)
def missed_scale_up_leaves_too_few_servers(fixed):
    """A size below the replication factor is ignored, so the last size that was seen stays."""
    controller = Controller(YugabyteCluster, owns=[StatefulSet])

    @controller.reconcile
    async def reconcile(cluster, ctx):
        size, least = cluster.spec.replicas, cluster.spec.replication_factor
        if size < least:
            current = await ctx.get(StatefulSet, cluster.metadata.name)
            size = least if fixed or current is None else current.spec.replicas
        await parts.roll_out(ctx, parts.stateful_set(cluster, "yugabytedb/yugabyte:2.6", size))

    return controller


class AnyRacksSpec(Model):
    nodes_per_rack: int = Field(default=1, ge=0, le=5)


class CassandraCluster(Resource, group=GROUP, version="v1"):
    spec: AnyRacksSpec
    status: Status


class OccupiedRacksSpec(Model):
    nodes_per_rack: Count = 1


class CheckedCassandraCluster(Resource, group=GROUP, version="v1", kind="CassandraCluster"):
    spec: OccupiedRacksSpec
    status: Status


@bug(
    "casskop-342",
    "Sieve",
    KIND,
    "https://github.com/Orange-OpenSource/casskop/issues/342",
    manifest(CassandraCluster, nodesPerRack=2),
)
def refused_edit_undoes_a_missed_one(fixed):
    """A scale-down to zero is put back to the last size seen, which undoes a missed edit."""
    # Only the API server sees every edit, so only it can refuse one and keep the one before.
    resource = CheckedCassandraCluster if fixed else CassandraCluster
    controller = Controller(resource, owns=[StatefulSet])

    @controller.reconcile
    async def reconcile(cluster, ctx):
        spec, annotations = cluster.spec, cluster.metadata.annotations
        if spec.nodes_per_rack == 0 and LAST_APPLIED in annotations:
            spec.nodes_per_rack = int(annotations[LAST_APPLIED])
            ctx.event("Refused", "the last node still holds data", warning=True)
        annotations[LAST_APPLIED] = str(spec.nodes_per_rack)
        await parts.roll_out(ctx, parts.stateful_set(cluster, parts.CASSANDRA, spec.nodes_per_rack))

    return controller
