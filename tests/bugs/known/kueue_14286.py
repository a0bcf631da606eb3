"""Failing to create one Workload cancels the deletion of surplus ones, which keep their quota."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, ReconcileError, Resource, Status, testing

REPORT = "https://github.com/kubernetes-sigs/kueue/pull/14306"


class LeaderWorkerSetSpec(Model):
    replicas: int = Field(ge=0, le=9)
    queue: str


class LeaderWorkerSet(Resource, group="kueue.example.com", version="v1"):
    spec: LeaderWorkerSetSpec
    status: Status


class WorkloadSpec(Model):
    queue: str


class Workload(Resource, group="kueue.example.com", version="v1"):
    spec: WorkloadSpec


def manifest(kind: str, name: str, **spec) -> dict:
    version = "kueue.example.com/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


SAMPLES = [manifest("LeaderWorkerSet", "serve", replicas=3, queue="gpus")]


def make(fixed: bool) -> Controller:
    sets = Controller(LeaderWorkerSet, owns=[Workload])

    @sets.reconcile
    async def reconcile(lws: LeaderWorkerSet, ctx: Context) -> None:
        names = [f"{lws.metadata.name}-{index}" for index in range(lws.spec.replicas)]
        spec, errors = WorkloadSpec(queue=lws.spec.queue), []
        for name in names:
            try:
                await ctx.ensure(Workload(metadata=Metadata(name=name), spec=spec))
            except ReconcileError as error:
                errors.append(str(error))
        if fixed or not errors:
            for workload in await ctx.children(Workload):
                if workload.metadata.name not in names:
                    await ctx.delete(workload)
        if errors:
            raise ReconcileError("; ".join(errors))
        ctx.set_condition("Ready", True, "Queued")

    return sets


def check(*controllers) -> None:
    other = manifest("Workload", "serve-0", queue="other")
    smaller = manifest("LeaderWorkerSet", "serve", replicas=2, queue="gpus")
    ending = testing.simulate([other, *SAMPLES, smaller], *controllers)
    assert ending.get(Workload, "serve-2") is None
