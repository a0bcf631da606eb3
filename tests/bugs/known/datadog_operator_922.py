"""A monitor that someone deletes in the web interface is never created again."""

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Model,
    Poll,
    ReconcileError,
    Resource,
    Status,
    query,
    testing,
)

REPORT = "https://github.com/DataDog/datadog-operator/pull/922"
GROUP = {"apiVersion": "datadoghq.com/v1alpha1", "kind": "DatadogMonitor"}
SAMPLES = [GROUP | {"metadata": {"name": "disk"}, "spec": {"query": "avg:disk.in_use > 0.5"}}]


class MonitorSpec(Model):
    query: str = Field(min_length=1)


class MonitorStatus(Status):
    id: str | None = None


class DatadogMonitor(Resource, group="datadoghq.com", version="v1alpha1"):
    spec: MonitorSpec
    status: MonitorStatus


class Datadog:
    @query
    async def get(self, key: str) -> str | None: ...
    async def put(self, key: str, text: str) -> None: ...
    async def remove(self, key: str) -> None: ...


class FakeDatadog:
    def __init__(self, deleted_by_hand: int = 0) -> None:
        self.monitors: dict[str, str] = {}
        self.deleted_by_hand = deleted_by_hand

    async def get(self, key: str) -> str | None:
        if self.deleted_by_hand and self.monitors.pop(key, None):
            self.deleted_by_hand -= 1
        return self.monitors.get(key)

    async def put(self, key: str, text: str) -> None:
        self.monitors[key] = text

    async def remove(self, key: str) -> None:
        self.monitors.pop(key, None)

    def inventory(self) -> list[str]:
        return sorted(f"{key} {text}" for key, text in self.monitors.items())


def make(fixed: bool) -> Controller:
    monitors = Controller(
        DatadogMonitor, services={Datadog: Datadog()}, fakes={Datadog: FakeDatadog}
    )

    @monitors.reconcile
    async def reconcile(monitor: DatadogMonitor, ctx: Context) -> Poll:
        key = f"{monitor.metadata.namespace}/{monitor.metadata.name}"
        found = await ctx.service(Datadog).get(key)
        if found is None and monitor.status.id and not fixed:
            raise ReconcileError(f"cannot get monitor {key}: not found")
        if found != monitor.spec.query:
            await ctx.service(Datadog).put(key, monitor.spec.query)
        monitor.status.id = key
        ctx.set_condition("Ready", True, "Synced")
        return Poll(after=60)

    @monitors.finalize
    async def remove(monitor: DatadogMonitor, ctx: Context) -> None:
        await ctx.service(Datadog).remove(f"{monitor.metadata.namespace}/{monitor.metadata.name}")

    return monitors


def check(*controllers) -> None:
    meddled = controllers[0].using(fakes={Datadog: lambda: FakeDatadog(deleted_by_hand=1)})
    assert testing.simulate(SAMPLES, meddled).fakes[Datadog].inventory()
