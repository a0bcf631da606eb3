"""A variable lacks a field that the API server fills in, so the server looks outdated for ever."""

from kubernetes import client
from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    PermanentError,
    Requeue,
    Resource,
    Status,
    testing,
)
from wakeline.kinds import Deployment

REPORT = "https://github.com/kiegroup/kie-cloud-operator/pull/615"
APP = {
    "apiVersion": "kie.example.com/v1",
    "kind": "KieApp",
    "metadata": {"name": "trial"},
    "spec": {"replicas": 1},
}
SAMPLES = [APP]


class KieAppSpec(Model):
    replicas: int = Field(default=1, ge=0, le=9)
    debug: bool = False


class KieApp(Resource, group="kie.example.com", version="v1"):
    spec: KieAppSpec
    status: Status


def make(fixed: bool) -> Controller:
    apps = Controller(KieApp, owns=[Deployment])

    @apps.reconcile
    async def reconcile(app: KieApp, ctx: Context) -> Requeue | None:
        name = app.metadata.name
        if len(name) > 63:
            raise PermanentError("the name is too long for a label")
        field = client.V1ObjectFieldSelector(
            api_version="v1" if fixed else None, field_path="metadata.namespace"
        )
        env = [
            client.V1EnvVar(name="LOG_LEVEL", value="debug" if app.spec.debug else "info"),
            client.V1EnvVar(name="NAMESPACE", value_from=client.V1EnvVarSource(field_ref=field)),
        ]
        container = client.V1Container(name="server", image="kie-server:7.11", env=env)
        spec = client.V1DeploymentSpec(
            replicas=app.spec.replicas,
            selector=client.V1LabelSelector(match_labels={"kie-app": name}),
            template=client.V1PodTemplateSpec(
                metadata=client.V1ObjectMeta(labels={"kie-app": name}),
                spec=client.V1PodSpec(containers=[container]),
            ),
        )
        before = await ctx.get(Deployment, name)
        await ctx.ensure(Deployment(metadata=Metadata(name=name), spec=spec))
        containers = before.spec.template.spec.containers if before else []
        deployed = [variable for each in containers for variable in each.env or []]
        if any(variable not in deployed for variable in env):
            ctx.set_condition("Ready", False, "Provisioning")
            return Requeue(after=1)
        ctx.set_condition("Ready", True, "Deployed")
        return None

    return apps


def check(*controllers) -> None:
    (ready,) = testing.simulate(SAMPLES, *controllers).get(KieApp, "trial").status.conditions
    assert ready.reason == "Deployed", ready.reason
