"""Cleanup is armed only after the external Service is made, so a failure there leaks the volume."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import PersistentVolumeClaim, Service

REPORT = "https://github.com/infinispan/infinispan-operator/issues/334"
SAMPLES = [
    {
        "apiVersion": "grid.example.com/v1",
        "kind": "Infinispan",
        "metadata": {"name": "grid"},
        "spec": {"port": 11222},
    }
]


class GridSpec(Model):
    port: int = Field(default=11222, ge=1, le=65535)


class GridStatus(Status):
    cleanup_armed: bool = False


class Infinispan(Resource, group="grid.example.com", version="v1"):
    spec: GridSpec
    status: GridStatus


def make(fixed: bool) -> Controller:
    grids = Controller(Infinispan, owns=[Service], writes=[PersistentVolumeClaim])
    grids.watches(PersistentVolumeClaim, lambda claim: [claim.metadata.name.removeprefix("data-")])

    @grids.reconcile
    async def reconcile(grid: Infinispan, ctx: Context) -> None:
        name, labels = grid.metadata.name, {"infinispan": grid.metadata.name}
        size = client.V1VolumeResourceRequirements(requests={"storage": "1Gi"})
        volume = client.V1PersistentVolumeClaimSpec(access_modes=["ReadWriteOnce"], resources=size)
        await ctx.ensure(
            PersistentVolumeClaim(
                metadata=Metadata(name=f"data-{name}", labels=labels), spec=volume
            )
        )
        spec = client.V1ServiceSpec(
            selector=labels, ports=[client.V1ServicePort(port=grid.spec.port)]
        )
        await ctx.ensure(Service(metadata=Metadata(name=f"{name}-external"), spec=spec))
        if not fixed:
            grid.status.cleanup_armed = True
        ctx.set_condition("Ready", True, "Exposed")

    @grids.finalize
    async def clean_up(grid: Infinispan, ctx: Context) -> None:
        if fixed or grid.status.cleanup_armed:
            claim = await ctx.get(PersistentVolumeClaim, f"data-{grid.metadata.name}", fresh=True)
            if claim and claim.metadata.labels.get("infinispan") == grid.metadata.name:
                await ctx.delete(claim)

    return grids


def check(*controllers) -> None:
    taken = {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "grid-external"},
        "spec": {"ports": [{"port": 80}]},
    }
    ending = testing.simulate(
        [taken, *SAMPLES, testing.deleted(SAMPLES[0])], *controllers, allow_failure=True
    )
    assert not ending.all(PersistentVolumeClaim)
