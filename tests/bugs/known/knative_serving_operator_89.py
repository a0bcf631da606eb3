"""A deleted Deployment is not made again, because the status says that it has been installed."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment

REPORT = "https://github.com/knative/serving-operator/pull/89"
SAMPLE = {
    "apiVersion": "serving.example.com/v1",
    "kind": "KnativeServing",
    "metadata": {"name": "demo"},
    "spec": {"image": "serving:0.7", "replicas": 1},
}
SAMPLES = [SAMPLE]


class KnativeServingSpec(Model):
    image: str = Field(min_length=1)
    replicas: int = Field(default=1, ge=0, le=9)


class KnativeServingStatus(Status):
    installed_generation: int | None = None


class KnativeServing(Resource, group="serving.example.com", version="v1"):
    spec: KnativeServingSpec
    status: KnativeServingStatus


def workload(name: str, image: str, replicas: int) -> dict:
    labels = {"serving.example.com/instance": name}
    pod = client.V1PodSpec(containers=[client.V1Container(name="main", image=image)])
    return {
        "replicas": replicas,
        "selector": client.V1LabelSelector(match_labels=labels),
        "template": client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod),
    }


def make(fixed: bool) -> Controller:
    controller = Controller(KnativeServing, owns=[Deployment])

    @controller.reconcile
    async def reconcile(obj: KnativeServing, ctx: Context) -> None:
        name, spec = obj.metadata.name, obj.spec
        if fixed or obj.status.installed_generation != obj.metadata.generation:
            servers = await ctx.ensure(
                Deployment(
                    metadata=Metadata(name=name),
                    spec=client.V1DeploymentSpec(**workload(name, spec.image, spec.replicas)),
                )
            )
            obj.status.installed_generation = obj.metadata.generation
        else:
            servers = await ctx.get(Deployment, name)
        if servers is None:
            ctx.set_condition("Ready", False, "Progressing")
            return
        current = servers.status.observed_generation == servers.metadata.generation
        counts = (
            servers.status.replicas,
            servers.status.ready_replicas,
            servers.status.updated_replicas,
        )
        ready = current and all((count or 0) == spec.replicas for count in counts)
        ctx.set_condition("Ready", ready, "Available" if ready else "Progressing")

    return controller


def check(*controllers: Controller) -> None:
    child = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "demo"}}
    steps = [SAMPLE, testing.deleted(child)]
    ending = testing.simulate(steps, *controllers)
    assert ending.get(Deployment, "demo") is not None
