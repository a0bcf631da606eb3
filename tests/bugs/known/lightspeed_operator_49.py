"""A new provider token does not restart the server, which goes on using the old one."""

import hashlib

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, ReconcileError, Resource, Status, testing
from wakeline.kinds import Deployment, Secret

REPORT = "https://github.com/openshift/lightspeed-operator/pull/49"
SAMPLES = [
    {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "llm"},
        "stringData": {"token": "first-token"},
    },
    {
        "apiVersion": "ols.example.com/v1",
        "kind": "Assistant",
        "metadata": {"name": "ols"},
        "spec": {"secretName": "llm"},
    },
]


class AssistantSpec(Model):
    secret_name: str = Field(pattern=r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$", max_length=63)


class Assistant(Resource, group="ols.example.com", version="v1"):
    spec: AssistantSpec
    status: Status


def make(fixed: bool) -> Controller:
    assistants = Controller(Assistant, owns=[Deployment])
    assistants.watches(Secret, named_by="spec.secretName")

    @assistants.reconcile
    async def reconcile(assistant: Assistant, ctx: Context) -> None:
        secret = await ctx.get(Secret, assistant.spec.secret_name)
        if secret is None:
            raise ReconcileError("the provider's Secret is missing")
        digest = hashlib.sha256(repr(sorted((secret.data or {}).items())).encode()).hexdigest()
        labels = {"assistant": assistant.metadata.name}
        meta = client.V1ObjectMeta(
            labels=labels, annotations={"credentials": digest} if fixed else None
        )
        source = client.V1EnvFromSource(
            secret_ref=client.V1SecretEnvSource(name=secret.metadata.name)
        )
        pod = client.V1PodSpec(
            containers=[client.V1Container(name="api", image="ols:1", env_from=[source])]
        )
        spec = client.V1DeploymentSpec(
            replicas=1,
            selector=client.V1LabelSelector(match_labels=labels),
            template=client.V1PodTemplateSpec(metadata=meta, spec=pod),
        )
        await ctx.ensure(Deployment(metadata=Metadata(name=assistant.metadata.name), spec=spec))

    return assistants


def check(*controllers) -> None:
    rotated = SAMPLES[0] | {"stringData": {"token": "second-token"}}
    assert (
        testing.simulate([*SAMPLES, rotated], *controllers)
        .get(Deployment, "ols")
        .metadata.generation
        > 1
    )
