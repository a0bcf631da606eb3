"""A controller reads a state that has passed, and destroys what has come since."""

from tests.bugs import parts
from tests.bugs.catalogue import bug
from tests.bugs.parts import GROUP, Cluster, RabbitmqCluster, manifest
from wakeline import Controller, ReconcileError
from wakeline.kinds import PersistentVolumeClaim, Pod, StatefulSet

KIND = "stale state"
UID = f"{GROUP}/uid"


@bug(
    "zookeeper-312",
    "Sieve",
    KIND,
    "https://github.com/pravega/zookeeper-operator/issues/312",
    manifest(Cluster, replicas=1),
)
def successors_claims_are_deleted(fixed):
    """An old view of a deleted cluster deletes the claims of a new one with the same name."""
    controller = Controller(Cluster, owns=[StatefulSet], writes=[PersistentVolumeClaim])

    @controller.reconcile
    async def reconcile(cluster, ctx):
        claim = parts.claim_template(cluster, labels={UID: cluster.metadata.uid})
        servers = parts.stateful_set(cluster, parts.ZOOKEEPER, cluster.spec.replicas, claim=claim)
        await parts.roll_out(ctx, servers)

    @controller.finalize
    async def finalize(cluster, ctx):
        labels = parts.labels_for(cluster)
        if fixed:
            labels[UID] = cluster.metadata.uid
        return await parts.remove_storage(cluster, ctx, labels)

    return controller


@bug(
    "rabbitmq-653",
    "Sieve",
    KIND,
    "https://github.com/rabbitmq/cluster-operator/issues/653",
    manifest(RabbitmqCluster, storageGi=10),
)
def old_size_is_taken_for_a_resize(fixed):
    """An old view of the volume's size is taken for a resize, and the StatefulSet is deleted."""
    controller = Controller(RabbitmqCluster, owns=[StatefulSet], writes=[PersistentVolumeClaim])
    parts.watch_members(controller, PersistentVolumeClaim)
    controller.finalize(parts.remove_storage)

    @controller.reconcile
    async def reconcile(rabbit, ctx):
        size = rabbit.spec.storage_gi
        current = await ctx.get(StatefulSet, rabbit.metadata.name)
        actual = parts.gibibytes_of(current.spec.volume_claim_templates[0]) if current else size
        if fixed and actual > size:
            raise ReconcileError(f"a volume of {actual}Gi cannot shrink to {size}Gi")
        if actual != size:
            await ctx.delete(current)  # Its claim template cannot be changed.
        await parts.grow_claims(ctx, rabbit, size)
        claim = parts.claim_template(rabbit, size)
        await parts.roll_out(ctx, parts.stateful_set(rabbit, parts.RABBITMQ, claim=claim))

    return controller


@bug(
    "cassandra-operator-407",
    "Sieve",
    KIND,
    "https://github.com/instaclustr/cassandra-operator/issues/407",
    manifest(Cluster, replicas=2),
)
def new_pods_claim_is_deleted(fixed):
    """An old view of a terminating Pod deletes the claim of the Pod that has taken its name."""
    controller = Controller(Cluster, owns=[StatefulSet], writes=[PersistentVolumeClaim])
    parts.watch_members(controller, Pod, PersistentVolumeClaim)
    controller.finalize(parts.remove_storage)

    @controller.reconcile
    async def reconcile(cluster, ctx):
        size = cluster.spec.replicas
        await parts.scale(ctx, cluster, parts.CASSANDRA, size)
        pods = await parts.pods_of(ctx, cluster)
        leaving = {parts.ordinal(pod) for pod in pods if pod.metadata.deletion_timestamp}
        if fixed:
            leaving -= set(range(size))
        for claim in await parts.claims_of(ctx, cluster):
            if parts.ordinal(claim) in leaving or parts.ordinal(claim) >= size:
                await parts.discard(ctx, claim)

    return controller
