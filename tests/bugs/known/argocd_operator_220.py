"""An existing server Deployment keeps its old command, so a change of `insecure` is ignored."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import Deployment

REPORT = "https://github.com/argoproj-labs/argocd-operator/pull/220"
SAMPLES = [
    {
        "apiVersion": "gitops.example.com/v1",
        "kind": "ArgoCD",
        "metadata": {"name": "example"},
        "spec": {},
    }
]
SHORT_NAME = Rule("size(self.metadata.name) <= 50", "the name is too long")


class ArgoCDSpec(Model):
    version: str = Field(default="v1.8.1", pattern=r"^[a-z0-9][a-z0-9.-]*$", max_length=63)
    insecure: bool = False
    """Whether to serve without TLS."""


class ArgoCD(Resource, group="gitops.example.com", version="v1", rules=[SHORT_NAME]):
    spec: ArgoCDSpec
    status: Status


def make(fixed: bool) -> Controller:
    controller = Controller(ArgoCD, owns=[Deployment])

    @controller.reconcile
    async def reconcile(argo: ArgoCD, ctx: Context) -> None:
        name = f"{argo.metadata.name}-server"
        command = ["argocd-server", *(["--insecure"] if argo.spec.insecure else [])]
        if not fixed and (existing := await ctx.get(Deployment, name)):
            command = existing.spec.template.spec.containers[0].command
        image, labels = f"argoproj/argocd:{argo.spec.version}", {"argocd": name}
        container = client.V1Container(name="server", image=image, command=command)
        spec = client.V1DeploymentSpec(
            replicas=1,
            selector=client.V1LabelSelector(match_labels=labels),
            template=client.V1PodTemplateSpec(
                metadata=client.V1ObjectMeta(labels=labels),
                spec=client.V1PodSpec(containers=[container]),
            ),
        )
        server = await ctx.ensure(Deployment(metadata=Metadata(name=name), spec=spec))
        status = server.status
        is_current = status.observed_generation == server.metadata.generation
        is_ready = (
            is_current and status.replicas == status.updated_replicas == status.ready_replicas == 1
        )
        ctx.set_condition("Ready", is_ready, "Available" if is_ready else "Progressing")

    return controller


def check(*controllers) -> None:
    insecure = SAMPLES[0] | {"spec": {"insecure": True}}
    server = testing.simulate([*SAMPLES, insecure], *controllers).get(Deployment, "example-server")
    assert "--insecure" in server.spec.template.spec.containers[0].command
