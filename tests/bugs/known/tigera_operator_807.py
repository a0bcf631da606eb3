"""The operator replaces all of a child's annotations, which removes other people's."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment, Service

REPORT = "https://github.com/tigera/operator/pull/807"
SAMPLE = {
    "apiVersion": "operator.example.com/v1",
    "kind": "Installation",
    "metadata": {"name": "demo"},
    "spec": {"image": "typha:3.15", "replicas": 2},
}
SAMPLES = [SAMPLE]


class InstallationSpec(Model):
    image: str = Field(min_length=1)
    replicas: int = Field(default=1, ge=0, le=9)


class Installation(Resource, group="operator.example.com", version="v1"):
    spec: InstallationSpec
    status: Status


def workload(name: str, image: str, replicas: int) -> dict:
    labels = {"operator.example.com/instance": name}
    pod = client.V1PodSpec(containers=[client.V1Container(name="main", image=image)])
    return {
        "replicas": replicas,
        "selector": client.V1LabelSelector(match_labels=labels),
        "template": client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod),
    }


def make(fixed: bool) -> Controller:
    controller = Controller(Installation, owns=[Deployment, Service])

    @controller.reconcile
    async def reconcile(obj: Installation, ctx: Context) -> None:
        name, spec = obj.metadata.name, obj.spec
        await ctx.ensure(
            Deployment(
                metadata=Metadata(name=name),
                spec=client.V1DeploymentSpec(**workload(name, spec.image, spec.replicas)),
            )
        )
        annotations = {"example.com/scrape": "true"}
        wanted = client.V1ServiceSpec(
            selector={"operator.example.com/instance": name}, ports=[client.V1ServicePort(port=443)]
        )
        service = await ctx.ensure(
            Service(metadata=Metadata(name=name, annotations=annotations), spec=wanted)
        )
        others = [
            key
            for key in service.metadata.annotations
            if key not in annotations and "wakeline" not in key
        ]
        if others and not fixed:
            await ctx.patch(service, {"metadata": {"annotations": dict.fromkeys(others)}})
        ctx.set_condition("Ready", True, "Applied")

    return controller


def check(*controllers: Controller) -> None:
    metadata = {"name": "demo", "annotations": {"team": "network"}}
    spec = {"selector": {"operator.example.com/instance": "demo"}, "ports": [{"port": 443}]}
    steps = [SAMPLE, {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}]
    ending = testing.simulate(steps, *controllers)
    assert "team" in ending.get(Service, "demo").metadata.annotations
