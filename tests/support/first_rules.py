"""A controller that meets each thing which the first release wrote otherwise than today's.

tests/fixtures/first-rules-1.jsonl is a run of it on commit 9935766.
"""

from datetime import timedelta

from wakeline import Controller, Metadata, Model, Resource, Status

Deployment = Resource.untyped("apps/v1", "Deployment")


class CacheSpec(Model):
    size: int | None = None
    k8s_version: str = "1.34"
    ttl: timedelta = timedelta(minutes=5)


class CacheStatus(Status):
    k8s_version: str | None = None
    ttl: timedelta | None = None


class Cache(Resource, group="test.example.com", version="v1"):
    spec: CacheSpec
    status: CacheStatus


caches = Controller(Cache, owns=[Deployment])


@caches.reconcile
async def keep_deployed(cache, ctx):
    labels, containers = {"app": "cache"}, [{"name": "main", "image": "memcached"}]
    template = {"metadata": {"labels": labels}, "spec": {"containers": containers}}
    spec = {"replicas": cache.spec.size, "selector": {"matchLabels": labels}, "template": template}
    await ctx.ensure(Deployment(metadata=Metadata(name=cache.metadata.name), spec=spec))
    ctx.state["deployed"] = ctx.state.get("deployed", 0) + 1
    cache.status.k8s_version, cache.status.ttl = cache.spec.k8s_version, cache.spec.ttl
    cache.status.conditions = []
