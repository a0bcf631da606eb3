"""The update filter notices a changed spec but lets nothing through, so edits are ignored."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment

REPORT = "https://github.com/rook/rook/pull/5828"
SAMPLES = [
    {
        "apiVersion": "ceph.rook.io/v1",
        "kind": "CephObjectStore",
        "metadata": {"name": "my-store"},
        "spec": {"instances": 1, "port": 80},
    }
]


class StoreSpec(Model):
    instances: int = Field(default=1, ge=1, le=5)
    port: int = Field(default=80, ge=1, le=65535)


class CephObjectStore(Resource, group="ceph.rook.io", version="v1"):
    spec: StoreSpec
    status: Status


def pods(labels: dict[str, str], replicas: int, **container: object) -> dict:
    pod = {"containers": [{"name": "main", **container}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    return {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}


def make(fixed: bool) -> Controller:
    controller = Controller(CephObjectStore, owns=[Deployment])

    def matters(old: CephObjectStore, new: CephObjectStore) -> bool:
        if old.metadata.generation != new.metadata.generation:
            return fixed
        return old.metadata.deletion_timestamp != new.metadata.deletion_timestamp

    controller.filter_updates(CephObjectStore, matters)

    @controller.reconcile
    async def reconcile(store: CephObjectStore, ctx: Context) -> None:
        name, args = store.metadata.name, [f"--port={store.spec.port}"]
        spec = pods({"rgw": name}, store.spec.instances, image="ceph:v15", args=args)
        await ctx.ensure(Deployment(metadata=Metadata(name=f"rgw-{name}"), spec=spec))
        ctx.set_condition("Ready", True, "Reconciled")

    return controller


def check(*controllers) -> None:
    steps = [*SAMPLES, testing.settled(), SAMPLES[0] | {"spec": {"instances": 3, "port": 80}}]
    assert testing.simulate(steps, *controllers).get(Deployment, "rgw-my-store").spec.replicas == 3
