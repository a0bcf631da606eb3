"""With ephemeral storage, the storage step fails and the Service is never made."""

from typing import Annotated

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

REPORT = "https://github.com/mariadb-operator/mariadb-operator/pull/865"
SAMPLE = {"apiVersion": "example.com/v1", "kind": "MariaDB", "metadata": {"name": "main"}}
SAMPLES = [SAMPLE | {"spec": {"storageGi": 1}}]
NAME = Rule("self.metadata.name.matches('^[a-z][a-z0-9-]{0,39}$')", "the name is not a short label")


class Spec(Model):
    replicas: int = Field(default=1, ge=1, le=5)
    storage_gi: Annotated[int, Rule("self == oldSelf", "it cannot change")] = Field(
        default=1, ge=1, le=100
    )
    ephemeral: Annotated[bool, Rule("self == oldSelf", "it cannot change")] = False


class MariaDBStatus(Status):
    storage: str | None = None


class MariaDB(Resource, group="example.com", version="v1", rules=[NAME]):
    spec: Spec
    status: MariaDBStatus


def servers(name: str, replicas: int, pod: dict, **more) -> StatefulSet:
    labels = {"mariadb": name}
    spec = {"replicas": replicas, "serviceName": name, "selector": {"matchLabels": labels}}
    spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
    return StatefulSet(metadata=Metadata(name=name), spec=spec | more)


def is_ready(group: StatefulSet) -> bool:
    counts = {group.status.ready_replicas, group.status.updated_replicas, group.status.replicas}
    is_current = group.status.observed_generation == group.metadata.generation
    return is_current and counts == {group.spec.replicas}


def make(fixed: bool) -> Controller:
    controller = Controller(MariaDB, owns=[StatefulSet, Service])

    @controller.reconcile
    async def reconcile(db: MariaDB, ctx: Context) -> None:
        name, more = db.metadata.name, {}
        pod = {"containers": [{"name": "mariadb", "image": "mariadb:11"}]}
        if db.spec.ephemeral:
            pod["volumes"] = [{"name": "data", "emptyDir": {}}]
        else:
            size = {"requests": {"storage": f"{db.spec.storage_gi}Gi"}}
            claim = {"accessModes": ["ReadWriteOnce"], "resources": size}
            more["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]
            policy = {"whenDeleted": "Delete", "whenScaled": "Delete"}
            more["persistentVolumeClaimRetentionPolicy"] = policy
        group = await ctx.ensure(servers(name, db.spec.replicas, pod, **more))

        if not (fixed and db.spec.ephemeral):
            if not (claims := group.spec.volume_claim_templates):
                raise ReconcileError("the StatefulSet has no storage size")
            db.status.storage = claims[0].spec.resources.requests["storage"]

        spec = {"selector": {"mariadb": name}, "ports": [{"port": 3306}]}
        await ctx.ensure(Service(metadata=Metadata(name=name), spec=spec))
        ready = is_ready(group)
        ctx.set_condition("Ready", ready, "Available" if ready else "Progressing")

    return controller


def check(*controllers) -> None:
    ending = testing.simulate([SAMPLE | {"spec": {"ephemeral": True}}], *controllers)
    assert ending.get(Service, "main") is not None
