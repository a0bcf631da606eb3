"""Nothing watches the Workloads, so one that is deleted is not made again until the set changes."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing

REPORT = "https://github.com/kubernetes-sigs/kueue/pull/9631"
SET = {
    "apiVersion": "lws.example.com/v1",
    "kind": "LeaderWorkerSet",
    "metadata": {"name": "serve"},
    "spec": {"replicas": 2, "size": 3},
}
SAMPLES = [SET]


class SetSpec(Model):
    replicas: int = Field(default=1, ge=0, le=9)
    size: int = Field(default=1, ge=1, le=9)


class LeaderWorkerSet(Resource, group="lws.example.com", version="v1"):
    spec: SetSpec
    status: Status


class WorkloadSpec(Model):
    pods: int


class Workload(Resource, group="queue.example.com", version="v1"):
    spec: WorkloadSpec


def set_of(workload: Workload) -> list[str]:
    owners = workload.metadata.owner_references
    return [each["name"] for each in owners if each["kind"] == "LeaderWorkerSet"]


def make(fixed: bool) -> Controller:
    sets = Controller(LeaderWorkerSet, writes=[Workload])
    if fixed:
        sets.watches(Workload, set_of)

    @sets.reconcile
    async def reconcile(lws: LeaderWorkerSet, ctx: Context) -> None:
        owner = {
            "apiVersion": SET["apiVersion"],
            "kind": "LeaderWorkerSet",
            "name": lws.metadata.name,
            "uid": lws.metadata.uid,
        }
        names = [f"{lws.metadata.name}-{group}" for group in range(lws.spec.replicas)]
        for name in names:
            metadata = Metadata(name=name, owner_references=[owner])
            await ctx.ensure(Workload(metadata=metadata, spec=WorkloadSpec(pods=lws.spec.size)))
        for workload in await ctx.list(Workload, namespace=lws.metadata.namespace):
            if workload.is_owned_by(lws) and workload.metadata.name not in names:
                await ctx.delete(workload)
        ctx.set_condition("Ready", True, "Queued")

    return sets


def check(*controllers) -> None:
    workload = {
        "apiVersion": "queue.example.com/v1",
        "kind": "Workload",
        "metadata": {"name": "serve-1"},
    }
    ending = testing.simulate([SET, testing.deleted(workload)], *controllers)
    assert ending.get(Workload, "serve-1")
