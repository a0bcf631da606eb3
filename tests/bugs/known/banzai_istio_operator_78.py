"""An annotation that is removed from the spec stays on the gateway's Service."""

import re

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, ReconcileError, Resource, Status, testing
from wakeline.kinds import Deployment, Service

REPORT = "https://github.com/banzaicloud/istio-operator/pull/78"
SAMPLE = {
    "apiVersion": "istio.example.com/v1",
    "kind": "Istio",
    "metadata": {"name": "demo"},
    "spec": {"image": "proxy:1.0", "replicas": 1},
}
SAMPLES = [SAMPLE]
KEY = r"([a-z0-9]+([.-][a-z0-9]+)*/)?[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"


class IstioSpec(Model):
    image: str = Field(min_length=1)
    replicas: int = Field(default=1, ge=0, le=9)
    service_annotations: dict[str, str] = Field(default_factory=dict)


class Istio(Resource, group="istio.example.com", version="v1"):
    spec: IstioSpec
    status: Status


def workload(name: str, image: str, replicas: int) -> dict:
    labels = {"istio.example.com/instance": name}
    pod = client.V1PodSpec(containers=[client.V1Container(name="main", image=image)])
    return {
        "replicas": replicas,
        "selector": client.V1LabelSelector(match_labels=labels),
        "template": client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod),
    }


def make(fixed: bool) -> Controller:
    controller = Controller(Istio, owns=[Deployment, Service])

    @controller.reconcile
    async def reconcile(obj: Istio, ctx: Context) -> None:
        name, spec = obj.metadata.name, obj.spec
        if not all(re.fullmatch(KEY, key) for key in spec.service_annotations):
            raise ReconcileError("an annotation's key is not valid")
        await ctx.ensure(
            Deployment(
                metadata=Metadata(name=name),
                spec=client.V1DeploymentSpec(**workload(name, spec.image, spec.replicas)),
            )
        )
        annotations = dict(spec.service_annotations)
        existing = await ctx.get(Service, name)
        if existing is not None and not fixed:
            annotations = existing.metadata.annotations | annotations
        wanted = client.V1ServiceSpec(
            selector={"istio.example.com/instance": name}, ports=[client.V1ServicePort(port=443)]
        )
        await ctx.ensure(
            Service(metadata=Metadata(name=name, annotations=annotations), spec=wanted)
        )
        ctx.set_condition("Ready", True, "Applied")

    return controller


def check(*controllers: Controller) -> None:
    steps = [
        SAMPLE,
        SAMPLE | {"spec": SAMPLE["spec"] | {"serviceAnnotations": {"internal": "true"}}},
        SAMPLE | {"spec": SAMPLE["spec"] | {"serviceAnnotations": {}}},
    ]
    ending = testing.simulate(steps, *controllers)
    assert "internal" not in ending.get(Service, "demo").metadata.annotations
