"""Edits wait for the current rollout, so a rollout of a bad image can never be corrected."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import Pod, StatefulSet

REPORT = "https://github.com/dragonflydb/dragonfly-operator/issues/138"
SAMPLE = {"apiVersion": "example.com/v1", "kind": "Dragonfly", "metadata": {"name": "main"}}
SAMPLES = [SAMPLE | {"spec": {"replicas": 2}}]
NAME = Rule("self.metadata.name.matches('^[a-z][a-z0-9-]{0,39}$')", "the name is not a short label")


class Spec(Model):
    replicas: int = Field(default=2, ge=1, le=5)
    image: str = Field(default="dragonfly:1", pattern=r"^[a-z]+(:[a-z0-9][a-z0-9.]*)?$")


class DragonflyStatus(Status):
    is_rolling: bool = False


class Dragonfly(Resource, group="example.com", version="v1", rules=[NAME]):
    spec: Spec
    status: DragonflyStatus


def servers(name: str, replicas: int, pod: dict, **more) -> StatefulSet:
    labels = {"dragonfly": name}
    spec = {"replicas": replicas, "serviceName": name, "selector": {"matchLabels": labels}}
    spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
    return StatefulSet(metadata=Metadata(name=name), spec=spec | more)


def is_ready(group: StatefulSet) -> bool:
    counts = {group.status.ready_replicas, group.status.updated_replicas, group.status.replicas}
    is_current = group.status.observed_generation == group.metadata.generation
    return is_current and counts == {group.spec.replicas}


def make(fixed: bool) -> Controller:
    controller = Controller(Dragonfly, owns=[StatefulSet])

    @controller.reconcile
    async def reconcile(db: Dragonfly, ctx: Context) -> None:
        group = await ctx.get(StatefulSet, db.metadata.name)
        if fixed or group is None or not db.status.is_rolling:
            pod = {"containers": [{"name": "dragonfly", "image": db.spec.image}]}
            group = await ctx.ensure(servers(db.metadata.name, db.spec.replicas, pod))
        ready = is_ready(group)
        revisions = {group.status.current_revision, group.status.update_revision}
        db.status.is_rolling = not ready and len(revisions) > 1
        ctx.set_condition("Ready", ready, "Available" if ready else "Progressing")

    return controller


def check(*controllers) -> None:
    edits = [SAMPLE | {"spec": {"image": f"dragonfly:{tag}"}} for tag in ("missing", "2")]
    ending = testing.simulate([*SAMPLES, edits[0], testing.settled(), edits[1]], *controllers)
    assert {pod.spec.containers[0].image for pod in ending.all(Pod)} == {"dragonfly:2"}
