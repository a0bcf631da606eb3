"""What the controllers share. None of the bugs is in here."""

from typing import Annotated

from kubernetes import client
from kubernetes.utils.quantity import parse_quantity
from pydantic import Field

from wakeline import Metadata, Model, Poll, Resource, Rule, Status
from wakeline.kinds import PersistentVolumeClaim, Pod, Secret, Service, StatefulSet

GROUP = "bugs.example.com"
CLUSTER = f"{GROUP}/cluster"
ROLE = f"{GROUP}/role"

CASSANDRA = "cassandra:4.1"
COCKROACH = "cockroachdb/cockroach:v21.2.3"
MONGO = "mongo:4.4"
NIFI = "apache/nifi:1.15.3"
RABBITMQ = "rabbitmq:3.9"
REDIS = "redis:6.2"
ZOOKEEPER = "zookeeper:3.8"

Count = Annotated[int, Field(ge=1, le=5)]
Gibibytes = Annotated[int, Field(ge=1, le=100)]
Image = Annotated[str, Field(pattern=r"^\S+$", max_length=200)]
Name = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$", max_length=63)]


class SizeSpec(Model):
    replicas: Count = 1


class Cluster(Resource, group=GROUP, version="v1"):
    spec: SizeSpec
    status: Status


class StorageSpec(Model):
    storage_gi: Annotated[Gibibytes, Rule("self >= oldSelf", "a volume cannot shrink")] = 10


class RabbitmqCluster(Resource, group=GROUP, version="v1"):
    spec: StorageSpec
    status: Status


class NodesStatus(Status):
    nodes: dict[str, str] = Field(default_factory=dict)
    """How far each node has got with joining, by the name of its Pod."""


class NifiCluster(Resource, group=GROUP, version="v1"):
    spec: SizeSpec
    status: NodesStatus


def manifest(resource, **spec):
    return {
        "apiVersion": resource.__kind__.api_version,
        "kind": resource.__kind__.name,
        "metadata": {"name": "demo", "namespace": "default"},
        "spec": spec,
    }


# Builders


def labels_for(owner, role=None):
    return {CLUSTER: owner.metadata.name} | ({ROLE: role} if role else {})


def name_for(owner, role=None):
    return f"{owner.metadata.name}-{role}" if role else owner.metadata.name


def stateful_set(
    owner,
    image,
    replicas=1,
    *,
    role=None,
    claim=None,
    volumes=(),
    args=None,
    env=None,
    annotations=None,
    node_selector=None,
):
    name, labels = name_for(owner, role), labels_for(owner, role)
    mounted = [each.name for each in volumes] + ([claim.metadata.name] if claim else [])
    mounts = [client.V1VolumeMount(name=each, mount_path=f"/mnt/{each}") for each in mounted]
    container = client.V1Container(
        name="server", image=image, args=args, env=env, volume_mounts=mounts or None
    )
    template = client.V1PodTemplateSpec(
        metadata=client.V1ObjectMeta(labels=labels, annotations=annotations or None),
        spec=client.V1PodSpec(
            containers=[container],
            volumes=list(volumes) or None,
            node_selector=node_selector or None,
        ),
    )
    spec = client.V1StatefulSetSpec(
        replicas=replicas,
        service_name=name,
        # Under OrderedReady, a Pod that never becomes ready is not replaced by a better template.
        pod_management_policy="Parallel",
        selector=client.V1LabelSelector(match_labels=labels),
        template=template,
        volume_claim_templates=[claim] if claim else None,
    )
    return StatefulSet(metadata=Metadata(name=name), spec=spec)


def claim_template(owner, gibibytes=1, *, storage_class=None, labels=None):
    return client.V1PersistentVolumeClaim(
        metadata=client.V1ObjectMeta(name="data", labels=labels_for(owner) | (labels or {})),
        spec=client.V1PersistentVolumeClaimSpec(
            access_modes=["ReadWriteOnce"],
            storage_class_name=storage_class,
            resources=client.V1VolumeResourceRequirements(requests={"storage": f"{gibibytes}Gi"}),
        ),
    )


def secret_volume(name, secret, *, optional=None):
    source = client.V1SecretVolumeSource(secret_name=secret, optional=optional)
    return client.V1Volume(name=name, secret=source)


def config_volume(name, config_map):
    return client.V1Volume(name=name, config_map=client.V1ConfigMapVolumeSource(name=config_map))


def pod(owner, name, image, *, env=None):
    container = client.V1Container(name="server", image=image, env=env)
    return Pod(
        metadata=Metadata(name=name, labels=labels_for(owner)),
        spec=client.V1PodSpec(containers=[container]),
    )


def service(owner, port, *, annotations=None):
    return Service(
        metadata=Metadata(name=owner.metadata.name, annotations=annotations or {}),
        spec=client.V1ServiceSpec(
            selector=labels_for(owner), ports=[client.V1ServicePort(name="client", port=port)]
        ),
    )


# Reading


def ordinal(pod_or_claim):
    return int(pod_or_claim.metadata.name.rpartition("-")[2])


def gibibytes_of(claim):
    return int(parse_quantity(claim.spec.resources.requests["storage"])) // 2**30


def annotations_of(child):
    """Without those that Wakeline keeps for itself."""
    found = child.metadata.annotations if child else {}
    return {key: value for key, value in found.items() if not key.startswith("wakeline/")}


def is_ready(pod):
    conditions = pod.status.conditions or []
    is_up = any(each.type == "Ready" and each.status == "True" for each in conditions)
    return is_up and not pod.metadata.deletion_timestamp


def is_rolled_out(servers):
    status = servers.status
    counts = {status.replicas, status.ready_replicas, status.updated_replicas}
    is_current = status.observed_generation == servers.metadata.generation
    return is_current and all((each or 0) == servers.spec.replicas for each in counts)


def watch_members(controller, *kinds):
    """A StatefulSet's Pods and claims are not the controller's children, so they go by label."""

    def cluster_of(member):
        return [name] if (name := member.metadata.labels.get(CLUSTER)) else []

    for kind in kinds:
        controller.watches(kind, cluster_of, selector=CLUSTER)


async def claims_of(ctx, owner, labels=None):
    """Never from the cache, since data is deleted by what this returns."""
    return await ctx.list(
        PersistentVolumeClaim,
        namespace=owner.metadata.namespace,
        labels=labels or labels_for(owner),
        fresh=True,
    )


async def pods_of(ctx, owner):
    return await ctx.list(Pod, namespace=owner.metadata.namespace, labels=labels_for(owner))


# Steps


def report(ctx, ready):
    ctx.set_condition("Ready", ready, "Available" if ready else "Progressing")


def come_back(ctx):
    report(ctx, False)
    return Poll(after=5)


async def roll_out(ctx, *wanted):
    """Ensure StatefulSets. It reports and returns whether all of them are ready."""
    found = [await ctx.ensure(each) for each in wanted]
    ready = all(map(is_rolled_out, found))
    report(ctx, ready)
    return ready


async def scale(ctx, owner, image, replicas):
    """Roll out servers with claims, but start none on a claim that is being deleted."""
    current = await ctx.get(StatefulSet, owner.metadata.name)
    started = current.spec.replicas if current else 0
    going = [ordinal(x) for x in await claims_of(ctx, owner) if x.metadata.deletion_timestamp]
    possible = min([replicas, *(each for each in going if each >= started)])
    ready = await roll_out(ctx, stateful_set(owner, image, possible, claim=claim_template(owner)))
    report(ctx, ready and possible == replicas)


async def keep_running(ctx, wanted):
    """Ensure a bare Pod. Nothing else would replace one that was evicted."""
    found = await ctx.ensure(wanted)
    if found.status.phase in ("Failed", "Succeeded"):
        await discard(ctx, found)
    return found


async def keep_key(ctx, name):
    """Ensure a Secret with a key that is generated once, and return the key."""
    stored = await ctx.get(Secret, name)
    key = (stored and stored.text("key")) or await ctx.password()
    await ctx.ensure(Secret(metadata=Metadata(name=name), string_data={"key": key}))
    return key


async def discard(ctx, found):
    if not found.metadata.deletion_timestamp:
        await ctx.delete(found)


async def grow_claims(ctx, owner, gibibytes):
    patch = {"spec": {"resources": {"requests": {"storage": f"{gibibytes}Gi"}}}}
    for claim in await claims_of(ctx, owner):
        # The API server resizes only a claim that is bound.
        if claim.status.phase == "Bound" and gibibytes_of(claim) < gibibytes:
            await ctx.patch(claim, patch)


async def remove_storage(owner, ctx, labels=None):
    """A finalizer. The StatefulSet goes first, or it would make the claims again."""
    servers = await ctx.children(StatefulSet, fresh=True)
    for each in servers:
        await discard(ctx, each)
    claims = await claims_of(ctx, owner, labels)
    for each in claims:
        await discard(ctx, each)
    return Poll(after=5) if servers or claims else None
