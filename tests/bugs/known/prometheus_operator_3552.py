"""A change of a monitor reconciles only the first Prometheus that it concerns."""

from typing import Annotated

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/prometheus-operator/prometheus-operator/issues/3552"
API = {"apiVersion": "monitoring.example.com/v1"}
SAMPLES = [
    API | {"kind": "Prometheus", "metadata": {"name": "main"}, "spec": {}},
    API
    | {
        "kind": "ServiceMonitor",
        "metadata": {"name": "shop"},
        "spec": {"port": 8080, "prometheuses": ["main"]},
    },
]
Name = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$", max_length=63)]


class PrometheusSpec(Model):
    scrape_seconds: int = Field(default=30, ge=1, le=3600)


class Prometheus(Resource, group="monitoring.example.com", version="v1"):
    spec: PrometheusSpec
    status: Status


class ServiceMonitorSpec(Model):
    port: int = Field(ge=1, le=65535)
    prometheuses: list[Name]
    """The servers that are to scrape it."""


class ServiceMonitor(Resource, group="monitoring.example.com", version="v1"):
    spec: ServiceMonitorSpec


def make(fixed: bool) -> Controller:
    controller = Controller(Prometheus, owns=[ConfigMap])

    def concerned(monitor: ServiceMonitor) -> list[str]:
        return monitor.spec.prometheuses if fixed else monitor.spec.prometheuses[:1]

    controller.watches(ServiceMonitor, concerned)

    @controller.reconcile
    async def reconcile(server: Prometheus, ctx: Context) -> None:
        monitors = await ctx.list(ServiceMonitor, namespace=server.metadata.namespace)
        targets = sorted(
            f"{each.metadata.name}:{each.spec.port}"
            for each in monitors
            if server.metadata.name in each.spec.prometheuses
        )
        data = {"interval": f"{server.spec.scrape_seconds}s", "targets": "\n".join(targets)}
        await ctx.ensure(ConfigMap(metadata=Metadata(name=server.metadata.name), data=data))
        ctx.set_condition("Ready", True, "Configured")

    return controller


def check(*controllers) -> None:
    second = SAMPLES[0] | {"metadata": {"name": "second"}}
    shared = SAMPLES[1] | {"spec": {"port": 8080, "prometheuses": ["main", "second"]}}
    ending = testing.simulate([*SAMPLES, second, shared], *controllers)
    assert ending.get(ConfigMap, "second").data["targets"] == "shop:8080"
