"""An error is reported in an Event and not returned, so the failed reconcile is never retried."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing

REPORT = "https://github.com/kubernetes-sigs/cluster-api/pull/2740"


class MachineDeploymentSpec(Model):
    replicas: int = Field(ge=0, le=9)
    version: str


class MachineDeployment(Resource, group="cluster.example.com", version="v1"):
    spec: MachineDeploymentSpec
    status: Status


class MachineSetSpec(Model):
    replicas: int
    version: str


class MachineSet(Resource, group="cluster.example.com", version="v1"):
    spec: MachineSetSpec


def manifest(kind: str, name: str, **spec) -> dict:
    version = "cluster.example.com/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


SAMPLES = [manifest("MachineDeployment", "workers", replicas=2, version="v1.17.3")]


def make(fixed: bool) -> Controller:
    deployments = Controller(MachineDeployment, owns=[MachineSet])

    @deployments.reconcile
    async def reconcile(machines: MachineDeployment, ctx: Context) -> None:
        spec = MachineSetSpec(replicas=machines.spec.replicas, version=machines.spec.version)
        try:
            await ctx.ensure(MachineSet(metadata=Metadata(name=machines.metadata.name), spec=spec))
        except Exception:
            ctx.event("ReconcileError", "The MachineSet could not be written")
            if fixed:
                raise

    return deployments


def check(*controllers) -> None:
    steps = [*SAMPLES, manifest("MachineDeployment", "workers", replicas=3, version="v1.17.3")]
    for effect in range(1, 5):
        ending = testing.simulate(steps, *controllers, faults=f"error-before:{effect}")
        assert ending.get(MachineSet, "workers").spec.replicas == 3
