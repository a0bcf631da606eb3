"""Only the spec of the PrometheusRule is compared, so its labels are never put right."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing

REPORT = "https://github.com/kubevirt/hyperconverged-cluster-operator/pull/1984"
SAMPLES = [
    {
        "apiVersion": "hco.example.com/v1",
        "kind": "HyperConverged",
        "metadata": {"name": "main"},
        "spec": {},
    }
]
LABELS = {"role": "alert-rules"}


class HyperConvergedSpec(Model):
    alert_after_minutes: int = Field(default=5, ge=1, le=1440)


class HyperConverged(Resource, group="hco.example.com", version="v1"):
    spec: HyperConvergedSpec
    status: Status


class RuleSpec(Model):
    expr: str
    wait: str


class PrometheusRule(Resource, group="monitoring.example.com", version="v1", external=True):
    spec: RuleSpec


def make(fixed: bool) -> Controller:
    controller = Controller(HyperConverged, owns=[PrometheusRule])

    @controller.reconcile
    async def reconcile(hco: HyperConverged, ctx: Context) -> None:
        spec = RuleSpec(expr="hco_healthy == 0", wait=f"{hco.spec.alert_after_minutes}m")
        if fixed or [each.spec for each in await ctx.children(PrometheusRule)] != [spec]:
            named = Metadata(name=hco.metadata.name, labels=LABELS)
            await ctx.ensure(PrometheusRule(metadata=named, spec=spec))
        ctx.set_condition("Ready", True, "Reconciled")

    return controller


def check(*controllers) -> None:
    relabelled = {
        "apiVersion": "monitoring.example.com/v1",
        "kind": "PrometheusRule",
        "metadata": {"name": "main", "labels": {"role": "other"}},
        "spec": {"expr": "hco_healthy == 0", "wait": "5m"},
    }
    ending = testing.simulate([*SAMPLES, relabelled], *controllers)
    assert ending.get(PrometheusRule, "main").metadata.labels["role"] == "alert-rules"
