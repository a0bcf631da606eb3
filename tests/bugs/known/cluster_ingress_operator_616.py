"""The routers' namespace is only ever created, so an upgrade does not give it its new labels."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Namespace

REPORT = "https://github.com/openshift/cluster-ingress-operator/pull/616"
SAMPLE = {
    "apiVersion": "cluster-ingress.example.com/v1",
    "kind": "IngressOperator",
    "metadata": {"name": "demo"},
    "spec": {"release": 6},
}
SAMPLES = [SAMPLE]


class IngressOperatorSpec(Model):
    release: int = Field(ge=5, le=8)


class IngressOperator(
    Resource, group="cluster-ingress.example.com", version="v1", namespaced=False
):
    spec: IngressOperatorSpec
    status: Status


def make(fixed: bool) -> Controller:
    controller = Controller(IngressOperator, owns=[Namespace])

    @controller.reconcile
    async def reconcile(obj: IngressOperator, ctx: Context) -> None:
        name, spec = obj.metadata.name, obj.spec
        labels = {"example.com/monitored": "true"}
        if spec.release >= 7:
            labels["example.com/policy-group"] = "ingress"
        wanted = Namespace(metadata=Metadata(name=f"routers-{name}", labels=labels))
        if fixed or await ctx.get(Namespace, wanted.metadata.name) is None:
            await ctx.ensure(wanted)
        ctx.set_condition("Ready", True, "Installed")

    return controller


def check(*controllers: Controller) -> None:
    steps = [SAMPLE, SAMPLE | {"spec": SAMPLE["spec"] | {"release": 7}}]
    ending = testing.simulate(steps, *controllers)
    assert "example.com/policy-group" in ending.get(Namespace, "routers-demo").metadata.labels
