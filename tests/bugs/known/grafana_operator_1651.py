"""The plugins are listed in whatever order they were found, so Grafana keeps being rolled out."""

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Matching,
    Metadata,
    Model,
    PermanentError,
    Resource,
    Status,
    testing,
)
from wakeline.kinds import Deployment

REPORT = "https://github.com/grafana/grafana-operator/issues/1651"
API = "grafana.example.com/v1"
GRAFANA = {"apiVersion": API, "kind": "Grafana", "metadata": {"name": "main"}}
DASHBOARD = {
    "apiVersion": API,
    "kind": "Dashboard",
    "metadata": {"name": "overview"},
    "spec": {"title": "Overview"},
}
SAMPLES = [GRAFANA, DASHBOARD]


class Plugin(Model):
    name: str = Field(pattern="^[a-z][a-z0-9-]*$")
    version: int = Field(default=1, ge=1)


class DashboardSpec(Model):
    title: str
    plugins: list[Plugin] = Field(default=[])


class Dashboard(Resource, group="grafana.example.com", version="v1"):
    spec: DashboardSpec


class Grafana(Resource, group="grafana.example.com", version="v1"):
    status: Status


def make(fixed: bool) -> Controller:
    grafanas = Controller(Grafana, owns=[Deployment])
    grafanas.watches(Dashboard, lambda _: Matching())

    @grafanas.reconcile
    async def reconcile(grafana: Grafana, ctx: Context) -> None:
        name = grafana.metadata.name
        if len(name) > 63:
            raise PermanentError("the name is too long for a label")
        dashboards = await ctx.list(Dashboard, namespace=grafana.metadata.namespace)
        (await ctx.random()).shuffle(dashboards)  # As in a Go map, their order is not stable.
        newest: dict[str, int] = {}
        for plugin in (each for dashboard in dashboards for each in dashboard.spec.plugins):
            newest[plugin.name] = max(plugin.version, newest.get(plugin.name, 0))
        plugins = [f"{plugin} {version}" for plugin, version in newest.items()]
        if fixed:
            plugins.sort()
        env = [{"name": "PLUGINS", "value": ",".join(plugins) or "none"}]
        pod = {"containers": [{"name": "grafana", "image": "grafana:11", "env": env}]}
        spec = {
            "selector": {"matchLabels": {"grafana": name}},
            "template": {"metadata": {"labels": {"grafana": name}}, "spec": pod},
        }
        await ctx.ensure(Deployment(metadata=Metadata(name=name), spec=spec))
        ctx.set_condition("Ready", True, "Reconciled")

    return grafanas


def check(*controllers) -> None:
    dashboards = [
        DASHBOARD
        | {"metadata": {"name": name}, "spec": {"title": name, "plugins": [{"name": name}]}}
        for name in ("clock", "pie", "worldmap")
    ]
    ending = testing.simulate([*dashboards, GRAFANA], *controllers)
    assert ending.get(Deployment, "main").metadata.generation == 1, "it was rolled out again"
