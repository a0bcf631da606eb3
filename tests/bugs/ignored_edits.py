"""A field counts at creation, and an edit of it is accepted and has no effect."""

from typing import Annotated

from tests.bugs import parts
from tests.bugs.catalogue import bug
from tests.bugs.parts import GROUP, Count, Gibibytes, Name, manifest
from wakeline import Controller, Model, PermanentError, Resource, Rule, Status
from wakeline.kinds import PersistentVolumeClaim, Service, StatefulSet

KIND = "ignored edit"
HOSTNAME = "external-dns.alpha.kubernetes.io/hostname"


class DomainSpec(Model):
    domain_name: Name | None = None


class ZookeeperCluster(Resource, group=GROUP, version="v1"):
    spec: DomainSpec
    status: Status


@bug(
    "zookeeper-474",
    "Acto",
    KIND,
    "https://github.com/pravega/zookeeper-operator/issues/474",
    manifest(ZookeeperCluster),
)
def service_keeps_its_first_annotations(fixed):
    """A new domain name never reaches the Service, whose annotations are set only at creation."""
    controller = Controller(ZookeeperCluster, owns=[Service, StatefulSet])

    @controller.reconcile
    async def reconcile(cluster, ctx):
        name, domain = cluster.metadata.name, cluster.spec.domain_name
        annotations = {HOSTNAME: f"{name}.{domain}."} if domain else {}
        if not fixed and (current := await ctx.get(Service, name)):
            annotations = parts.annotations_of(current)
        await ctx.ensure(parts.service(cluster, 2181, annotations=annotations))
        await parts.roll_out(ctx, parts.stateful_set(cluster, parts.ZOOKEEPER))

    return controller


class AnyClassSpec(Model):
    storage_class_name: Name = "standard"


class RabbitmqCluster(Resource, group=GROUP, version="v1"):
    spec: AnyClassSpec
    status: Status


class OneClassSpec(Model):
    storage_class_name: Annotated[Name, Rule("self == oldSelf", "a claim keeps it")] = "standard"


class CheckedRabbitmqCluster(Resource, group=GROUP, version="v1", kind="RabbitmqCluster"):
    spec: OneClassSpec
    status: Status


@bug(
    "rabbitmq-992",
    "Acto",
    KIND,
    "https://github.com/rabbitmq/cluster-operator/issues/992",
    manifest(RabbitmqCluster, storageClassName="standard"),
)
def new_storage_class_is_ignored(fixed):
    """A new storage class is accepted, and neither applied nor refused."""
    resource = CheckedRabbitmqCluster if fixed else RabbitmqCluster
    controller = Controller(resource, owns=[StatefulSet], writes=[PersistentVolumeClaim])
    controller.finalize(parts.remove_storage)

    @controller.reconcile
    async def reconcile(rabbit, ctx):
        storage_class = rabbit.spec.storage_class_name
        for current in await ctx.children(StatefulSet):
            # Its claim template cannot be changed.
            storage_class = current.spec.volume_claim_templates[0].spec.storage_class_name
        claim = parts.claim_template(rabbit, storage_class=storage_class)
        await parts.roll_out(ctx, parts.stateful_set(rabbit, parts.RABBITMQ, claim=claim))

    return controller


class VolumeSpec(Model):
    replicas: Count = 1
    storage_gi: Gibibytes = 1


class RedisCluster(Resource, group=GROUP, version="v1"):
    spec: VolumeSpec
    status: Status


@bug(
    "redis-operator-280",
    "Acto",
    KIND,
    "https://github.com/OT-CONTAINER-KIT/redis-operator/pull/280",
    manifest(RedisCluster, replicas=3, storageGi=1),
)
def new_volume_size_is_dropped(fixed):
    """An edit is applied without its change to the claim template, and nothing says so."""
    controller = Controller(RedisCluster, owns=[StatefulSet], writes=[PersistentVolumeClaim])
    controller.finalize(parts.remove_storage)

    @controller.reconcile
    async def reconcile(redis, ctx):
        wanted = redis.spec.storage_gi
        current = await ctx.get(StatefulSet, redis.metadata.name, fresh=True)
        # A claim template cannot be changed, and the claims outlast a StatefulSet.
        kept = current.spec.volume_claim_templates if current else await parts.claims_of(ctx, redis)
        size = parts.gibibytes_of(kept[0]) if kept else wanted
        claim = parts.claim_template(redis, size)
        servers = parts.stateful_set(redis, parts.REDIS, redis.spec.replicas, claim=claim)
        await parts.roll_out(ctx, servers)
        if fixed and size != wanted:
            raise PermanentError(f"the volumes stay at {size}Gi", reason="CannotResize")

    return controller
