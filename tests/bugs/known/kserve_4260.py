"""The controller does not watch its Services, so one that is deleted does not come back."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment, Service

REPORT = "https://github.com/kserve/kserve/pull/4260"


class InferenceServiceSpec(Model):
    image: str = Field(min_length=1)


class InferenceService(Resource, group="serving.example.com", version="v1"):
    spec: InferenceServiceSpec
    status: Status


def manifest(kind: str, name: str, **spec) -> dict:
    version = "serving.example.com/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


SAMPLES = [manifest("InferenceService", "iris", image="sklearn:1")]


def deployment(name: str, container: client.V1Container, replicas: int = 1) -> Deployment:
    labels, pod = {"app": name}, client.V1PodSpec(containers=[container])
    template = client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod)
    selector = client.V1LabelSelector(match_labels=labels)
    spec = client.V1DeploymentSpec(replicas=replicas, selector=selector, template=template)
    return Deployment(metadata=Metadata(name=name), spec=spec)


def make(fixed: bool) -> Controller:
    if fixed:
        models = Controller(InferenceService, owns=[Deployment, Service])
    else:
        models = Controller(InferenceService, owns=[Deployment], writes=[Service])

    @models.reconcile
    async def reconcile(model: InferenceService, ctx: Context) -> None:
        name = model.metadata.name
        await ctx.ensure(deployment(name, client.V1Container(name="model", image=model.spec.image)))
        named = Metadata(name=name)
        if not fixed:  # It is still a child, and goes with its owner.
            owner = {
                "apiVersion": "serving.example.com/v1",
                "kind": "InferenceService",
                "name": name,
            }
            named = Metadata(
                name=name,
                owner_references=[owner | {"uid": model.metadata.uid, "controller": True}],
            )
        spec = client.V1ServiceSpec(selector={"app": name}, ports=[client.V1ServicePort(port=80)])
        await ctx.ensure(Service(metadata=named, spec=spec))

    return models


def check(*controllers) -> None:
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "iris"}}
    ending = testing.simulate([*SAMPLES, testing.deleted(service)], *controllers)
    assert ending.get(Service, "iris") is not None
