"""A collector with an autoscaler stays at the minimum, whatever the autoscaler asks for."""

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    ReconcileError,
    Resource,
    Scale,
    Status,
    testing,
)
from wakeline.kinds import Deployment, HorizontalPodAutoscaler

REPORT = "https://github.com/open-telemetry/opentelemetry-operator/issues/4400"
SAMPLE = {
    "apiVersion": "opentelemetry.io/v1",
    "kind": "Collector",
    "metadata": {"name": "simplest"},
    "spec": {},
}
SAMPLES = [SAMPLE]


class Autoscaler(Model):
    min_replicas: int = Field(default=1, ge=1, le=9)
    max_replicas: int = Field(ge=1, le=9)


class CollectorSpec(Model):
    replicas: int = Field(default=1, ge=0, le=9)
    autoscaler: Autoscaler | None = None


class CollectorStatus(Status):
    replicas: int = 0
    selector: str | None = None


class Collector(
    Resource, group="opentelemetry.io", version="v1", scale=Scale(selector=".status.selector")
):
    spec: CollectorSpec
    status: CollectorStatus


def make(fixed: bool) -> Controller:
    collectors = Controller(Collector, owns=[Deployment, HorizontalPodAutoscaler])

    @collectors.reconcile
    async def reconcile(collector: Collector, ctx: Context) -> None:
        name, replicas = collector.metadata.name, collector.spec.replicas
        if bounds := collector.spec.autoscaler:
            least, most = bounds.min_replicas, bounds.max_replicas
            if least > most:
                raise ReconcileError("minReplicas is above maxReplicas")
            replicas = max(replicas, least) if fixed else least
            target = {"apiVersion": "opentelemetry.io/v1", "kind": "Collector", "name": name}
            scaling = {"scaleTargetRef": target, "minReplicas": least, "maxReplicas": most}
            await ctx.ensure(HorizontalPodAutoscaler(metadata=Metadata(name=name), spec=scaling))
        labels = {"collector": name}
        pod = {"containers": [{"name": "collector", "image": "otelcol:0.136"}]}
        template = {"metadata": {"labels": labels}, "spec": pod}
        spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        child = await ctx.ensure(Deployment(metadata=Metadata(name=name), spec=spec))
        await ctx.prune()
        collector.status.replicas = child.status.replicas or 0
        collector.status.selector = f"collector={name}"

    return collectors


def check(*controllers) -> None:
    bounds = {"minReplicas": 3, "maxReplicas": 6}
    steps = [SAMPLE | {"spec": {"autoscaler": bounds, "replicas": count}} for count in (3, 5)]
    assert testing.simulate(steps, *controllers).get(Deployment, "simplest").spec.replicas == 5
