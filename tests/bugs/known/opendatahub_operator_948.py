"""Reading the existing ConfigMap replaces the wanted one, so no change is ever written."""

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/opendatahub-io/opendatahub-operator/pull/948"
SAMPLES = [
    {
        "apiVersion": "odh.example.com/v1",
        "kind": "Platform",
        "metadata": {"name": "hub"},
        "spec": {"controlPlane": "data-science"},
    }
]


class PlatformSpec(Model):
    control_plane: str
    audience: str = "kubernetes"


class Platform(Resource, group="odh.example.com", version="v1"):
    spec: PlatformSpec
    status: Status


def make(fixed: bool) -> Controller:
    platforms = Controller(Platform, owns=[ConfigMap])

    @platforms.reconcile
    async def share(platform: Platform, ctx: Context) -> None:
        name = f"{platform.metadata.name}-mesh-refs"
        data = {"CONTROL_PLANE": platform.spec.control_plane, "AUDIENCE": platform.spec.audience}
        if not fixed and (existing := await ctx.get(ConfigMap, name)):
            data = existing.data
        await ctx.ensure(ConfigMap(metadata=Metadata(name=name), data=data))
        ctx.set_condition("Ready", True, "Shared")

    return platforms


def check(*controllers) -> None:
    ending = testing.simulate(
        [*SAMPLES, SAMPLES[0] | {"spec": {"controlPlane": "other"}}], *controllers
    )
    assert ending.get(ConfigMap, "hub-mesh-refs").data["CONTROL_PLANE"] == "other"
