"""The cluster's rules are written to the namespaced Role, which then flips in every reconcile."""

from kubernetes import client

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import ClusterRole, Role

REPORT = "https://github.com/argoproj-labs/argocd-operator/pull/625"
ARGOCD = {
    "apiVersion": "argo.example.com/v1",
    "kind": "ArgoCD",
    "metadata": {"name": "argocd"},
    "spec": {},
}
SAMPLES = [ARGOCD]


class ArgoCDSpec(Model):
    exec_enabled: bool = False


class ArgoCD(Resource, group="argo.example.com", version="v1"):
    spec: ArgoCDSpec
    status: Status


def rule(resource: str, *verbs: str) -> client.V1PolicyRule:
    return client.V1PolicyRule(api_groups=[""], resources=[resource], verbs=list(verbs))


def cluster_role_name(argocd: ArgoCD) -> str:
    return f"argocd:{argocd.metadata.namespace}:{argocd.metadata.name}"


def instance_of(role: ClusterRole) -> list[tuple[str, str]]:
    prefix, *parts = role.metadata.name.split(":")
    return [(parts[0], parts[1])] if prefix == "argocd" and len(parts) == 2 else []


async def ensure_role(argocd: ArgoCD, rules: list, ctx: Context) -> None:
    await ctx.ensure(Role(metadata=Metadata(name=f"{argocd.metadata.name}-server"), rules=rules))


async def ensure_cluster_role(argocd: ArgoCD, rules: list, ctx: Context) -> None:
    await ctx.ensure(ClusterRole(metadata=Metadata(name=cluster_role_name(argocd)), rules=rules))


def make(fixed: bool) -> Controller:
    instances = Controller(ArgoCD, owns=[Role], writes=[ClusterRole])
    instances.watches(ClusterRole, instance_of)

    @instances.reconcile
    async def reconcile(argocd: ArgoCD, ctx: Context) -> None:
        rules = [rule("configmaps", "get", "list", "update")]
        if argocd.spec.exec_enabled:
            rules.append(rule("pods/exec", "create"))
        await ensure_role(argocd, rules, ctx)
        ensure = ensure_cluster_role if fixed else ensure_role
        await ensure(argocd, [rule("events", "list")], ctx)
        ctx.set_condition("Ready", True, "Reconciled")

    @instances.finalize
    async def finalize(argocd: ArgoCD, ctx: Context) -> None:
        if role := await ctx.get(ClusterRole, cluster_role_name(argocd), fresh=True):
            await ctx.delete(role)

    return instances


def check(*controllers) -> None:
    role = testing.simulate(SAMPLES, *controllers).get(Role, "argocd-server")
    assert [each.resources for each in role.rules] == [["configmaps"]]
