"""After a chart update that brings no new revision, the release waits for its chart for ever."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Poll, Resource, Status, testing
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/fluxcd/helm-controller/pull/115"
RELEASE = {
    "apiVersion": "flux.example.com/v1",
    "kind": "HelmRelease",
    "metadata": {"name": "web"},
    "spec": {"chart": {"version": "4.0.6", "intervalSeconds": 60}, "replicas": 2},
}
SAMPLES = [RELEASE]


class ChartSpec(Model):
    version: str = Field(min_length=1)
    interval_seconds: int = Field(default=60, ge=1)


class ChartStatus(Status):
    revision: str | None = None


class HelmChart(Resource, group="flux.example.com", version="v1"):
    spec: ChartSpec
    status: ChartStatus = Field(default_factory=ChartStatus)


class ReleaseSpec(Model):
    chart: ChartSpec
    replicas: int = Field(default=1, ge=0)


class HelmRelease(Resource, group="flux.example.com", version="v1"):
    spec: ReleaseSpec
    status: Status


def make(fixed: bool) -> list[Controller]:
    charts = Controller(HelmChart)
    releases = Controller(HelmRelease, owns=[HelmChart, ConfigMap])
    releases.filter_updates(HelmChart, lambda old, new: old.status.revision != new.status.revision)

    @charts.reconcile
    async def fetch(chart: HelmChart, ctx: Context) -> None:
        chart.status.revision = chart.spec.version

    @releases.reconcile
    async def install(release: HelmRelease, ctx: Context) -> Poll | None:
        named = Metadata(name=release.metadata.name)
        chart = await ctx.ensure(HelmChart(metadata=named, spec=release.spec.chart))
        if chart.status.observed_generation != chart.metadata.generation:
            ctx.set_condition("Ready", False, "ChartNotReady")
            return Poll(after=2, pending=True) if fixed else None
        data = {"revision": chart.status.revision, "replicas": str(release.spec.replicas)}
        await ctx.ensure(ConfigMap(metadata=named, data=data))
        ctx.set_condition("Ready", True, "Installed")
        return Poll(after=300)

    return [charts, releases]


def check(*controllers) -> None:
    slower = RELEASE["spec"] | {"chart": {"version": "4.0.6", "intervalSeconds": 600}}
    ending = testing.simulate([RELEASE, RELEASE | {"spec": slower}], *controllers)
    (ready,) = ending.get(HelmRelease, "web").status.conditions
    assert ready.reason == "Installed", ready.reason
