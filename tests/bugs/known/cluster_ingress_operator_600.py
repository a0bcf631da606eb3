"""A deleted IngressClass is not restored, because its watch tests for the wrong API group."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import IngressClass

REPORT = "https://github.com/openshift/cluster-ingress-operator/pull/600"
SAMPLE = {
    "apiVersion": "cluster-ingress.example.com/v1",
    "kind": "IngressController",
    "metadata": {"name": "demo"},
    "spec": {"domain": "apps.example.com"},
}
SAMPLES = [SAMPLE]


class IngressControllerSpec(Model):
    domain: str = Field(max_length=63, pattern=r"^[a-z]+(\.[a-z]+)*$")


class IngressControllerStatus(Status):
    domain: str | None = None


class IngressController(
    Resource, group="cluster-ingress.example.com", version="v1", namespaced=False
):
    spec: IngressControllerSpec
    status: IngressControllerStatus


def owned_by(owner: IngressController) -> Metadata:
    name = owner.metadata.name
    reference = {
        "apiVersion": "cluster-ingress.example.com/v1",
        "kind": "IngressController",
        "name": name,
        "uid": owner.metadata.uid,
        "controller": True,
    }
    return Metadata.model_validate({"name": name, "ownerReferences": [reference]})


def make(fixed: bool) -> Controller:
    controller = Controller(IngressController, writes=[IngressClass])
    group = "cluster-ingress.example.com" if fixed else "cluster-ingress.example.com/v1"

    def concerned(found: IngressClass) -> list[str]:
        parameters = found.spec.parameters if found.spec else None
        return [found.metadata.name] if parameters and parameters.api_group == group else []

    controller.watches(IngressClass, concerned)

    @controller.reconcile
    async def reconcile(obj: IngressController, ctx: Context) -> None:
        name, spec = obj.metadata.name, obj.spec
        parameters = client.V1IngressClassParametersReference(
            api_group="cluster-ingress.example.com",
            kind="IngressController",
            name=name,
            scope="Cluster",
        )
        wanted = client.V1IngressClassSpec(controller="example.com/router", parameters=parameters)
        await ctx.ensure(IngressClass(metadata=owned_by(obj), spec=wanted))
        obj.status.domain = spec.domain
        ctx.set_condition("Ready", True, "Published")

    return controller


def check(*controllers: Controller) -> None:
    child = {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "IngressClass",
        "metadata": {"name": "demo"},
    }
    steps = [SAMPLE, testing.deleted(child)]
    ending = testing.simulate(steps, *controllers)
    assert ending.get(IngressClass, "demo") is not None
