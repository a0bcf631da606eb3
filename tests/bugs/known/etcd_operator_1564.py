"""A finished restore is carried out again whenever it is queued, which overwrites newer data."""

from typing import Annotated

from pydantic import Field

from wakeline import Context, Controller, Model, ReconcileError, Resource, Rule, Status, testing
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/coreos/etcd-operator/pull/1564"
SAMPLES = [
    {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "store"},
        "data": {"revision": "0"},
    },
    {
        "apiVersion": "etcd.example.com/v1",
        "kind": "Restore",
        "metadata": {"name": "monday"},
        "spec": {"cluster": "store", "revision": 7},
    },
]


class RestoreSpec(Model):
    cluster: Annotated[
        str,
        Field(pattern=r"^[a-z][a-z0-9]*$", max_length=63),
        Rule("self == oldSelf", "it cannot change"),
    ]
    revision: Annotated[int, Field(ge=0), Rule("self == oldSelf", "it cannot change")]


class RestoreStatus(Status):
    succeeded: bool = False


class Restore(Resource, group="etcd.example.com", version="v1"):
    spec: RestoreSpec
    status: RestoreStatus


def make(fixed: bool) -> Controller:
    restores = Controller(Restore, writes=[ConfigMap])

    @restores.reconcile
    async def restore_once(restore: Restore, ctx: Context) -> None:
        if fixed and restore.status.succeeded:
            return
        store = await ctx.get(ConfigMap, restore.spec.cluster)
        if store is None:
            raise ReconcileError("there is no such cluster")
        if (store.data or {}).get("revision") != str(restore.spec.revision):
            await ctx.patch(store, {"data": {"revision": str(restore.spec.revision)}})
        restore.status.succeeded = True

    return restores


def check(*controllers) -> None:
    newer = SAMPLES[0] | {"data": {"revision": "9"}}
    touched = SAMPLES[1] | {"metadata": {"name": "monday", "labels": {"seen": "yes"}}}
    assert (
        testing.simulate([*SAMPLES, newer, touched], *controllers)
        .get(ConfigMap, "store")
        .data["revision"]
        == "9"
    )
