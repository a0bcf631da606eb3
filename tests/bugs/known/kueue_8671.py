"""On scaling down, a group's Workload only loses its finalizer, and goes on holding quota."""

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Resource,
    Status,
    testing,
)

REPORT = "https://github.com/kubernetes-sigs/kueue/pull/8671"
SAMPLES = [
    {
        "apiVersion": "lws.example.com/v1",
        "kind": "LeaderWorkerSet",
        "metadata": {"name": "nginx"},
        "spec": {"queue": "user-queue", "replicas": 2, "size": 3},
    }
]
IN_USE = "kueue.example.com/in-use"


class SetSpec(Model):
    queue: str = Field(min_length=1)
    replicas: int = Field(default=1, ge=0, le=9)
    size: int = Field(default=1, ge=1)


class LeaderWorkerSet(Resource, group="lws.example.com", version="v1"):
    spec: SetSpec
    status: Status


class WorkloadSpec(Model):
    queue: str
    count: int


class Workload(Resource, group="kueue.example.com", version="v1"):
    spec: WorkloadSpec


async def release(workload: Workload, ctx: Context) -> None:
    if IN_USE in workload.metadata.finalizers:
        others = [each for each in workload.metadata.finalizers if each != IN_USE]
        version = workload.metadata.resource_version
        await ctx.patch(workload, {"metadata": {"finalizers": others, "resourceVersion": version}})


def make(fixed: bool) -> Controller:
    sets = Controller(LeaderWorkerSet, owns=[Workload])

    @sets.reconcile
    async def reconcile(lws: LeaderWorkerSet, ctx: Context) -> None:
        wanted = [f"{lws.metadata.name}-{index}" for index in range(lws.spec.replicas)]
        for workload in await ctx.children(Workload):
            if workload.metadata.deletion_timestamp:
                await release(workload, ctx)
            elif workload.metadata.name not in wanted:
                await release(workload, ctx)
                if fixed:
                    await ctx.delete(workload)
        spec = WorkloadSpec(queue=lws.spec.queue, count=lws.spec.size)
        for name in wanted:
            await ctx.ensure(Workload(metadata=Metadata(name=name, finalizers=[IN_USE]), spec=spec))

    @sets.finalize
    async def finalize(lws: LeaderWorkerSet, ctx: Context) -> None:
        for workload in await ctx.children(Workload, fresh=True):
            await release(workload, ctx)

    return sets


def check(*controllers) -> None:
    smaller = SAMPLES[0] | {"spec": SAMPLES[0]["spec"] | {"replicas": 1}}
    assert len(testing.simulate([*SAMPLES, smaller], *controllers).all(Workload)) == 1
