"""A Memcached is a Deployment and a Service. `kubectl scale` and autoscalers work on it."""

from typing import Annotated

from kubernetes import client
from pydantic import Field

from wakeline import Column, Context, Controller, Metadata, Model, Resource, Rule, Scale, Status
from wakeline.kinds import Deployment, Service

PORT = 11211


class MemcachedSpec(Model):
    size: int = Field(default=1, ge=0, le=9)
    """How many servers."""
    image: str = "memcached:1.6"
    megabytes: Annotated[int, Rule("self >= oldSelf", "a smaller cache would evict")] = 64
    resources: client.V1ResourceRequirements | None = None
    expose: bool = True
    """Whether it has a Service."""


class MemcachedStatus(Status):
    replicas: int = 0
    ready_replicas: int = 0
    selector: str | None = None


class Memcached(
    Resource,
    group="cache.example.com",
    version="v1alpha1",
    scale=Scale(spec=".spec.size", selector=".status.selector"),
    columns=[Column("Size", ".spec.size", "integer"), Column("Ready", ".status.readyReplicas")],
):
    spec: MemcachedSpec
    status: MemcachedStatus


memcacheds = Controller(Memcached, owns=[Deployment, Service])


@memcacheds.reconcile
async def reconcile(cache: Memcached, ctx: Context) -> None:
    named, labels = Metadata(name=cache.metadata.name), {"memcached": cache.metadata.name}
    deployment = await ctx.ensure(Deployment(metadata=named, spec=servers(cache.spec, labels)))
    if cache.spec.expose:
        spec = client.V1ServiceSpec(selector=labels, ports=[client.V1ServicePort(port=PORT)])
        await ctx.ensure(Service(metadata=named, spec=spec))
    await ctx.prune()

    cache.status.selector = f"memcached={cache.metadata.name}"
    cache.status.replicas = deployment.status.replicas or 0
    cache.status.ready_replicas = deployment.status.ready_replicas or 0
    is_current = deployment.status.observed_generation == deployment.metadata.generation
    # Pods of the old template are ready too, so all must be of the new one.
    counts = cache.status.replicas, cache.status.ready_replicas, deployment.status.updated_replicas
    is_ready = is_current and all((each or 0) == cache.spec.size for each in counts)
    ctx.set_condition("Ready", is_ready, "Available" if is_ready else "Progressing")


def servers(spec: MemcachedSpec, labels: dict[str, str]) -> client.V1DeploymentSpec:
    container = client.V1Container(
        name="memcached",
        image=spec.image,
        args=[f"--memory-limit={spec.megabytes}"],
        ports=[client.V1ContainerPort(container_port=PORT)],
        resources=spec.resources,
    )
    return client.V1DeploymentSpec(
        replicas=spec.size,
        selector=client.V1LabelSelector(match_labels=labels),
        template=client.V1PodTemplateSpec(
            metadata=client.V1ObjectMeta(labels=labels),
            spec=client.V1PodSpec(containers=[container]),
        ),
    )
