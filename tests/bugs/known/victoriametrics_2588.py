"""A VMAlertmanager's extraEnvsFrom is accepted, and never reaches its Pods."""

from typing import Annotated

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment

REPORT = "https://github.com/VictoriaMetrics/operator/pull/2588"


class VMAlertmanagerSpec(Model):
    replica_count: int = Field(default=1, ge=0, le=9)
    extra_envs_from: list[Annotated[str, Field(pattern="^[a-z]([a-z0-9-]{0,40}[a-z0-9])?$")]] = (
        Field(default_factory=list)
    )
    """Names of ConfigMaps."""


class VMAlertmanager(Resource, group="victoriametrics.example.com", version="v1"):
    spec: VMAlertmanagerSpec
    status: Status


def manifest(kind: str, name: str, **spec) -> dict:
    version = "victoriametrics.example.com/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


SAMPLES = [manifest("VMAlertmanager", "alerts", replicaCount=1)]


def deployment(name: str, container: client.V1Container, replicas: int = 1) -> Deployment:
    labels, pod = {"app": name}, client.V1PodSpec(containers=[container])
    template = client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod)
    selector = client.V1LabelSelector(match_labels=labels)
    spec = client.V1DeploymentSpec(replicas=replicas, selector=selector, template=template)
    return Deployment(metadata=Metadata(name=name), spec=spec)


def make(fixed: bool) -> Controller:
    managers = Controller(VMAlertmanager, owns=[Deployment])

    @managers.reconcile
    async def reconcile(manager: VMAlertmanager, ctx: Context) -> None:
        container = client.V1Container(name="alertmanager", image="alertmanager:0.27")
        if fixed:
            sources = [
                client.V1ConfigMapEnvSource(name=name, optional=True)
                for name in manager.spec.extra_envs_from
            ]
            container.env_from = [
                client.V1EnvFromSource(config_map_ref=each) for each in sources
            ] or None
        await ctx.ensure(deployment(manager.metadata.name, container, manager.spec.replica_count))

    return managers


def check(*controllers) -> None:
    ending = testing.simulate(
        [manifest("VMAlertmanager", "alerts", extraEnvsFrom=["proxy"])], *controllers
    )
    assert ending.get(Deployment, "alerts").spec.template.spec.containers[0].env_from
