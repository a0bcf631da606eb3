"""Schedules are looked up by the wrong field, so a change in their namespace is missed."""

from pydantic import Field

from wakeline import Context, Controller, Model, Resource, Status, testing

REPORT = "https://github.com/alexandrevilain/temporal-operator/pull/765"
NAMESPACE = {
    "apiVersion": "temporal.io/v1beta1",
    "kind": "TemporalNamespace",
    "metadata": {"name": "accounting"},
    "spec": {"cluster": "prod"},
}
SCHEDULE = {
    "apiVersion": "temporal.io/v1beta1",
    "kind": "TemporalSchedule",
    "metadata": {"name": "report"},
    "spec": {"namespaceRef": "accounting", "taskQueue": "reports"},
}
SAMPLES = [NAMESPACE, SCHEDULE]


class NamespaceSpec(Model):
    cluster: str = Field(min_length=1)


class TemporalNamespace(Resource, group="temporal.io", version="v1beta1"):
    spec: NamespaceSpec


class ScheduleSpec(Model):
    namespace_ref: str = Field(pattern=r"^[a-z0-9]([-a-z0-9]{0,50}[a-z0-9])?$")
    task_queue: str = Field(min_length=1)


class TemporalSchedule(Resource, group="temporal.io", version="v1beta1"):
    spec: ScheduleSpec
    status: Status


class Temporal:
    async def put(self, name: str, target: str) -> None: ...
    async def remove(self, name: str) -> None: ...


class FakeTemporal:
    def __init__(self) -> None:
        self.schedules: dict[str, str] = {}

    def put(self, name: str, target: str) -> None:
        self.schedules[name] = target

    def remove(self, name: str) -> None:
        self.schedules.pop(name, None)

    def inventory(self) -> dict[str, str]:
        return dict(self.schedules)


def key(obj: Resource) -> str:
    return f"{obj.metadata.namespace}/{obj.metadata.name}"


def make(fixed: bool) -> Controller:
    services, fakes = {Temporal: Temporal()}, {Temporal: FakeTemporal}
    schedules = Controller(TemporalSchedule, services=services, fakes=fakes)
    schedules.watches(
        TemporalNamespace, named_by="spec.namespaceRef" if fixed else "spec.taskQueue"
    )

    @schedules.reconcile
    async def reconcile(schedule: TemporalSchedule, ctx: Context) -> None:
        spec, temporal = schedule.spec, ctx.service(Temporal)
        if home := await ctx.get(TemporalNamespace, spec.namespace_ref):
            target = f"{home.spec.cluster}/{spec.namespace_ref}/{spec.task_queue}"
            await temporal.put(key(schedule), target)
        else:
            await temporal.remove(key(schedule))
        ctx.set_condition("Ready", home is not None, "Created" if home else "NamespaceMissing")

    @schedules.finalize
    async def remove(schedule: TemporalSchedule, ctx: Context) -> None:
        await ctx.service(Temporal).remove(key(schedule))

    return schedules


def check(*controllers) -> None:
    assert testing.simulate([SCHEDULE, NAMESPACE], *controllers).fakes[Temporal].inventory()
