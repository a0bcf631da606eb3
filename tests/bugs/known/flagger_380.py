"""A release that skips analysis still waits for a healthy primary, so it cannot mend one."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, ReconcileError, Resource, Status, testing
from wakeline.kinds import Deployment

REPORT = "https://github.com/fluxcd/flagger/pull/389"
CANARY = {
    "apiVersion": "flagger.app/v1beta1",
    "kind": "Canary",
    "metadata": {"name": "podinfo"},
    "spec": {"image": "podinfo:6.0.0"},
}
SAMPLES = [CANARY]


class CanarySpec(Model):
    image: str = Field(pattern=r"^\S+$")
    skip_analysis: bool = False


class Canary(Resource, group="flagger.app", version="v1beta1"):
    spec: CanarySpec
    status: Status


def deployment(name: str, image: str) -> Deployment:
    labels, pod = {"app": name}, {"containers": [{"name": "main", "image": image}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
    return Deployment(metadata=Metadata(name=name), spec=spec)


def rolled_out(child: Deployment) -> bool:
    status = child.status
    counts = {status.replicas, status.updated_replicas, status.ready_replicas}
    return status.observed_generation == child.metadata.generation and counts == {2}


def make(fixed: bool) -> Controller:
    canaries = Controller(Canary, owns=[Deployment])

    @canaries.reconcile
    async def reconcile(canary: Canary, ctx: Context) -> None:
        name, wanted, skips = canary.metadata.name, canary.spec.image, canary.spec.skip_analysis
        primary = await ctx.get(Deployment, f"{name}-primary")
        image = primary.spec.template.spec.containers[0].image if primary else wanted
        if image != wanted:
            if not (fixed and skips) and not rolled_out(primary):
                raise ReconcileError("an analysis needs a healthy primary to compare with")
            if skips or rolled_out(await ctx.ensure(deployment(f"{name}-canary", wanted))):
                image = wanted
        primary = await ctx.ensure(deployment(f"{name}-primary", image))
        await ctx.prune()
        done = image == wanted and rolled_out(primary)
        ctx.set_condition("Ready", done, "Promoted" if done else "Progressing")

    return canaries


def check(*controllers) -> None:
    broken = CANARY | {"spec": {"image": "podinfo-missing", "skipAnalysis": True}}
    mended = CANARY | {"spec": {"image": "podinfo:6.0.1", "skipAnalysis": True}}
    primary = testing.simulate([broken, mended], *controllers).get(Deployment, "podinfo-primary")
    assert primary.spec.template.spec.containers[0].image == "podinfo:6.0.1"
