"""Failures are read from the desired Deployment, which has no status, so none is reported."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment

REPORT = "https://github.com/kserve/kserve/pull/5114"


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


def ready(obj):
    return next((each for each in obj.status.conditions if each.type == "Ready"), None)


def make(fixed: bool) -> Controller:
    models = Controller(InferenceService, owns=[Deployment])

    @models.reconcile
    async def reconcile(model: InferenceService, ctx: Context) -> None:
        desired = deployment(
            model.metadata.name, client.V1Container(name="model", image=model.spec.image)
        )
        live = await ctx.ensure(desired)
        seen = (live if fixed else desired).status
        conditions = (seen and seen.conditions) or []
        failures = [c for c in conditions if c.type == "Progressing" and c.status == "False"]
        is_current = live.status.observed_generation == live.metadata.generation
        counts = live.status.replicas, live.status.ready_replicas, live.status.updated_replicas
        if is_current and counts == (1, 1, 1):
            ctx.set_condition("Ready", True, "Available")
        elif is_current and failures:
            ctx.set_condition("Ready", False, failures[0].reason)
        else:
            ctx.set_condition("Ready", False, "Progressing")

    return models


def check(*controllers) -> None:
    ending = testing.simulate([testing.failing(Deployment, "iris"), *SAMPLES], *controllers)
    assert ready(ending.get(InferenceService, "iris")).reason == "ProgressDeadlineExceeded"
