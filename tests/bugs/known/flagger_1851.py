"""During a promotion, the status says that the canary has no traffic, though it still has some."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import ConfigMap, Deployment

REPORT = "https://github.com/fluxcd/flagger/pull/1851"
CANARY = {
    "apiVersion": "flagger.app/v1beta1",
    "kind": "Canary",
    "metadata": {"name": "podinfo"},
    "spec": {"image": "podinfo:6.0.0", "maxWeight": 50},
}
SAMPLES = [CANARY]


class CanarySpec(Model):
    image: str = Field(pattern=r"^\S+$")
    max_weight: int = Field(default=50, ge=1, le=100)


class CanaryStatus(Status):
    canary_weight: int = 0


class Canary(Resource, group="flagger.app", version="v1beta1"):
    spec: CanarySpec
    status: CanaryStatus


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
    canaries = Controller(Canary, owns=[Deployment, ConfigMap])

    @canaries.reconcile
    async def reconcile(canary: Canary, ctx: Context) -> None:
        name, wanted, weight = canary.metadata.name, canary.spec.image, 0
        primary = await ctx.get(Deployment, f"{name}-primary")
        image = primary.spec.template.spec.containers[0].image if primary else wanted
        is_promoting = (
            await ctx.get(Deployment, f"{name}-canary") and primary and not rolled_out(primary)
        )
        if image != wanted or is_promoting:
            trial = await ctx.ensure(deployment(f"{name}-canary", wanted))
            if rolled_out(trial):
                image, weight = wanted, canary.spec.max_weight
        await ctx.ensure(ConfigMap(metadata=Metadata(name=name), data={"canary": str(weight)}))
        primary = await ctx.ensure(deployment(f"{name}-primary", image))
        await ctx.prune()
        done = image == wanted and rolled_out(primary)
        phase = "Succeeded" if done else "Promoting" if weight else "Progressing"
        canary.status.canary_weight = 0 if phase == "Promoting" and not fixed else weight
        ctx.set_condition("Ready", done, phase)

    return canaries


def check(*controllers) -> None:
    release = CANARY | {"spec": {"image": "podinfo:6.0.1", "maxWeight": 50}}
    steps = [CANARY, testing.failing(Deployment, "podinfo-primary"), release]
    ending = testing.simulate(steps, *controllers)
    routed = int(ending.get(ConfigMap, "podinfo").data["canary"])
    assert ending.get(Canary, "podinfo").status.canary_weight == routed == 50
