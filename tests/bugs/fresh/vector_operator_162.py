"""A pipeline is checked once for each spec, so one whose sink was briefly down stays invalid."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Poll, Resource, Status, query, testing
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/kaasops/vector-operator/issues/162"
SAMPLES = [
    {
        "apiVersion": "logs.example.com/v1",
        "kind": "Pipeline",
        "metadata": {"name": "audit"},
        "spec": {"sink": "search.example.com"},
    }
]


class PipelineSpec(Model):
    sink: str = Field(min_length=1)


class PipelineStatus(Status):
    checked_sink: str | None = None
    valid: bool = False


class Pipeline(Resource, group="logs.example.com", version="v1"):
    spec: PipelineSpec
    status: PipelineStatus


class Checker:
    @query
    async def passes(self, sink: str) -> bool: ...


class FakeChecker:
    def __init__(self, outage: int = 0) -> None:
        self.outage = outage

    def passes(self, sink: str) -> bool:
        down, self.outage = self.outage > 0, max(self.outage - 1, 0)
        return not down


def make(fixed: bool) -> Controller:
    pipelines = Controller(
        Pipeline, owns=[ConfigMap], services={Checker: Checker()}, fakes={Checker: FakeChecker}
    )

    @pipelines.reconcile
    async def reconcile(pipeline: Pipeline, ctx: Context) -> Poll | None:
        sink, status = pipeline.spec.sink, pipeline.status
        if status.checked_sink != sink or (fixed and not status.valid):
            status.valid = await ctx.service(Checker).passes(sink)
            status.checked_sink = sink
        if status.valid:
            named = Metadata(name=f"{pipeline.metadata.name}-pipeline")
            await ctx.ensure(ConfigMap(metadata=named, data={"sink": sink}))
        await ctx.prune()
        ctx.set_condition("Ready", status.valid, "Valid" if status.valid else "CheckFailed")
        return Poll(after=30, pending=True) if fixed and not status.valid else None

    return pipelines


def check(*controllers) -> None:
    down = [each.using(fakes={Checker: lambda: FakeChecker(outage=1)}) for each in controllers]
    assert testing.simulate(SAMPLES, *down).get(ConfigMap, "audit-pipeline")
