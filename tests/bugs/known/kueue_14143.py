"""A Workload gets its new queue and its gate in two writes, and can be admitted between them."""

from typing import Annotated

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing

REPORT = "https://github.com/kubernetes-sigs/kueue/pull/14143"
QUEUE = {"apiVersion": "queue.example.com/v1", "kind": "LocalQueue", "metadata": {"name": "main"}}
SET = {
    "apiVersion": "lws.example.com/v1",
    "kind": "LeaderWorkerSet",
    "metadata": {"name": "serve"},
    "spec": {"queueName": "main"},
}
SAMPLES = [QUEUE, SET]


class Placement(Model):
    queue_name: Annotated[str, Field(pattern="^[a-z][a-z0-9-]{0,62}$")]
    gated_by: str | None = None
    """Who holds back the admission. It has no effect on a Workload that is admitted already."""


class LeaderWorkerSet(Resource, group="lws.example.com", version="v1"):
    spec: Placement
    status: Status


class LocalQueue(Resource, group="queue.example.com", version="v1"):
    pass


class WorkloadStatus(Status):
    admitted: bool = False


class Workload(Resource, group="queue.example.com", version="v1"):
    spec: Placement
    status: WorkloadStatus = Field(default_factory=WorkloadStatus)


def make(fixed: bool) -> list[Controller]:
    sets = Controller(LeaderWorkerSet, owns=[Workload])
    scheduler = Controller(Workload)
    scheduler.watches(LocalQueue, named_by="spec.queueName")
    scheduler.depends_on_history(Workload, "status.admitted")  # An admission is for good.

    @sets.reconcile
    async def place(lws: LeaderWorkerSet, ctx: Context) -> None:
        name, queue = lws.metadata.name, lws.spec.queue_name
        existing = await ctx.get(Workload, name)
        if not fixed and existing and existing.spec.queue_name != queue:
            moved = Placement(queue_name=queue, gated_by=existing.spec.gated_by)
            await ctx.ensure(Workload(metadata=Metadata(name=name), spec=moved))
        await ctx.ensure(Workload(metadata=Metadata(name=name), spec=lws.spec))
        ctx.set_condition("Ready", True, "Queued")

    @scheduler.reconcile
    async def admit(workload: Workload, ctx: Context) -> None:
        if not workload.spec.gated_by and await ctx.get(LocalQueue, workload.spec.queue_name):
            workload.status.admitted = True

    return [sets, scheduler]


def check(*controllers) -> None:
    waiting = SET | {"spec": {"queueName": "planned"}}
    gated = SET | {"spec": {"queueName": "main", "gatedBy": "example.com/budget"}}
    for effect in range(1, 6):
        fault = f"error-before:{effect}"
        ending = testing.simulate([QUEUE, waiting, gated], *controllers, faults=fault)
        assert not ending.get(Workload, "serve").status.admitted, f"admitted after {fault}"
