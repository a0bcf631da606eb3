"""A field is in the schema, and the controller never reads it."""

from kubernetes import client

from tests.bugs import parts
from tests.bugs.catalogue import bug
from tests.bugs.parts import GROUP, Name, manifest
from wakeline import Controller, Metadata, Model, Resource, Status
from wakeline.kinds import Ingress, PodDisruptionBudget, Service, StatefulSet

KIND = "field without effect"


class BudgetsSpec(Model):
    leader_budget: bool = False
    """Whether the leaders have a PodDisruptionBudget."""
    follower_budget: bool = False
    """Whether the followers have one."""


class RedisCluster(Resource, group=GROUP, version="v1"):
    spec: BudgetsSpec
    status: Status


@bug(
    "redis-operator-287",
    "Acto",
    KIND,
    "https://github.com/OT-CONTAINER-KIT/redis-operator/issues/287",
    manifest(RedisCluster),
)
def followers_budget_follows_the_leaders(fixed):
    """The followers' disruption budget goes by the leaders' setting, so their own does nothing."""
    controller = Controller(RedisCluster, owns=[PodDisruptionBudget, StatefulSet])

    @controller.reconcile
    async def reconcile(redis, ctx):
        roles = {"leader": redis.spec.leader_budget, "follower": redis.spec.follower_budget}
        for role in roles:
            if roles[role if fixed else "leader"]:
                selector = client.V1LabelSelector(match_labels=parts.labels_for(redis, role))
                spec = client.V1PodDisruptionBudgetSpec(max_unavailable=1, selector=selector)
                named = Metadata(name=parts.name_for(redis, role))
                await ctx.ensure(PodDisruptionBudget(metadata=named, spec=spec))
        await ctx.prune(PodDisruptionBudget)
        await parts.roll_out(ctx, *(parts.stateful_set(redis, parts.REDIS, role=x) for x in roles))

    return controller


class IngressSpec(Model):
    tls_secret_name: Name | None = None
    """The certificate of the Ingress for SQL."""


class CrdbCluster(Resource, group=GROUP, version="v1"):
    spec: IngressSpec
    status: Status


@bug(
    "cockroach-920",
    "Acto",
    KIND,
    "https://github.com/cockroachdb/cockroach-operator/issues/920",
    manifest(CrdbCluster),
)
def ingress_never_gets_its_certificate(fixed):
    """The name of the TLS Secret never reaches the Ingress for SQL."""
    controller = Controller(CrdbCluster, owns=[Ingress, Service, StatefulSet])

    @controller.reconcile
    async def reconcile(cluster, ctx):
        name, secret = cluster.metadata.name, cluster.spec.tls_secret_name
        port = client.V1ServiceBackendPort(name="client")
        backend = client.V1IngressBackend(
            service=client.V1IngressServiceBackend(name=name, port=port)
        )
        spec = client.V1IngressSpec(default_backend=backend)
        if fixed and secret:
            spec.tls = [client.V1IngressTLS(secret_name=secret)]
        await ctx.ensure(parts.service(cluster, 26257))
        await ctx.ensure(Ingress(metadata=Metadata(name=name), spec=spec))
        await parts.roll_out(ctx, parts.stateful_set(cluster, parts.COCKROACH))

    return controller
