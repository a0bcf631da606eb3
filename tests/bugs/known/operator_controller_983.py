"""An extension's Deployment is not watched, so it stays away once it is deleted."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment

REPORT = "https://github.com/operator-framework/operator-controller/issues/983"
SAMPLES = [
    {
        "apiVersion": "olm.example.com/v1",
        "kind": "Extension",
        "metadata": {"name": "argo"},
        "spec": {"bundle": "argo:0.6"},
    }
]


class ExtensionSpec(Model):
    bundle: str = Field(pattern=r"^[a-z0-9][a-z0-9:./-]*$")


class Extension(Resource, group="olm.example.com", version="v1"):
    spec: ExtensionSpec
    status: Status


def make(fixed: bool) -> Controller:
    extensions = (
        Controller(Extension, owns=[Deployment])
        if fixed
        else Controller(Extension, writes=[Deployment])
    )

    @extensions.reconcile
    async def install(extension: Extension, ctx: Context) -> None:
        name = extension.metadata.name
        labels = {"extension": extension.metadata.name}
        pod = client.V1PodSpec(
            containers=[client.V1Container(name="manager", image=extension.spec.bundle)]
        )
        spec = client.V1DeploymentSpec(
            replicas=1,
            selector=client.V1LabelSelector(match_labels=labels),
            template=client.V1PodTemplateSpec(
                metadata=client.V1ObjectMeta(labels=labels), spec=pod
            ),
        )
        owner = {
            "apiVersion": "olm.example.com/v1",
            "kind": "Extension",
            "name": name,
            "uid": extension.metadata.uid,
            "controller": True,
        }
        await ctx.ensure(
            Deployment(
                metadata=Metadata(name=name, owner_references=[] if fixed else [owner]), spec=spec
            )
        )
        ctx.set_condition("Ready", True, "Installed")

    return extensions


def check(*controllers) -> None:
    gone = testing.deleted(
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "argo"}}
    )
    assert testing.simulate([*SAMPLES, gone], *controllers).get(Deployment, "argo")
