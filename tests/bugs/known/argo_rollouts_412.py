"""A set whose size survives a scaling keeps its old annotation, so the Rollout scales for ever."""

from math import ceil

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Resource,
    Status,
    testing,
)
from wakeline.kinds import Deployment

REPORT = "https://github.com/argoproj/argo-rollouts/issues/412"
SAMPLES = [
    {
        "apiVersion": "rollouts.example.com/v1",
        "kind": "Rollout",
        "metadata": {"name": "demo"},
        "spec": {"replicas": 5, "image": "demo:blue"},
    }
]
DESIRED = "rollouts.example.com/desired-replicas"


class Canary(Model):
    image: str = Field(pattern="^[a-z0-9][a-z0-9./:-]*$")
    weight: int = Field(default=20, ge=0, le=100)


class RolloutSpec(Model):
    replicas: int = Field(ge=0, le=9)
    image: str = Field(pattern="^[a-z0-9][a-z0-9./:-]*$")
    canary: Canary | None = None


class Rollout(Resource, group="rollouts.example.com", version="v1"):
    spec: RolloutSpec
    status: Status


def pod_set(name: str, image: str, size: int, total: int) -> Deployment:
    labels, pod = {"rollout": name}, {"containers": [{"name": "app", "image": image}]}
    spec = {"replicas": size, "selector": {"matchLabels": labels}}
    spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
    return Deployment(metadata=Metadata(name=name, annotations={DESIRED: str(total)}), spec=spec)


def make(fixed: bool) -> Controller:
    rollouts = Controller(Rollout, owns=[Deployment])

    @rollouts.reconcile
    async def reconcile(rollout: Rollout, ctx: Context) -> None:
        total, canary = rollout.spec.replicas, rollout.spec.canary
        share = ceil(total * canary.weight / 100) if canary else 0
        wanted = {f"{rollout.metadata.name}-stable": (rollout.spec.image, total - share)}
        if canary:
            wanted[f"{rollout.metadata.name}-canary"] = canary.image, share

        sets = [each for each in await ctx.children(Deployment) if each.metadata.name in wanted]
        stale = [each for each in sets if each.metadata.annotations.get(DESIRED) != str(total)]
        for each in stale:
            name, image = each.metadata.name, each.spec.template.spec.containers[0].image
            if fixed or each.spec.replicas != wanted[name][1]:
                await ctx.ensure(pod_set(name, image, wanted[name][1], total))
        if stale:  # Scaling comes first. Its writes bring the next reconcile.
            return
        for name, (image, size) in wanted.items():
            await ctx.ensure(pod_set(name, image, size, total))
        await ctx.prune()

    return rollouts


def check(*controllers) -> None:
    specs = [
        {"replicas": replicas, "image": "demo:blue", "canary": {"image": image}}
        for replicas, image in [(5, "demo:red"), (4, "demo:red"), (4, "demo:green")]
    ]
    ending = testing.simulate([SAMPLES[0] | {"spec": spec} for spec in specs], *controllers)
    pod = ending.get(Deployment, "demo-canary").spec.template.spec
    assert pod.containers[0].image == "demo:green"
