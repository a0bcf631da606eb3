"""A collector whose target allocator is missing gets no workload, and its status says nothing."""

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Poll,
    ReconcileError,
    Resource,
    Status,
    testing,
)
from wakeline.kinds import Deployment

REPORT = "https://github.com/open-telemetry/opentelemetry-operator/pull/5567"
NAME = r"^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$"
IMAGE = r"^[a-z][a-z0-9/-]*(:[a-z0-9]([a-z0-9.-]{0,30}[a-z0-9])?)?$"
SAMPLES = [
    {
        "apiVersion": "opentelemetry.io/v1beta1",
        "kind": "Collector",
        "metadata": {"name": "simplest"},
        "spec": {"image": "otel/collector:0.131.0"},
    }
]


class TargetAllocator(Resource, group="opentelemetry.io", version="v1beta1"):
    status: Status


class CollectorSpec(Model):
    image: str = Field(pattern=IMAGE)
    target_allocator: str | None = Field(default=None, pattern=NAME)


class Collector(Resource, group="opentelemetry.io", version="v1beta1"):
    spec: CollectorSpec
    status: Status


def pods(labels: dict[str, str], replicas: int, **container: object) -> dict:
    pod = {"containers": [{"name": "main", **container}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    return {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}


def make(fixed: bool) -> Controller:
    controller = Controller(Collector, owns=[Deployment])
    controller.watches(TargetAllocator, named_by="spec.targetAllocator")

    @controller.reconcile
    async def reconcile(collector: Collector, ctx: Context) -> Poll | None:
        name, allocator = collector.metadata.name, collector.spec.target_allocator
        if allocator and await ctx.get(TargetAllocator, allocator) is None:
            problem = f"there is no TargetAllocator {allocator}"
            if fixed:
                raise ReconcileError(problem)
            ctx.log(problem)
            return Poll(after=60)
        args = [f"--targets=http://{allocator}"] if allocator else None
        spec = pods({"collector": name}, 1, image=collector.spec.image, args=args)
        await ctx.ensure(Deployment(metadata=Metadata(name=name), spec=spec))
        ctx.set_condition("Ready", True, "Reconciled")
        return None

    return controller


def check(*controllers) -> None:
    collector = SAMPLES[0] | {"spec": SAMPLES[0]["spec"] | {"targetAllocator": "unknown"}}
    status = testing.simulate([collector], *controllers).get(Collector, "simplest").status
    assert any("unknown" in each.message for each in status.conditions)
