"""Updating a catalog that the source already owns adds the same owner a second time."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/operator-framework/operator-marketplace/pull/103"
NAME = r"^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$"
SAMPLES = [
    {
        "apiVersion": "operators.coreos.com/v1",
        "kind": "OperatorSource",
        "metadata": {"name": "community"},
        "spec": {"endpoint": "https://registry.example.com", "registryNamespace": "community"},
    }
]


class SourceSpec(Model):
    endpoint: str = Field(min_length=1)
    registry_namespace: str = Field(pattern=NAME)


class OperatorSource(Resource, group="operators.coreos.com", version="v1"):
    spec: SourceSpec
    status: Status


def make(fixed: bool) -> Controller:
    controller = Controller(OperatorSource, owns=[ConfigMap])

    @controller.reconcile
    async def reconcile(source: OperatorSource, ctx: Context) -> None:
        name, uid = source.metadata.name, source.metadata.uid
        data = {"endpoint": source.spec.endpoint, "namespace": source.spec.registry_namespace}
        catalog = await ctx.get(ConfigMap, name)
        if catalog and catalog.is_owned_by(source) and catalog.data != data:
            owners = list(catalog.metadata.owner_references)
            mine = next(each for each in owners if each["uid"] == uid)
            if fixed:
                owners.remove(mine)
            await ctx.patch(
                catalog, {"metadata": {"ownerReferences": [*owners, mine]}, "data": data}
            )
        await ctx.ensure(ConfigMap(metadata=Metadata(name=name), data=data))
        ctx.set_condition("Ready", True, "Configured")

    return controller


def check(*controllers) -> None:
    edited = SAMPLES[0] | {"spec": SAMPLES[0]["spec"] | {"registryNamespace": "certified"}}
    catalog = testing.simulate([*SAMPLES, edited], *controllers).get(ConfigMap, "community")
    assert catalog.data["namespace"] == "certified"
    assert len(catalog.metadata.owner_references) == 1
