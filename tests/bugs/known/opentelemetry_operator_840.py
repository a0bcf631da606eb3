"""The version label is in the Deployment's selector, so a new version cannot be rolled out."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment

REPORT = "https://github.com/open-telemetry/opentelemetry-operator/issues/840"
IMAGE = r"^[a-z][a-z0-9/-]*(:[a-z0-9]([a-z0-9.-]{0,30}[a-z0-9])?)?$"
SAMPLES = [
    {
        "apiVersion": "opentelemetry.io/v1alpha1",
        "kind": "Collector",
        "metadata": {"name": "simplest"},
        "spec": {"image": "otel/collector:0.48.0"},
    }
]


class CollectorSpec(Model):
    image: str = Field(pattern=IMAGE)
    replicas: int = Field(default=1, ge=0, le=9)


class Collector(Resource, group="opentelemetry.io", version="v1alpha1"):
    spec: CollectorSpec
    status: Status


def make(fixed: bool) -> Controller:
    controller = Controller(Collector, owns=[Deployment])

    @controller.reconcile
    async def reconcile(collector: Collector, ctx: Context) -> None:
        name, image = collector.metadata.name, collector.spec.image
        identity = {"app.kubernetes.io/instance": name}
        labels = identity | {"app.kubernetes.io/version": image.partition(":")[2] or "latest"}
        spec = {
            "replicas": collector.spec.replicas,
            "selector": {"matchLabels": identity if fixed else labels},
            "template": {
                "metadata": {"labels": labels},
                "spec": {"containers": [{"name": "collector", "image": image}]},
            },
        }
        await ctx.ensure(Deployment(metadata=Metadata(name=name), spec=spec))
        ctx.set_condition("Ready", True, "Reconciled")

    return controller


def check(*controllers) -> None:
    newer = SAMPLES[0] | {"spec": {"image": "otel/collector:0.50.0"}}
    deployment = testing.simulate([*SAMPLES, newer], *controllers).get(Deployment, "simplest")
    assert deployment.spec.template.spec.containers[0].image == "otel/collector:0.50.0"
