"""A chart that comes back with the same revision does not wake the release that waits for it."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Poll, Resource, Status, testing
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/fluxcd/helm-controller/pull/785"
API = {"apiVersion": "flux.example.com/v1", "metadata": {"name": "web"}}
REPOSITORY = API | {"kind": "HelmRepository"}
CHART = API | {"kind": "HelmChart", "spec": {"repository": "web", "version": "6.5.0"}}
RELEASE = API | {"kind": "HelmRelease", "spec": {"chart": "web", "replicas": 1}}
SAMPLES = [REPOSITORY, CHART, RELEASE]
HelmRepository = Resource.untyped("flux.example.com/v1", "HelmRepository")


class ChartSpec(Model):
    repository: str = Field(pattern="^[a-z0-9][a-z0-9.-]*$")
    version: str = Field(min_length=1)


class ChartStatus(Status):
    revision: str | None = None
    available: bool = False


class HelmChart(Resource, group="flux.example.com", version="v1"):
    spec: ChartSpec
    status: ChartStatus


class ReleaseSpec(Model):
    chart: str = Field(pattern="^[a-z0-9][a-z0-9.-]*$")
    replicas: int = Field(default=1, ge=0)


class HelmRelease(Resource, group="flux.example.com", version="v1"):
    spec: ReleaseSpec
    status: Status


def make(fixed: bool) -> list[Controller]:
    charts = Controller(HelmChart)
    charts.watches(HelmRepository, named_by="spec.repository")
    releases = Controller(HelmRelease, owns=[ConfigMap])
    releases.watches(HelmChart, named_by="spec.chart")
    if not fixed:
        releases.filter_updates(HelmChart, lambda a, b: a.status.revision != b.status.revision)

    @charts.reconcile
    async def fetch(chart: HelmChart, ctx: Context) -> None:
        chart.status.available = await ctx.get(HelmRepository, chart.spec.repository) is not None
        if chart.status.available:
            chart.status.revision = chart.spec.version

    @releases.reconcile
    async def install(release: HelmRelease, ctx: Context) -> Poll:
        chart = await ctx.get(HelmChart, release.spec.chart)
        if chart and chart.status.available:
            data = {"revision": chart.status.revision, "replicas": str(release.spec.replicas)}
            await ctx.ensure(ConfigMap(metadata=Metadata(name=release.metadata.name), data=data))
            ctx.set_condition("Ready", True, "Installed")
        else:
            ctx.set_condition("Ready", False, "ChartNotReady")
        return Poll(after=3600)

    return [charts, releases]


def check(*controllers) -> None:
    scaled = RELEASE | {"spec": {"chart": "web", "replicas": 2}}
    steps = [*SAMPLES, testing.deleted(REPOSITORY), scaled, REPOSITORY]
    release = testing.simulate(steps, *controllers).get(HelmRelease, "web")
    (ready,) = release.status.conditions
    delay = ready.last_transition_time - release.metadata.creation_timestamp
    assert ready.reason == "Installed" and delay.total_seconds() < 120, f"it took {delay}"
