"""Exposing a component that has no route section crashes the reconcile."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment, Ingress, Service

REPORT = "https://github.com/application-stacks/runtime-component-operator/issues/93"
SAMPLE = {
    "apiVersion": "runtime-component.example.com/v1",
    "kind": "RuntimeComponent",
    "metadata": {"name": "demo"},
    "spec": {"image": "app:1.0", "replicas": 1},
}
SAMPLES = [SAMPLE]


class Route(Model):
    host: str | None = Field(None, max_length=63, pattern=r"^[a-z]+(\.[a-z]+)*$")


class RuntimeComponentSpec(Model):
    image: str = Field(min_length=1)
    replicas: int = Field(default=1, ge=0, le=9)
    expose: bool = False
    route: Route | None = None


class RuntimeComponent(Resource, group="runtime-component.example.com", version="v1"):
    spec: RuntimeComponentSpec
    status: Status


def workload(name: str, image: str, replicas: int) -> dict:
    labels = {"runtime-component.example.com/instance": name}
    pod = client.V1PodSpec(containers=[client.V1Container(name="main", image=image)])
    return {
        "replicas": replicas,
        "selector": client.V1LabelSelector(match_labels=labels),
        "template": client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod),
    }


def routing(name: str, host: str) -> client.V1IngressSpec:
    service = client.V1IngressServiceBackend(name=name, port=client.V1ServiceBackendPort(number=80))
    return client.V1IngressSpec(
        default_backend=client.V1IngressBackend(service=service),
        rules=[client.V1IngressRule(host=host)],
    )


def make(fixed: bool) -> Controller:
    controller = Controller(RuntimeComponent, owns=[Deployment, Service, Ingress])

    @controller.reconcile
    async def reconcile(obj: RuntimeComponent, ctx: Context) -> None:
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
                    selector={"runtime-component.example.com/instance": name}, ports=ports
                ),
            )
        )
        if spec.expose:
            route = (spec.route or Route()) if fixed else spec.route
            host = route.host or f"{name}.{obj.metadata.namespace}.example.com"
            await ctx.ensure(Ingress(metadata=Metadata(name=name), spec=routing(name, host)))
        await ctx.prune()
        ctx.set_condition("Ready", True, "Applied")

    return controller


def check(*controllers: Controller) -> None:
    steps = [SAMPLE, SAMPLE | {"spec": SAMPLE["spec"] | {"expose": True}}]
    ending = testing.simulate(steps, *controllers)
    assert ending.get(Ingress, "demo") is not None
