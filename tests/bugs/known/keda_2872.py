"""A ScaledObject that restores its target's size cannot be deleted if it never had a target."""

from typing import Annotated

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import Deployment, HorizontalPodAutoscaler

REPORT = "https://github.com/kedacore/keda/issues/2872"
NAME = r"^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$"
LABELS = {"app": "worker"}
TEMPLATE = {"metadata": {"labels": LABELS}, "spec": {"containers": [{"name": "a", "image": "a:1"}]}}
SAMPLES = [
    {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "worker"},
        "spec": {"replicas": 1, "selector": {"matchLabels": LABELS}, "template": TEMPLATE},
    },
    {
        "apiVersion": "keda.sh/v1alpha1",
        "kind": "ScaledObject",
        "metadata": {"name": "worker"},
        "spec": {"target": "worker", "maxReplicaCount": 5},
    },
]


class ScaledObjectSpec(Model):
    target: Annotated[str, Rule("self == oldSelf", "it cannot change")] = Field(pattern=NAME)
    max_replica_count: int = Field(default=10, ge=1, le=100)
    restore_to_original_replica_count: bool = False


class ScaledObjectStatus(Status):
    original: dict[str, int] | None = None


class ScaledObject(Resource, group="keda.sh", version="v1alpha1"):
    spec: ScaledObjectSpec
    status: ScaledObjectStatus


def make(fixed: bool) -> Controller:
    controller = Controller(ScaledObject, owns=[HorizontalPodAutoscaler], writes=[Deployment])
    controller.watches(Deployment, named_by="spec.target")

    @controller.reconcile
    async def reconcile(scaled: ScaledObject, ctx: Context) -> None:
        name = scaled.spec.target
        if target := await ctx.get(Deployment, name):
            if scaled.status.original is None:
                scaled.status.original = {"replicas": target.spec.replicas}
                await ctx.save()
            ref = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
            spec = {"scaleTargetRef": ref, "maxReplicas": scaled.spec.max_replica_count}
            await ctx.ensure(HorizontalPodAutoscaler(metadata=Metadata(name=name), spec=spec))
        await ctx.prune()
        ctx.set_condition("Ready", bool(target), "Scaling" if target else "TargetMissing")

    @controller.finalize
    async def restore(scaled: ScaledObject, ctx: Context) -> None:
        original = scaled.status.original
        if not scaled.spec.restore_to_original_replica_count or (fixed and original is None):
            return
        replicas = original["replicas"]
        target = await ctx.get(Deployment, scaled.spec.target, fresh=True)
        if target and await ctx.children(HorizontalPodAutoscaler):
            await ctx.patch(target, {"spec": {"replicas": replicas}})

    return controller


def check(*controllers) -> None:
    scaled = SAMPLES[1] | {"spec": {"target": "gone", "restoreToOriginalReplicaCount": True}}
    assert not testing.simulate([scaled, testing.deleted(scaled)], *controllers).all(ScaledObject)
