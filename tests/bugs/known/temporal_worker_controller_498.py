"""A drained version loses its Deployment, but its record stays on the Temporal server."""

import hashlib

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment

REPORT = "https://github.com/temporalio/temporal-worker-controller/pull/498"
SAMPLES = [
    {
        "apiVersion": "temporal.io/v1alpha1",
        "kind": "WorkerDeployment",
        "metadata": {"name": "hello"},
        "spec": {"image": "hello:v1"},
    }
]


class WorkerSpec(Model):
    image: str = Field(pattern=r"^\S+$")


class WorkerDeployment(Resource, group="temporal.io", version="v1alpha1"):
    spec: WorkerSpec
    status: Status


class Temporal:
    async def register(self, worker: str, build: str) -> None: ...
    async def forget(self, worker: str, keep: str | None) -> None: ...


class FakeTemporal:
    def __init__(self) -> None:
        self.versions: set[tuple[str, str]] = set()

    def register(self, worker: str, build: str) -> None:
        self.versions.add((worker, build))

    def forget(self, worker: str, keep: str | None) -> None:
        self.versions = {each for each in self.versions if each[0] != worker or each[1] == keep}

    def inventory(self) -> list[tuple[str, str]]:
        return sorted(self.versions)


def key(obj: Resource) -> str:
    return f"{obj.metadata.namespace}/{obj.metadata.name}"


def deployment(name: str, image: str) -> Deployment:
    labels, pod = {"app": name}, {"containers": [{"name": "main", "image": image}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
    return Deployment(metadata=Metadata(name=name), spec=spec)


def make(fixed: bool) -> Controller:
    services, fakes = {Temporal: Temporal()}, {Temporal: FakeTemporal}
    workers = Controller(WorkerDeployment, owns=[Deployment], services=services, fakes=fakes)

    @workers.reconcile
    async def reconcile(worker: WorkerDeployment, ctx: Context) -> None:
        build = hashlib.sha256(worker.spec.image.encode()).hexdigest()[:8]
        target = await ctx.ensure(deployment(f"{worker.metadata.name}-{build}", worker.spec.image))
        await ctx.service(Temporal).register(key(worker), build)
        if ready := bool(target.status.available_replicas):
            if fixed:
                await ctx.service(Temporal).forget(key(worker), build)
            await ctx.prune()
        ctx.set_condition("Ready", ready, "Current" if ready else "RollingOut")

    @workers.finalize
    async def remove(worker: WorkerDeployment, ctx: Context) -> None:
        await ctx.service(Temporal).forget(key(worker), None)

    return workers


def check(*controllers) -> None:
    steps = [*SAMPLES, SAMPLES[0] | {"spec": {"image": "hello:v2"}}]
    assert len(testing.simulate(steps, *controllers).fakes[Temporal].inventory()) == 1
