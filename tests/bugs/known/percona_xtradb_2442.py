"""If the claims already have the new size, the StatefulSet gets an update that is refused."""

from typing import Annotated

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import PersistentVolumeClaim, StatefulSet

REPORT = "https://github.com/percona/percona-xtradb-cluster-operator/pull/2442"
SAMPLE = {"apiVersion": "example.com/v1", "kind": "XtraDB", "metadata": {"name": "main"}}
SAMPLES = [SAMPLE | {"spec": {"replicas": 3, "storageGi": 6}}]
NAME = Rule("self.metadata.name.matches('^[a-z][a-z0-9-]{0,39}$')", "the name is not a short label")


class Spec(Model):
    replicas: int = Field(default=3, ge=1, le=5)
    storage_gi: Annotated[int, Rule("self >= oldSelf")] = Field(default=6, ge=1, le=999)


class XtraDB(Resource, group="example.com", version="v1", rules=[NAME]):
    spec: Spec
    status: Status


def servers(name: str, replicas: int, size: dict) -> StatefulSet:
    labels, pod = {"xtradb": name}, {"containers": [{"name": "mysql", "image": "mysql:8"}]}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": size}
    spec = {"replicas": replicas, "serviceName": name, "selector": {"matchLabels": labels}}
    spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
    spec["volumeClaimTemplates"] = [{"metadata": {"name": "data", "labels": labels}, "spec": claim}]
    spec["persistentVolumeClaimRetentionPolicy"] = {"whenScaled": "Delete"}
    return StatefulSet(metadata=Metadata(name=name), spec=spec)


def gi(claim) -> int:
    return int(claim.spec.resources.requests["storage"].removesuffix("Gi"))


async def claims(db: XtraDB, ctx: Context) -> list[PersistentVolumeClaim]:
    labels = {"xtradb": db.metadata.name}
    namespace = db.metadata.namespace
    return await ctx.list(PersistentVolumeClaim, namespace=namespace, labels=labels, fresh=True)


def make(fixed: bool) -> Controller:
    controller = Controller(XtraDB, owns=[StatefulSet], writes=[PersistentVolumeClaim])
    controller.watches(
        PersistentVolumeClaim, lambda c: [c.metadata.labels["xtradb"]], selector="xtradb"
    )

    @controller.reconcile
    async def reconcile(db: XtraDB, ctx: Context) -> None:
        wanted, size = db.spec.storage_gi, {"requests": {"storage": f"{db.spec.storage_gi}Gi"}}
        small = [claim for claim in await claims(db, ctx) if gi(claim) < wanted]
        for group in await ctx.children(StatefulSet, fresh=True):
            if gi(group.spec.volume_claim_templates[0]) != wanted and (fixed or small):
                await ctx.delete(group)  # Its claim template is immutable. The claims stay.
        for claim in small:
            if claim.status.phase == "Bound":
                await ctx.patch(claim, {"spec": {"resources": size}})
        await ctx.ensure(servers(db.metadata.name, db.spec.replicas, size))

    @controller.finalize
    async def finalize(db: XtraDB, ctx: Context) -> None:
        for each in [*await ctx.children(StatefulSet), *await claims(db, ctx)]:
            await ctx.delete(each)

    return controller


def check(*controllers) -> None:
    metadata = {"name": "data-main-0", "labels": {"xtradb": "main"}}
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "8Gi"}}}
    large = {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": metadata,
        "spec": spec,
    }
    edits = [SAMPLE | {"spec": {"replicas": 1, "storageGi": size}} for size in (6, 8)]
    ending = testing.simulate([large, *edits], *controllers, allow_failure=True)
    assert gi(ending.get(StatefulSet, "main").spec.volume_claim_templates[0]) == 8
