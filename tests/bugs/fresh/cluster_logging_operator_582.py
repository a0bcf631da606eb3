"""The status is stored before the step that fills it in, so no pipeline is ever reported on."""

from typing import Annotated

import orjson
from pydantic import Field

from wakeline import Context, Controller, ListMap, Metadata, Model, Resource, Status, testing
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/openshift/cluster-logging-operator/pull/582"
SPEC = {"outputs": ["store"], "pipelines": [{"name": "apps", "output": "store"}]}
SAMPLES = [
    {
        "apiVersion": "logging.example.com/v1",
        "kind": "Forwarder",
        "metadata": {"name": "instance"},
        "spec": SPEC,
    }
]


class Pipeline(Model):
    name: str
    output: str


class ForwarderSpec(Model):
    outputs: list[str] = Field(default_factory=list)
    pipelines: Annotated[list[Pipeline], ListMap("name")] = Field(default_factory=list)


class ForwarderStatus(Status):
    pipelines: dict[str, str] = Field(default_factory=dict)


class Forwarder(Resource, group="logging.example.com", version="v1"):
    spec: ForwarderSpec
    status: ForwarderStatus


async def configure(forwarder: Forwarder, ctx: Context) -> None:
    spec = forwarder.spec
    routes = {each.name: each.output for each in spec.pipelines if each.output in spec.outputs}
    forwarder.status.pipelines = {
        each.name: "Ready" if each.name in routes else "UnknownOutput" for each in spec.pipelines
    }
    data = {"routes.json": orjson.dumps(routes, option=orjson.OPT_SORT_KEYS).decode()}
    named = Metadata(name=f"{forwarder.metadata.name}-collector")
    await ctx.ensure(ConfigMap(metadata=named, data=data))


def make(fixed: bool) -> Controller:
    forwarders = Controller(Forwarder, owns=[ConfigMap])

    @forwarders.reconcile
    async def reconcile(forwarder: Forwarder, ctx: Context) -> None:
        # As in Go, edits to this working copy are stored only by an explicit write.
        working = forwarder.model_copy(deep=True)

        async def store_status() -> None:
            forwarder.status.pipelines = dict(working.status.pipelines)
            await ctx.save()

        if not fixed:
            await store_status()
        await configure(working, ctx)
        if fixed:
            await store_status()

    return forwarders


def check(*controllers) -> None:
    pipelines = [*SPEC["pipelines"], {"name": "audit", "output": "archive"}]
    edited = SAMPLES[0] | {"spec": SPEC | {"pipelines": pipelines}}
    forwarder = testing.simulate([*SAMPLES, edited], *controllers).get(Forwarder, "instance")
    assert forwarder.status.pipelines == {"apps": "Ready", "audit": "UnknownOutput"}
