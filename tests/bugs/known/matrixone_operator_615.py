"""A change in the log stores does not reconcile the compute set whose configuration lists them."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, ReconcileError, Resource, Status, testing
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/matrixorigin/matrixone-operator/issues/615"
SAMPLES = [
    {
        "apiVersion": "kruise.example.com/v1",
        "kind": "LogStore",
        "metadata": {"name": "log"},
        "spec": {"replicas": 3},
    },
    {
        "apiVersion": "mo.example.com/v1",
        "kind": "ComputeSet",
        "metadata": {"name": "cn"},
        "spec": {"logStore": "log"},
    },
]


class StoreSpec(Model):
    replicas: int = Field(default=3, ge=1, le=7)
    reserve_ordinals: list[int] = Field(default=[])


class LogStore(Resource, group="kruise.example.com", version="v1"):
    spec: StoreSpec


class ComputeSpec(Model):
    log_store: str = Field(pattern=r"^[a-z][a-z0-9]*$", max_length=63)


class ComputeSet(Resource, group="mo.example.com", version="v1"):
    spec: ComputeSpec
    status: Status


def make(fixed: bool) -> Controller:
    sets = Controller(ComputeSet, owns=[ConfigMap], reads=[LogStore])
    if fixed:
        sets.watches(LogStore, named_by="spec.logStore")

    @sets.reconcile
    async def configure(compute: ComputeSet, ctx: Context) -> None:
        store = await ctx.get(LogStore, compute.spec.log_store)
        if store is None:
            raise ReconcileError("the log store is missing")
        count, reserved = store.spec.replicas, store.spec.reserve_ordinals
        ordinals = [each for each in range(count + len(reserved)) if each not in reserved][:count]
        peers = ",".join(f"{store.metadata.name}-{each}" for each in ordinals)
        await ctx.ensure(
            ConfigMap(metadata=Metadata(name=compute.metadata.name), data={"peers": peers})
        )

    return sets


def check(*controllers) -> None:
    ending = testing.simulate(
        [*SAMPLES, SAMPLES[0] | {"spec": {"replicas": 3, "reserveOrdinals": [1]}}], *controllers
    )
    assert ending.get(ConfigMap, "cn").data["peers"] == "log-0,log-2,log-3"
