"""The backend StatefulSet is made only along with the proxy, so a deleted one is not replaced."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment, StatefulSet

REPORT = "https://github.com/stacklok/toolhive/issues/6343"
SAMPLES = [
    {
        "apiVersion": "mcp.example.com/v1",
        "kind": "ToolServer",
        "metadata": {"name": "fetch"},
        "spec": {"image": "fetch:1"},
    }
]


class ServerSpec(Model):
    image: str = Field(pattern=r"^[a-z0-9][a-z0-9:./-]*$")


class ToolServer(Resource, group="mcp.example.com", version="v1"):
    spec: ServerSpec
    status: Status


def pods(role: str, name: str, image: str) -> dict:
    labels = {role: name}
    pod = client.V1PodSpec(containers=[client.V1Container(name=role, image=image)])
    return {
        "replicas": 1,
        "selector": client.V1LabelSelector(match_labels=labels),
        "template": client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod),
    }


def make(fixed: bool) -> Controller:
    servers = Controller(ToolServer, owns=[Deployment, StatefulSet])

    @servers.reconcile
    async def reconcile(server: ToolServer, ctx: Context) -> None:
        name = server.metadata.name
        if fixed or await ctx.get(StatefulSet, name) or not await ctx.get(Deployment, name):
            backend = client.V1StatefulSetSpec(
                service_name=name, **pods("backend", name, server.spec.image)
            )
            await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=backend))
        proxy = client.V1DeploymentSpec(**pods("proxy", name, "runner:1"))
        await ctx.ensure(Deployment(metadata=Metadata(name=name), spec=proxy))
        ctx.set_condition("Deployed", True, "Applied")

    return servers


def check(*controllers) -> None:
    gone = testing.deleted(
        {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "fetch"}}
    )
    assert testing.simulate([*SAMPLES, gone], *controllers).get(StatefulSet, "fetch")
