"""A status annotation without a time is restored again and again, so the host never moves on."""

from typing import Annotated

from pydantic import AwareDatetime, Field, ValidationError

from wakeline import (
    Context,
    Controller,
    Model,
    PermanentError,
    Requeue,
    Resource,
    Rule,
    Status,
    query,
    testing,
)

REPORT = "https://github.com/metal3-io/baremetal-operator/pull/546"
HOST = {
    "apiVersion": "metal.example.com/v1",
    "kind": "BareMetalHost",
    "metadata": {"name": "node-0"},
    "spec": {"bmcAddress": "ipmi://192.0.2.10"},
}
SAMPLES = [HOST]
SAVED_STATUS = "metal.example.com/status"


class HostSpec(Model):
    bmc_address: Annotated[str, Field(min_length=1), Rule("self == oldSelf", "it cannot change")]


class HostStatus(Status):
    cpus: int | None = None
    last_updated: AwareDatetime | None = None


class BareMetalHost(Resource, group="metal.example.com", version="v1"):
    spec: HostSpec
    status: HostStatus


class Inspector:
    @query
    async def count_cpus(self, address: str) -> int: ...


class FakeInspector:
    async def count_cpus(self, address: str) -> int:
        return 16

    def inventory(self) -> list[str]:
        return []


def make(fixed: bool) -> Controller:
    hosts = Controller(
        BareMetalHost, services={Inspector: Inspector()}, fakes={Inspector: FakeInspector}
    )

    @hosts.reconcile
    async def reconcile(host: BareMetalHost, ctx: Context) -> Requeue | None:
        status = host.status
        if status.last_updated is None and SAVED_STATUS in host.metadata.annotations:
            try:
                saved = HostStatus.model_validate_json(host.metadata.annotations[SAVED_STATUS])
            except ValidationError:
                raise PermanentError(f"{SAVED_STATUS} does not hold a status") from None
            status.cpus, status.last_updated = saved.cpus, saved.last_updated
            if fixed and status.last_updated is None:
                status.last_updated = ctx.now()
            return Requeue(after=1)
        if status.cpus is None:
            status.cpus = await ctx.service(Inspector).count_cpus(host.spec.bmc_address)
            status.last_updated = ctx.now()
        ctx.set_condition("Ready", True, "Inspected")
        return None

    return hosts


def check(*controllers) -> None:
    known = HOST | {"metadata": {"name": "node-0", "annotations": {SAVED_STATUS: '{"cpus": 8}'}}}
    status = testing.simulate([known], *controllers).get(BareMetalHost, "node-0").status
    assert (status.cpus, [each.reason for each in status.conditions]) == (8, ["Inspected"])
