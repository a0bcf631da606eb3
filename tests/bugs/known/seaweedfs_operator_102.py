"""The reconcile crashes on a filer that leaves out the optional persistence section."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import PersistentVolumeClaim, StatefulSet

REPORT = "https://github.com/seaweedfs/seaweedfs-operator/pull/102"
SAMPLE = {"apiVersion": "seaweedfs.com/v1", "kind": "Seaweed", "metadata": {"name": "files"}}
SAMPLES = [SAMPLE | {"spec": {"filer": {"replicas": 2}}}]


class Persistence(Model):
    enabled: bool = False


class Filer(Model):
    replicas: int = Field(default=1, ge=1, le=5)
    persistence: Persistence | None = None


class SeaweedSpec(Model):
    filer: Filer


class Seaweed(Resource, group="seaweedfs.com", version="v1"):
    spec: SeaweedSpec
    status: Status


def make(fixed: bool) -> Controller:
    seaweeds = Controller(Seaweed, owns=[StatefulSet, PersistentVolumeClaim])

    @seaweeds.reconcile
    async def reconcile(seaweed: Seaweed, ctx: Context) -> None:
        filer, name = seaweed.spec.filer, f"{seaweed.metadata.name}-filer"
        volume = {"name": "data", "emptyDir": {}}
        if (not fixed or filer.persistence is not None) and filer.persistence.enabled:
            claim = {
                "accessModes": ["ReadWriteMany"],
                "resources": {"requests": {"storage": "4Gi"}},
            }
            await ctx.ensure(PersistentVolumeClaim(metadata=Metadata(name=name), spec=claim))
            volume = {"name": "data", "persistentVolumeClaim": {"claimName": name}}
        mount, labels = {"name": "data", "mountPath": "/data"}, {"filer": seaweed.metadata.name}
        container = {"name": "filer", "image": "seaweedfs:3.62", "volumeMounts": [mount]}
        pod = {"containers": [container], "volumes": [volume]}
        template, size = {"metadata": {"labels": labels}, "spec": pod}, filer.replicas
        spec = {"replicas": size, "selector": {"matchLabels": labels}, "template": template}
        child = await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=spec))
        await ctx.prune()
        counts = {child.status.replicas, child.status.updated_replicas, child.status.ready_replicas}
        is_ready = child.status.observed_generation == child.metadata.generation and counts == {
            size
        }
        ctx.set_condition("Ready", is_ready, "Available" if is_ready else "Progressing")

    return seaweeds


def check(*controllers) -> None:
    ending = testing.simulate(SAMPLES, *controllers, allow_failure=True)
    assert ending.get(StatefulSet, "files-filer") is not None
