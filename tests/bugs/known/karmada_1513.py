"""A binding hears only of changes in what its Work reflects, so it misses an update that failed."""

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Resource,
    Status,
    generation_changed,
    testing,
)
from wakeline.kinds import Service

REPORT = "https://github.com/karmada-io/karmada/pull/1513"
SAMPLES = [
    {
        "apiVersion": "work.karmada.io/v1",
        "kind": "ResourceBinding",
        "metadata": {"name": "web"},
        "spec": {"nodePort": 30001},
    }
]
RESERVED = range(30000, 30001)  # The member cluster's ingress has these.


class PortSpec(Model):
    node_port: int = Field(ge=30000, le=32767)


class WorkStatus(Status):
    reflected_port: int | None = None


class ResourceBinding(Resource, group="work.karmada.io", version="v1"):
    spec: PortSpec
    status: Status


class Work(Resource, group="work.karmada.io", version="v1"):
    spec: PortSpec
    status: WorkStatus = Field(default_factory=WorkStatus)


def make(fixed: bool) -> list[Controller]:
    bindings = Controller(ResourceBinding, owns=[Work])
    bindings.filter_updates(ResourceBinding, generation_changed)
    works = Controller(Work, owns=[Service])
    if not fixed:
        bindings.filter_updates(
            Work, lambda a, b: a.status.reflected_port != b.status.reflected_port
        )

    @bindings.reconcile
    async def bind(binding: ResourceBinding, ctx: Context) -> None:
        named = Metadata(name=binding.metadata.name)
        work = await ctx.ensure(Work(metadata=named, spec=binding.spec))
        reason = next((c.reason for c in work.status.conditions if c.type == "Ready"), "Pending")
        if reason == "Applied" and work.status.reflected_port != binding.spec.node_port:
            reason = "Pending"
        ctx.set_condition("Ready", reason == "Applied", reason)

    @works.reconcile
    async def execute(work: Work, ctx: Context) -> None:
        name, port = work.metadata.name, work.spec.node_port
        if applied := port not in RESERVED:
            ports = [{"port": 80, "nodePort": port}]
            spec = {"type": "NodePort", "selector": {"app": name}, "ports": ports}
            await ctx.ensure(Service(metadata=Metadata(name=name), spec=spec))
            work.status.reflected_port = port
        ctx.set_condition("Ready", applied, "Applied" if applied else "PortTaken")

    return [bindings, works]


def check(*controllers) -> None:
    steps = [*SAMPLES, SAMPLES[0] | {"spec": {"nodePort": 30000}}]
    binding = testing.simulate(steps, *controllers).get(ResourceBinding, "web")
    assert [each.reason for each in binding.status.conditions] == ["PortTaken"]
