"""A Tenant is a Namespace with a quota, a ServiceAccount and RoleBindings for its members."""

from typing import Annotated, Literal

from kubernetes import client as k8s
from pydantic import Field

from wakeline import Context, Controller, ListMap, Metadata, Model, ReconcileError, Resource, Status
from wakeline.kinds import Namespace, ResourceQuota, RoleBinding, ServiceAccount

RBAC = "rbac.authorization.k8s.io"
SAMPLES = [
    {
        "apiVersion": "tenancy.example.com/v1",
        "kind": "Tenant",
        "metadata": {"name": "payments"},
        "spec": {
            "cpus": 8,
            "members": [{"user": "ada@example.com", "role": "admin"}, {"user": "bo@example.com"}],
        },
    }
]


class Member(Model):
    user: str = Field(min_length=1, max_length=253)
    role: Literal["admin", "edit", "view"] = "view"


class TenantSpec(Model):
    cpus: int = Field(default=4, ge=1, le=512)
    pods: int = Field(default=50, ge=1, le=900)
    members: Annotated[list[Member], ListMap("user")] = Field(default_factory=list)


class TenantStatus(Status):
    namespace: str | None = None


class Tenant(Resource, group="tenancy.example.com", version="v1", namespaced=False):
    spec: TenantSpec
    status: TenantStatus


def binding(namespace: str, name: str, role: str, subjects: list[k8s.RbacV1Subject]) -> RoleBinding:
    return RoleBinding(
        metadata=Metadata(name=name, namespace=namespace),
        role_ref=k8s.V1RoleRef(api_group=RBAC, kind="ClusterRole", name=role),
        subjects=subjects,
    )


async def reconcile(tenant: Tenant, ctx: Context) -> None:
    spec, home = tenant.spec, f"tenant-{tenant.metadata.name}"
    if len(home) > 63 or "." in home:
        raise ReconcileError(f"{home} cannot be a namespace's name", reason="InvalidName")
    namespace = await ctx.ensure(Namespace(metadata=Metadata(name=home)))
    tenant.status.namespace = home
    if namespace.metadata.deletion_timestamp:
        ctx.set_condition("Ready", False, "NamespaceTerminating", "it is made again once gone")
        return

    hard = k8s.V1ResourceQuotaSpec(hard={"requests.cpu": str(spec.cpus), "pods": str(spec.pods)})
    await ctx.ensure(ResourceQuota(metadata=Metadata(name="tenant", namespace=home), spec=hard))
    await ctx.ensure(ServiceAccount(metadata=Metadata(name="deployer", namespace=home)))
    deployer = k8s.RbacV1Subject(kind="ServiceAccount", name="deployer", namespace=home)
    await ctx.ensure(binding(home, "deployer", "edit", [deployer]))
    for role in sorted({member.role for member in spec.members}):
        users = sorted(member.user for member in spec.members if member.role == role)
        subjects = [k8s.RbacV1Subject(api_group=RBAC, kind="User", name=user) for user in users]
        await ctx.ensure(binding(home, f"members-{role}", role, subjects))
    await ctx.prune(RoleBinding)
    ctx.set_condition("Ready", True, "Provisioned")


def make() -> Controller:
    tenants = Controller(Tenant, owns=[Namespace, ResourceQuota, ServiceAccount, RoleBinding])
    tenants.reconcile(reconcile)
    return tenants
