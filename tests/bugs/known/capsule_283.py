"""Two role bindings for one role get the same name, and overwrite each other for ever."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Namespace, RoleBinding

REPORT = "https://github.com/projectcapsule/capsule/issues/283"
NAME = r"^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$"
LABEL = "capsule.clastix.io/tenant"
SAMPLES = [
    {
        "apiVersion": "capsule.clastix.io/v1alpha1",
        "kind": "Tenant",
        "metadata": {"name": "oil"},
        "spec": {"roleBindings": [{"clusterRoleName": "view", "user": "alice"}]},
    },
    {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": "oil-live", "labels": {LABEL: "oil"}},
    },
]
RBAC = "rbac.authorization.k8s.io"


class Grant(Model):
    cluster_role_name: str = Field(pattern=NAME)
    user: str = Field(min_length=1)


class TenantSpec(Model):
    role_bindings: list[Grant] = Field(default=[], max_length=8)


class Tenant(Resource, group="capsule.clastix.io", version="v1alpha1", namespaced=False):
    spec: TenantSpec
    status: Status


def make(fixed: bool) -> Controller:
    controller = Controller(Tenant, owns=[RoleBinding])
    controller.watches(Namespace)

    @controller.reconcile
    async def reconcile(tenant: Tenant, ctx: Context) -> None:
        name = tenant.metadata.name
        for namespace in await ctx.list(Namespace, labels={LABEL: name}):
            if namespace.metadata.deletion_timestamp:
                continue
            for index, grant in enumerate(tenant.spec.role_bindings):
                role = grant.cluster_role_name
                own = f"capsule-{name}-{index}-{role}" if fixed else f"capsule-{name}-{role}"
                binding = RoleBinding(
                    metadata=Metadata(name=own, namespace=namespace.metadata.name),
                    role_ref={"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
                    subjects=[{"apiGroup": RBAC, "kind": "User", "name": grant.user}],
                )
                await ctx.ensure(binding)
        await ctx.prune()
        ctx.set_condition("Ready", True, "Reconciled")

    return controller


def check(*controllers) -> None:
    grants = [{"clusterRoleName": "view", "user": user} for user in ("alice", "bob")]
    steps = [SAMPLES[0] | {"spec": {"roleBindings": grants}}, SAMPLES[1]]
    bindings = testing.simulate(steps, *controllers).all(RoleBinding)
    assert {each.subjects[0].name for each in bindings} == {"alice", "bob"}
