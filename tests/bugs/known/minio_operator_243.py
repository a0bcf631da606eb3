"""A second Tenant in a namespace makes the first one fail too."""

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    ReconcileError,
    Resource,
    Rule,
    Status,
    testing,
)
from wakeline.kinds import Service, StatefulSet

REPORT = "https://github.com/minio/operator/pull/243"
SAMPLES = [
    {
        "apiVersion": "minio.example.com/v1",
        "kind": "Tenant",
        "metadata": {"name": "store"},
        "spec": {"servers": 4},
    }
]
NAME = Rule("self.metadata.name.matches('^[a-z][-a-z0-9]{0,39}$')", "the name is not a short label")


class TenantSpec(Model):
    servers: int = Field(default=1, ge=1, le=8)


class Tenant(Resource, group="minio.example.com", version="v1", rules=[NAME]):
    spec: TenantSpec
    status: Status


def workload(labels: dict[str, str], replicas: int, container: dict) -> dict:
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    return {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}


def is_up(servers: StatefulSet) -> bool:
    status = servers.status
    counts = status.replicas, status.ready_replicas, status.updated_replicas
    is_current = status.observed_generation == servers.metadata.generation
    return is_current and all((each or 0) == servers.spec.replicas for each in counts)


async def holder_of(tenants: list[Tenant], ctx: Context) -> Tenant:
    """Returns the Tenant that has the namespace's one Service, or else the oldest."""
    service = await ctx.get(Service, "minio")
    holders = [each for each in tenants if service and service.is_owned_by(each)]
    return min(holders or tenants, key=lambda t: (t.metadata.creation_timestamp, t.metadata.name))


def make(fixed: bool) -> Controller:
    controller = Controller(Tenant, owns=[StatefulSet, Service])
    controller.watches(Tenant, updates=False)

    @controller.reconcile
    async def reconcile(tenant: Tenant, ctx: Context) -> None:
        name, labels = tenant.metadata.name, {"tenant": tenant.metadata.name}
        tenants = await ctx.list(Tenant, namespace=tenant.metadata.namespace)
        if len(tenants) > 1 and (
            not fixed or (await holder_of(tenants, ctx)).metadata.name != name
        ):
            raise ReconcileError("this namespace has another Tenant")
        spec = {"selector": labels, "ports": [{"port": 9000}]}
        await ctx.ensure(Service(metadata=Metadata(name="minio"), spec=spec))
        spec = workload(labels, tenant.spec.servers, {"name": "minio", "image": "minio:2020"})
        ready = is_up(await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=spec)))
        ctx.set_condition("Ready", ready, "Available" if ready else "Progressing")

    return controller


def check(*controllers) -> None:
    ending = testing.simulate(
        [*SAMPLES, SAMPLES[0] | {"metadata": {"name": "extra"}}], *controllers
    )
    assert [each.reason for each in ending.get(Tenant, "store").status.conditions] == ["Available"]
    assert ending.get(StatefulSet, "extra") is None
