"""A sidecar without an image is not refused, and goes into a Pod template that cannot run."""

from typing import Annotated

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    ListMap,
    Metadata,
    Model,
    ReconcileError,
    Resource,
    Rule,
    Status,
    testing,
)
from wakeline.kinds import StatefulSet

REPORT = "https://github.com/zalando/postgres-operator/pull/2977"
SAMPLE = {"apiVersion": "example.com/v1", "kind": "Postgres", "metadata": {"name": "main"}}
SAMPLES = [SAMPLE | {"spec": {"replicas": 2}}]
NAME = Rule("self.metadata.name.matches('^[a-z][a-z0-9-]{0,39}$')", "the name is not a short label")


class Sidecar(Model):
    name: str = Field(pattern=r"^[a-z]{1,20}$")
    image: str | None = Field(default=None, pattern=r"^[a-z]+(:[a-z0-9][a-z0-9.]*)?$")


class Spec(Model):
    replicas: int = Field(default=2, ge=1, le=5)
    sidecars: Annotated[list[Sidecar], ListMap("name")] = Field(default_factory=list)


class Postgres(Resource, group="example.com", version="v1", rules=[NAME]):
    spec: Spec
    status: Status


def servers(name: str, replicas: int, pod: dict, **more) -> StatefulSet:
    labels = {"postgres": name}
    spec = {"replicas": replicas, "serviceName": name, "selector": {"matchLabels": labels}}
    spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
    return StatefulSet(metadata=Metadata(name=name), spec=spec | more)


def is_ready(group: StatefulSet) -> bool:
    counts = {group.status.ready_replicas, group.status.updated_replicas, group.status.replicas}
    is_current = group.status.observed_generation == group.metadata.generation
    return is_current and counts == {group.spec.replicas}


def make(fixed: bool) -> Controller:
    controller = Controller(Postgres, owns=[StatefulSet])

    @controller.reconcile
    async def reconcile(db: Postgres, ctx: Context) -> None:
        containers = [{"name": "postgres", "image": "spilo:17"}]
        for sidecar in db.spec.sidecars:
            if fixed and not sidecar.image:
                raise ReconcileError(f"the sidecar {sidecar.name} has no image")
            containers.append({"name": f"sidecar-{sidecar.name}", "image": sidecar.image})
        pod = {"containers": containers}
        ready = is_ready(await ctx.ensure(servers(db.metadata.name, db.spec.replicas, pod)))
        ctx.set_condition("Ready", ready, "Available" if ready else "Progressing")

    return controller


def check(*controllers) -> None:
    edit = SAMPLE | {"spec": {"replicas": 2, "sidecars": [{"name": "exporter"}]}}
    ending = testing.simulate([*SAMPLES, edit], *controllers)
    assert ending.get(StatefulSet, "main").status.ready_replicas == 2
