"""The quota worked out for the whole tenant is lost before the write, so it is not enforced."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Namespace, Pod, ResourceQuota

REPORT = "https://github.com/projectcapsule/capsule/issues/14"
LABEL = "capsule.clastix.io/tenant"
SAMPLES = [
    {
        "apiVersion": "capsule.clastix.io/v1alpha1",
        "kind": "Tenant",
        "metadata": {"name": "oil"},
        "spec": {"pods": 2},
    },
    {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": "oil-live", "labels": {LABEL: "oil"}},
    },
]


class TenantSpec(Model):
    pods: int = Field(ge=0, le=100)
    """The most Pods in all of the tenant's namespaces together."""


class Tenant(Resource, group="capsule.clastix.io", version="v1alpha1", namespaced=False):
    spec: TenantSpec
    status: Status


def make(fixed: bool) -> Controller:
    controller = Controller(Tenant, owns=[ResourceQuota])
    controller.watches(Namespace)
    controller.watches(Pod, updates=False)

    @controller.reconcile
    async def reconcile(tenant: Tenant, ctx: Context) -> None:
        used = {
            each.metadata.name: len(await ctx.list(Pod, namespace=each.metadata.name))
            for each in await ctx.list(Namespace, labels={LABEL: tenant.metadata.name})
            if not each.metadata.deletion_timestamp
        }
        is_full = sum(used.values()) >= tenant.spec.pods
        for namespace, count in used.items():
            enforced = count if is_full else tenant.spec.pods
            spec = {"hard": {"pods": str(enforced if fixed else tenant.spec.pods)}}
            named = Metadata(name=f"capsule-{tenant.metadata.name}", namespace=namespace)
            await ctx.ensure(ResourceQuota(metadata=named, spec=spec))
        await ctx.prune()
        ctx.set_condition("Ready", True, "Reconciled")

    return controller


def check(*controllers) -> None:
    second = SAMPLES[1] | {"metadata": {"name": "oil-test", "labels": {LABEL: "oil"}}}
    pod = {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "a", "image": "a"}]}}
    pods = [pod | {"metadata": {"name": "a", "namespace": at}} for at in ("oil-live", "oil-test")]
    quotas = testing.simulate([*SAMPLES, second, *pods], *controllers).all(ResourceQuota)
    assert [int(each.spec.hard["pods"]) for each in quotas] == [1, 1]
