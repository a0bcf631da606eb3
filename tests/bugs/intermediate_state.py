"""A reconcile stops between two writes, and no later one finishes the work."""

from typing import Literal

from kubernetes import client
from pydantic import Field

from tests.bugs import parts
from tests.bugs.catalogue import bug
from tests.bugs.parts import GROUP, Cluster, NifiCluster, RabbitmqCluster, SizeSpec, manifest
from wakeline import Controller, Metadata, Model, ReconcileError, Resource, Status
from wakeline.kinds import ConfigMap, PersistentVolumeClaim, Pod, Secret, StatefulSet

KIND = "intermediate state"


@bug(
    "rabbitmq-782",
    "Sieve",
    KIND,
    "https://github.com/rabbitmq/cluster-operator/issues/782",
    manifest(RabbitmqCluster, storageGi=10),
)
def volume_is_never_grown(fixed):
    """A crash after the StatefulSet is deleted for a resize leaves the volume at its old size."""
    controller = Controller(RabbitmqCluster, owns=[StatefulSet], writes=[PersistentVolumeClaim])
    parts.watch_members(controller, PersistentVolumeClaim)
    controller.finalize(parts.remove_storage)

    @controller.reconcile
    async def reconcile(rabbit, ctx):
        size = rabbit.spec.storage_gi
        current = await ctx.get(StatefulSet, rabbit.metadata.name)
        is_outgrown = current and parts.gibibytes_of(current.spec.volume_claim_templates[0]) < size
        if is_outgrown:
            await ctx.delete(current)  # Its claim template cannot be changed.
        if fixed or is_outgrown:
            await parts.grow_claims(ctx, rabbit, size)
        claim = parts.claim_template(rabbit, size)
        await parts.roll_out(ctx, parts.stateful_set(rabbit, parts.RABBITMQ, claim=claim))

    return controller


class BannerSpec(Model):
    banner: str = Field(default="Welcome", min_length=1, max_length=80)


class RestartStatus(Status):
    needs_restart: bool = False


class NifiNode(Resource, group=GROUP, version="v1"):
    spec: BannerSpec
    status: RestartStatus


@bug(
    "nifikop-49",
    "Sieve",
    KIND,
    "https://github.com/konpyutaika/nifikop/issues/49",
    manifest(NifiNode, banner="Welcome"),
)
def new_configuration_is_never_loaded(fixed):
    """A crash between writing the configuration and noting a restart leaves the Pod on the old."""
    controller = Controller(NifiNode, owns=[ConfigMap, Pod])

    @controller.reconcile
    async def reconcile(nifi, ctx):
        name, banner = nifi.metadata.name, nifi.spec.banner
        config = await ctx.get(ConfigMap, name)
        pod = await ctx.get(Pod, name)
        # NiFi reads its configuration once. The variable stands for what it read at its start.
        loaded = pod.spec.containers[0].env[0].value if pod else banner
        written = config.data.get("banner") if config else banner
        has_changed = banner != (loaded if fixed else written)
        await ctx.ensure(ConfigMap(metadata=Metadata(name=name), data={"banner": banner}))
        if has_changed:
            nifi.status.needs_restart = True
            await ctx.save()

        if pod and nifi.status.needs_restart:
            await parts.discard(ctx, pod)
            parts.report(ctx, False)
            return
        env = [client.V1EnvVar(name="BANNER", value=loaded)]
        pod = await parts.keep_running(ctx, parts.pod(nifi, name, parts.NIFI, env=env))
        nifi.status.needs_restart = False
        parts.report(ctx, parts.is_ready(pod))

    return controller


@bug(
    "nifikop-79",
    "Sieve",
    KIND,
    "https://github.com/konpyutaika/nifikop/issues/79",
    manifest(NifiCluster, replicas=2),
)
def unrecorded_node_is_never_removed(fixed):
    """A crash between creating a Pod and recording its state means no scale-down removes it."""
    controller = Controller(NifiCluster, owns=[Pod])

    @controller.reconcile
    async def reconcile(nifi, ctx):
        states = nifi.status.nodes
        wanted = [f"{nifi.metadata.name}-{each}" for each in range(nifi.spec.replicas)]
        for name in wanted:
            is_new = await ctx.get(Pod, name) is None
            await parts.keep_running(ctx, parts.pod(nifi, name, parts.NIFI))
            if is_new:
                states[name] = "Joined"
                await ctx.save()

        pods = {pod.metadata.name: pod for pod in await ctx.children(Pod)}
        for name, pod in pods.items():
            if fixed:
                states.setdefault(name, "Joined")
            if name not in wanted and states.get(name) == "Joined":
                await parts.discard(ctx, pod)
        nifi.status.nodes = {name: state for name, state in states.items() if name in pods}
        parts.report(ctx, set(pods) == set(wanted) and all(map(parts.is_ready, pods.values())))

    return controller


class RackStatus(Status):
    nodes: int = 0
    """With the one that is leaving."""
    decommission: Literal["Ongoing", "Finalizing"] | None = None


class CassandraRack(Resource, group=GROUP, version="v1"):
    spec: SizeSpec
    status: RackStatus


@bug(
    "casskop-370",
    "Sieve",
    KIND,
    "https://github.com/Orange-OpenSource/casskop/issues/370",
    manifest(CassandraRack, replicas=2),
)
def decommission_never_ends(fixed):
    """A crash between scaling down and recording it leaves a claim, and blocks every later edit."""
    controller = Controller(
        CassandraRack, owns=[StatefulSet], writes=[PersistentVolumeClaim], reads=[Pod]
    )
    parts.watch_members(controller, PersistentVolumeClaim)
    controller.finalize(parts.remove_storage)

    @controller.reconcile
    async def reconcile(rack, ctx):
        status = rack.status
        last = f"{rack.metadata.name}-{status.nodes - 1}"
        if status.decommission == "Ongoing":
            if not fixed and await ctx.get(Pod, last) is None:
                raise ReconcileError(f"cannot ask {last} whether it has left the ring")
            status.decommission = "Finalizing"
        elif status.decommission == "Finalizing":
            if await ctx.get(Pod, last) is None:
                status.decommission = None
                status.nodes -= 1
        elif rack.spec.replicas < status.nodes:
            status.decommission = "Ongoing"
        else:
            status.nodes = rack.spec.replicas

        size = status.nodes - 1 if status.decommission == "Finalizing" else status.nodes
        await parts.scale(ctx, rack, parts.CASSANDRA, size)
        if status.decommission:
            return parts.come_back(ctx)
        for claim in await parts.claims_of(ctx, rack):
            if parts.ordinal(claim) >= size:
                await parts.discard(ctx, claim)
        return None if size == rack.spec.replicas else parts.come_back(ctx)

    return controller


@bug(
    "cass-operator-1023",
    "Sieve",
    KIND,
    "https://k8ssandra.atlassian.net/browse/K8SSAND-1023",
    manifest(Cluster, replicas=1),
)
def keystore_is_never_made(fixed):
    """A crash after the authority's Secret is made leaves the Pods waiting for their keystore."""
    controller = Controller(Cluster, owns=[Secret, StatefulSet])

    @controller.reconcile
    async def reconcile(cluster, ctx):
        authority = parts.name_for(cluster, "ca-keystore")
        keystore = parts.name_for(cluster, "keystore")
        is_new = await ctx.get(Secret, authority) is None
        key = await parts.keep_key(ctx, authority)
        if fixed or is_new:
            await ctx.ensure(Secret(metadata=Metadata(name=keystore), string_data={"key": key}))
        volumes = [parts.secret_volume("keystore", keystore)]
        servers = parts.stateful_set(
            cluster, parts.CASSANDRA, cluster.spec.replicas, volumes=volumes
        )
        await parts.roll_out(ctx, servers)

    return controller


@bug(
    "percona-mongodb-578",
    "Sieve",
    KIND,
    "https://jira.percona.com/browse/K8SPSMDB-578",
    manifest(Cluster, replicas=3),
)
def internal_certificate_is_never_made(fixed):
    """A crash between its two TLS Secrets leaves the cluster running without the internal one."""
    controller = Controller(Cluster, owns=[Secret, StatefulSet])

    @controller.reconcile
    async def reconcile(cluster, ctx):
        public = parts.name_for(cluster, "ssl")
        internal = parts.name_for(cluster, "ssl-internal")
        if fixed or await ctx.get(Secret, public) is None:
            await parts.keep_key(ctx, public)
            await parts.keep_key(ctx, internal)
        volumes = [
            parts.secret_volume("ssl", public),
            parts.secret_volume("ssl-internal", internal, optional=True),
        ]
        servers = parts.stateful_set(cluster, parts.MONGO, cluster.spec.replicas, volumes=volumes)
        await parts.roll_out(ctx, servers)

    return controller
