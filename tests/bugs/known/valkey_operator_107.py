"""The drift check counts only the shards, so it scales away their replicas."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import StatefulSet

REPORT = "https://github.com/hyperspike/valkey-operator/issues/107"


class ValkeySpec(Model):
    shards: int = Field(default=3, ge=1, le=5)
    replicas: int = Field(default=0, ge=0, le=2)
    """For each shard, besides its primary."""


class Valkey(Resource, group="valkey.example.com", version="v1"):
    spec: ValkeySpec
    status: Status


def manifest(kind: str, name: str, **spec) -> dict:
    version = "valkey.example.com/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


SAMPLES = [manifest("Valkey", "cache", shards=3)]


def make(fixed: bool) -> Controller:
    caches = Controller(Valkey, owns=[StatefulSet])

    @caches.reconcile
    async def reconcile(cache: Valkey, ctx: Context) -> None:
        name, labels = cache.metadata.name, {"valkey": cache.metadata.name}
        count = cache.spec.shards * (cache.spec.replicas + 1)
        if not fixed and await ctx.get(StatefulSet, name):
            count = cache.spec.shards
        pod = client.V1PodSpec(containers=[client.V1Container(name="valkey", image="valkey:8")])
        template = client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod)
        selector = client.V1LabelSelector(match_labels=labels)
        spec = client.V1StatefulSetSpec(
            replicas=count, service_name=name, selector=selector, template=template
        )
        await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=spec))

    return caches


def check(*controllers) -> None:
    ending = testing.simulate([manifest("Valkey", "cache", shards=3, replicas=1)], *controllers)
    assert ending.get(StatefulSet, "cache").spec.replicas == 6
