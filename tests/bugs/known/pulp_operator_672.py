"""The Ingress is created once and never updated, so a new host has no effect."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment, Ingress, Service

REPORT = "https://github.com/pulp/pulp-operator/issues/672"
SAMPLE = {
    "apiVersion": "pulp.example.com/v1",
    "kind": "Pulp",
    "metadata": {"name": "demo"},
    "spec": {"image": "pulp:3.21", "ingressHost": "pulp.example.com"},
}
SAMPLES = [SAMPLE]


class PulpSpec(Model):
    image: str = Field(min_length=1)
    replicas: int = Field(default=1, ge=0, le=9)
    ingress_host: str = Field(max_length=63, pattern=r"^[a-z]+(\.[a-z]+)*$")


class Pulp(Resource, group="pulp.example.com", version="v1"):
    spec: PulpSpec
    status: Status


def workload(name: str, image: str, replicas: int) -> dict:
    labels = {"pulp.example.com/instance": name}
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
    controller = Controller(Pulp, owns=[Deployment, Service, Ingress])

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
        if fixed or await ctx.get(Ingress, name) is None:
            await ctx.ensure(
                Ingress(metadata=Metadata(name=name), spec=routing(name, spec.ingress_host))
            )
        ctx.set_condition("Ready", True, "Applied")

    return controller


def check(*controllers: Controller) -> None:
    steps = [SAMPLE, SAMPLE | {"spec": SAMPLE["spec"] | {"ingressHost": "repo.example.com"}}]
    ending = testing.simulate(steps, *controllers)
    assert ending.get(Ingress, "demo").spec.rules[0].host == "repo.example.com"
