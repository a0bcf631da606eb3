"""Children are only created in the first phase, so a deleted StatefulSet never comes back."""

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    ReconcileError,
    Resource,
    Rule,
    Status,
    testing,
)
from wakeline.kinds import Service, StatefulSet

REPORT = "https://github.com/dragonflydb/dragonfly-operator/issues/285"
SAMPLE = {"apiVersion": "example.com/v1", "kind": "Dragonfly", "metadata": {"name": "main"}}
SAMPLES = [SAMPLE | {"spec": {"replicas": 2}}]
NAME = Rule("self.metadata.name.matches('^[a-z][a-z0-9-]{0,39}$')", "the name is not a short label")


class Spec(Model):
    replicas: int = Field(default=2, ge=1, le=5)
    image: str = Field(default="dragonfly:1", pattern=r"^[a-z]+(:[a-z0-9][a-z0-9.]*)?$")


class DragonflyStatus(Status):
    phase: str | None = None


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
    controller = Controller(Dragonfly, owns=[StatefulSet, Service])

    @controller.reconcile
    async def reconcile(db: Dragonfly, ctx: Context) -> None:
        name = db.metadata.name
        if not fixed and db.status.phase and not await ctx.get(StatefulSet, name):
            raise ReconcileError(f"cannot update the StatefulSet {name}: it was not found")
        pod = {"containers": [{"name": "dragonfly", "image": db.spec.image}]}
        ready = is_ready(await ctx.ensure(servers(name, db.spec.replicas, pod)))
        spec = {"selector": {"dragonfly": name}, "ports": [{"port": 6379}]}
        await ctx.ensure(Service(metadata=Metadata(name=name), spec=spec))
        db.status.phase = "Ready" if ready else "Created"
        ctx.set_condition("Ready", ready, "Available" if ready else "Progressing")

    return controller


def check(*controllers) -> None:
    group = {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "main"}}
    ending = testing.simulate([*SAMPLES, testing.deleted(group)], *controllers)
    assert ending.get(StatefulSet, "main") is not None
