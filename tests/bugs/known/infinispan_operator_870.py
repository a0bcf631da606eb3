"""If the ConfigMap is already there, creating it fails, and the StatefulSet is never made."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import ConfigMap, StatefulSet

REPORT = "https://github.com/infinispan/infinispan-operator/pull/870"
SAMPLES = [
    {
        "apiVersion": "grid.example.com/v1",
        "kind": "Infinispan",
        "metadata": {"name": "grid"},
        "spec": {"replicas": 2},
    }
]


class GridSpec(Model):
    replicas: int = Field(default=1, ge=0, le=5)


class Infinispan(Resource, group="grid.example.com", version="v1"):
    spec: GridSpec
    status: Status


def make(fixed: bool) -> Controller:
    grids = Controller(Infinispan, owns=[ConfigMap, StatefulSet])

    @grids.reconcile
    async def reconcile(grid: Infinispan, ctx: Context) -> None:
        name = grid.metadata.name
        config = ConfigMap(metadata=Metadata(name=f"{name}-configuration"), data={"cluster": name})
        if not fixed and await ctx.get(StatefulSet, name) is None:
            await ctx.create(config)
        await ctx.ensure(config)
        labels = {"infinispan": name}
        source = client.V1EnvFromSource(
            config_map_ref=client.V1ConfigMapEnvSource(name=config.metadata.name)
        )
        server = client.V1Container(name="server", image="infinispan:11", env_from=[source])
        template = client.V1PodTemplateSpec(
            metadata=client.V1ObjectMeta(labels=labels), spec=client.V1PodSpec(containers=[server])
        )
        spec = client.V1StatefulSetSpec(
            replicas=grid.spec.replicas,
            service_name=name,
            selector=client.V1LabelSelector(match_labels=labels),
            template=template,
        )
        made = await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=spec))
        formed = (made.status.ready_replicas or 0) == grid.spec.replicas
        ctx.set_condition("Ready", formed, "WellFormed" if formed else "Forming")

    return grids


def check(*controllers) -> None:
    gone = testing.deleted(
        {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "grid"}}
    )
    assert testing.simulate([*SAMPLES, gone], *controllers).get(StatefulSet, "grid")
