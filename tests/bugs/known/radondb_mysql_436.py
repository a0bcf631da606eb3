"""A smaller storage size is admitted, and then blocks every other change to the cluster."""

from pydantic import Field

from wakeline import Context, Controller, Denied, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import PersistentVolumeClaim, StatefulSet

REPORT = "https://github.com/radondb/radondb-mysql-kubernetes/issues/436"
SAMPLE = {"apiVersion": "example.com/v1", "kind": "Mysql", "metadata": {"name": "main"}}
SAMPLES = [SAMPLE | {"spec": {"replicas": 2, "storageGi": 20}}]
NAME = Rule("self.metadata.name.matches('^[a-z][a-z0-9-]{0,39}$')", "the name is not a short label")


class Spec(Model):
    replicas: int = Field(default=2, ge=1, le=5)
    storage_gi: int = Field(default=20, ge=1, le=999)


class Mysql(Resource, group="example.com", version="v1", rules=[NAME]):
    spec: Spec
    status: Status


def servers(name: str, replicas: int, size: dict) -> StatefulSet:
    labels, pod = {"mysql": name}, {"containers": [{"name": "mysql", "image": "mysql:8"}]}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": size}
    spec = {"replicas": replicas, "serviceName": name, "selector": {"matchLabels": labels}}
    spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
    spec["volumeClaimTemplates"] = [{"metadata": {"name": "data", "labels": labels}, "spec": claim}]
    spec["persistentVolumeClaimRetentionPolicy"] = {"whenScaled": "Delete"}
    return StatefulSet(metadata=Metadata(name=name), spec=spec)


def gi(claim) -> int:
    return int(claim.spec.resources.requests["storage"].removesuffix("Gi"))


async def claims(db: Mysql, ctx: Context) -> list[PersistentVolumeClaim]:
    labels = {"mysql": db.metadata.name}
    namespace = db.metadata.namespace
    return await ctx.list(PersistentVolumeClaim, namespace=namespace, labels=labels, fresh=True)


def make(fixed: bool) -> Controller:
    controller = Controller(Mysql, owns=[StatefulSet], writes=[PersistentVolumeClaim])
    controller.watches(
        PersistentVolumeClaim, lambda c: [c.metadata.labels["mysql"]], selector="mysql"
    )

    @controller.validate
    def validate(db: Mysql, old: Mysql | None) -> None:
        if fixed and old and db.spec.storage_gi < old.spec.storage_gi:
            raise Denied("storage cannot shrink")

    @controller.reconcile
    async def reconcile(db: Mysql, ctx: Context) -> None:
        wanted, size = db.spec.storage_gi, {"requests": {"storage": f"{db.spec.storage_gi}Gi"}}
        small = [claim for claim in await claims(db, ctx) if gi(claim) < wanted]
        for group in await ctx.children(StatefulSet, fresh=True):
            if gi(group.spec.volume_claim_templates[0]) < wanted:
                await ctx.delete(group)  # Its claim template is immutable. The claims stay.
        for claim in small:
            if claim.status.phase == "Bound":
                await ctx.patch(claim, {"spec": {"resources": size}})
        await ctx.ensure(servers(db.metadata.name, db.spec.replicas, size))

    @controller.finalize
    async def finalize(db: Mysql, ctx: Context) -> None:
        for each in [*await ctx.children(StatefulSet), *await claims(db, ctx)]:
            await ctx.delete(each)

    return controller


def check(*controllers) -> None:
    edit = SAMPLE | {"spec": {"replicas": 3, "storageGi": 10}}
    try:
        testing.simulate([*SAMPLES, edit], *controllers)
    except AssertionError as error:
        assert "storage cannot shrink" in str(error), error
