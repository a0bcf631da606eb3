"""After a write conflict, the old set's deadline is written blank, and its Pods run for ever."""

from hashlib import sha256

from pydantic import Field

from wakeline import (
    Conflict,
    Context,
    Controller,
    Metadata,
    Model,
    Requeue,
    Resource,
    Status,
    testing,
)
from wakeline.kinds import Deployment

REPORT = "https://github.com/argoproj/argo-rollouts/issues/3762"
SAMPLES = [
    {
        "apiVersion": "rollouts.example.com/v1",
        "kind": "Rollout",
        "metadata": {"name": "demo"},
        "spec": {"replicas": 2, "image": "demo:blue"},
    }
]
DEADLINE = "rollouts.example.com/scale-down-deadline"


class RolloutSpec(Model):
    replicas: int = Field(ge=0, le=9)
    image: str = Field(pattern="^[a-z0-9][a-z0-9./:-]*$")


class Rollout(Resource, group="rollouts.example.com", version="v1"):
    spec: RolloutSpec
    status: Status


def make(fixed: bool) -> Controller:
    rollouts = Controller(Rollout, owns=[Deployment])

    async def set_deadline(old: Deployment, deadline: int, ctx: Context) -> None:
        marks, version = {DEADLINE: str(deadline)}, old.metadata.resource_version
        try:
            await ctx.patch(old, {"metadata": {"annotations": marks, "resourceVersion": version}})
        except Conflict:
            value = (marks if fixed else old.metadata.labels).get(DEADLINE, "")
            await ctx.patch(old, {"metadata": {"annotations": {DEADLINE: value}}})

    @rollouts.reconcile
    async def reconcile(rollout: Rollout, ctx: Context) -> Requeue | None:
        size, image = rollout.spec.replicas, rollout.spec.image
        name = f"{rollout.metadata.name}-{sha256(image.encode()).hexdigest()[:8]}"
        labels, pod = {"rollout": name}, {"containers": [{"name": "app", "image": image}]}
        spec = {"replicas": size, "selector": {"matchLabels": labels}}
        spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
        active = await ctx.ensure(Deployment(metadata=Metadata(name=name), spec=spec))
        if DEADLINE in active.metadata.annotations:
            await ctx.patch(active, {"metadata": {"annotations": {DEADLINE: None}}})
        if (active.status.ready_replicas or 0) < size:
            return None

        now, waits = int(ctx.now().timestamp()), []
        for old in await ctx.children(Deployment):
            deadline = old.metadata.annotations.get(DEADLINE)
            if old.metadata.name == name or deadline == "":  # A blank deadline never comes.
                continue
            if deadline is None or not deadline.isdecimal():
                await set_deadline(old, now + 30, ctx)
                waits.append(30)
            elif int(deadline) > now:
                waits.append(int(deadline) - now)
            else:
                await ctx.delete(old)
        return Requeue(after=min(waits)) if waits else None

    return rollouts


def check(*controllers) -> None:
    steps = [*SAMPLES, SAMPLES[0] | {"spec": {"replicas": 2, "image": "demo:green"}}]
    for write in range(1, 6):
        ending = testing.simulate(steps, *controllers, faults=f"conflict:{write}")
        assert len(ending.all(Deployment)) == 1
