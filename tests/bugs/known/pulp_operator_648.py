"""A Route that someone changes or deletes is not restored, because Routes are not watched."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment, Service

REPORT = "https://github.com/pulp/pulp-operator/issues/648"
SAMPLE = {
    "apiVersion": "pulp.example.com/v1",
    "kind": "Pulp",
    "metadata": {"name": "demo"},
    "spec": {"image": "pulp:3.21", "routeHost": "pulp.example.com"},
}
SAMPLES = [SAMPLE]
Route = Resource.untyped("route.openshift.io/v1", "Route")


class PulpSpec(Model):
    image: str = Field(min_length=1)
    replicas: int = Field(default=1, ge=0, le=9)
    route_host: str = Field(max_length=63, pattern=r"^[a-z]+(\.[a-z]+)*$")


class Pulp(Resource, group="pulp.example.com", version="v1"):
    spec: PulpSpec
    status: Status


def workload(name: str, image: str, replicas: int) -> dict:
    labels = {"pulp.example.com/instance": name}
    pod = client.V1PodSpec(containers=[client.V1Container(name="main", image=image)])
    template = client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod)
    selector = client.V1LabelSelector(match_labels=labels)
    return {"replicas": replicas, "selector": selector, "template": template}


def owned_by(owner: Pulp) -> Metadata:
    name = owner.metadata.name
    reference = {
        "apiVersion": "pulp.example.com/v1",
        "kind": "Pulp",
        "name": name,
        "uid": owner.metadata.uid,
        "controller": True,
    }
    return Metadata.model_validate({"name": name, "ownerReferences": [reference]})


def make(fixed: bool) -> Controller:
    controller = Controller(Pulp, owns=[Deployment, Service], writes=[Route])
    if fixed:
        controller.watches(Route, lambda route: [route.metadata.name])

    @controller.reconcile
    async def reconcile(obj: Pulp, ctx: Context) -> None:
        name, spec = obj.metadata.name, obj.spec
        await ctx.ensure(
            Deployment(
                metadata=Metadata(name=name),
                spec=client.V1DeploymentSpec(**workload(name, spec.image, spec.replicas)),
            )
        )
        ports = [client.V1ServicePort(port=80)]
        await ctx.ensure(
            Service(
                metadata=Metadata(name=name),
                spec=client.V1ServiceSpec(
                    selector={"pulp.example.com/instance": name}, ports=ports
                ),
            )
        )
        await ctx.ensure(
            Route(
                metadata=owned_by(obj),
                spec={"host": spec.route_host, "to": {"kind": "Service", "name": name}},
            )
        )
        ctx.set_condition("Ready", True, "Applied")

    return controller


def check(*controllers: Controller) -> None:
    child = {"apiVersion": "route.openshift.io/v1", "kind": "Route", "metadata": {"name": "demo"}}
    steps = [SAMPLE, testing.deleted(child)]
    ending = testing.simulate(steps, *controllers)
    assert ending.get(Route, "demo") is not None
