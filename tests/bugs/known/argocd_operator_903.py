"""The server's autoscaler is created and deleted, but a change of its limits is never applied."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, PermanentError, Resource, Status, testing
from wakeline.kinds import Deployment
from wakeline.kinds.autoscaling_v1 import HorizontalPodAutoscaler

REPORT = "https://github.com/argoproj-labs/argocd-operator/pull/903"
ARGOCD = {
    "apiVersion": "argo.example.com/v1",
    "kind": "ArgoCD",
    "metadata": {"name": "argocd"},
    "spec": {},
}
SAMPLES = [ARGOCD]


class Autoscale(Model):
    enabled: bool = False
    max_replicas: int = Field(default=3, ge=1, le=20)
    target_cpu: int = Field(default=50, ge=1, le=100)


class ArgoCDSpec(Model):
    autoscale: Autoscale | None = None


class ArgoCD(Resource, group="argo.example.com", version="v1"):
    spec: ArgoCDSpec
    status: Status


def make(fixed: bool) -> Controller:
    instances = Controller(ArgoCD, owns=[Deployment, HorizontalPodAutoscaler])

    @instances.reconcile
    async def reconcile(argocd: ArgoCD, ctx: Context) -> None:
        name, autoscale = f"{argocd.metadata.name}-server", argocd.spec.autoscale or Autoscale()
        if len(name) > 63:
            raise PermanentError("the name is too long for a label")
        pod = {"containers": [{"name": "server", "image": "argocd:2.6"}]}
        server = {
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
        }
        if not autoscale.enabled:
            server["replicas"] = 1
        await ctx.ensure(Deployment(metadata=Metadata(name=name), spec=server))
        existing = await ctx.children(HorizontalPodAutoscaler)
        if not autoscale.enabled:
            await ctx.prune()
        elif fixed or not existing:
            spec = {
                "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
                "minReplicas": 1,
                "maxReplicas": autoscale.max_replicas,
                "targetCPUUtilizationPercentage": autoscale.target_cpu,
            }
            await ctx.ensure(HorizontalPodAutoscaler(metadata=Metadata(name=name), spec=spec))
        ctx.set_condition("Ready", True, "Reconciled")

    return instances


def check(*controllers) -> None:
    steps = [ARGOCD | {"spec": {"autoscale": {"enabled": True, "maxReplicas": n}}} for n in (3, 7)]
    ending = testing.simulate(steps, *controllers)
    assert ending.get(HorizontalPodAutoscaler, "argocd-server").spec.max_replicas == 7
