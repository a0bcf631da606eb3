"""After an annotation is added, the StatefulSet always seems outdated and is updated for ever."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Poll, Resource, Rule, Status, testing
from wakeline.kinds import StatefulSet

REPORT = "https://github.com/OT-CONTAINER-KIT/redis-operator/issues/1321"
SAMPLES = [
    {
        "apiVersion": "redis.example.com/v1",
        "kind": "RedisReplication",
        "metadata": {"name": "cache"},
        "spec": {"size": 3},
    }
]
NAME = Rule("self.metadata.name.matches('^[a-z][-a-z0-9]{0,39}$')", "the name is not a short label")
UPDATED = "redis.example.com/updated-at"


class ReplicationSpec(Model):
    size: int = Field(default=1, ge=1, le=9)


class RedisReplication(Resource, group="redis.example.com", version="v1", rules=[NAME]):
    spec: ReplicationSpec
    status: Status


def workload(labels: dict[str, str], replicas: int, container: dict) -> dict:
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    return {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}


def wanted_for(redis: RedisReplication) -> StatefulSet:
    name, notes = redis.metadata.name, redis.metadata.annotations
    notes = {k: v for k, v in notes.items() if not k.startswith(("kubectl.", "wakeline/"))}
    storage = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    spec = workload({"redis": name}, redis.spec.size, {"name": "redis", "image": "redis:7"})
    claim = {"metadata": {"name": "data", "annotations": notes}, "spec": storage}
    spec["volumeClaimTemplates"] = [claim]
    spec["persistentVolumeClaimRetentionPolicy"] = {"whenDeleted": "Delete", "whenScaled": "Delete"}
    return StatefulSet(metadata=Metadata(name=name, annotations=notes), spec=spec)


def outline(servers: StatefulSet) -> tuple:
    claims = [each.metadata.annotations or {} for each in servers.spec.volume_claim_templates]
    return servers.spec.replicas, claims


def make(fixed: bool) -> Controller:
    controller = Controller(RedisReplication, owns=[StatefulSet])

    @controller.reconcile
    async def reconcile(redis: RedisReplication, ctx: Context) -> Poll:
        wanted, updated = wanted_for(redis), None
        for stored in await ctx.children(StatefulSet):
            before = outline(wanted)
            # Claim templates are immutable.
            wanted.spec.volume_claim_templates = stored.spec.volume_claim_templates
            if (outline(wanted) if fixed else before) == outline(stored):
                updated = stored.metadata.annotations.get(UPDATED)
        wanted.metadata.annotations[UPDATED] = updated or ctx.now().isoformat()
        await ctx.ensure(wanted)
        return Poll(after=10)

    return controller


def check(*controllers) -> None:
    metadata = {"name": "cache", "annotations": {"team": "shop"}}
    steps = [*SAMPLES, SAMPLES[0] | {"metadata": metadata}]
    notes = testing.simulate(steps, *controllers, until="5m").get(StatefulSet, "cache").metadata
    assert notes.annotations["team"] == "shop"
    assert notes.annotations[UPDATED] < "2026-01-01T00:01"
