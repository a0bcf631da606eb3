"""A bad configuration cannot be corrected, because changes wait until every Pod is ready."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment

REPORT = "https://github.com/humio/humio-operator/issues/210"
SAMPLE = {
    "apiVersion": "humio.example.com/v1",
    "kind": "HumioCluster",
    "metadata": {"name": "demo"},
    "spec": {"image": "humio:1.16", "replicas": 1},
}
SAMPLES = [SAMPLE]


class HumioClusterSpec(Model):
    image: str = Field(min_length=1)
    replicas: int = Field(default=1, ge=0, le=9)


class HumioCluster(Resource, group="humio.example.com", version="v1"):
    spec: HumioClusterSpec
    status: Status


def workload(name: str, image: str, replicas: int) -> dict:
    labels = {"humio.example.com/instance": name}
    pod = client.V1PodSpec(containers=[client.V1Container(name="main", image=image)])
    return {
        "replicas": replicas,
        "selector": client.V1LabelSelector(match_labels=labels),
        "template": client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod),
    }


def make(fixed: bool) -> Controller:
    controller = Controller(HumioCluster, owns=[Deployment])

    @controller.reconcile
    async def reconcile(obj: HumioCluster, ctx: Context) -> None:
        name, spec = obj.metadata.name, obj.spec
        nodes = await ctx.get(Deployment, name)
        unready = nodes is not None and (nodes.status.ready_replicas or 0) < (
            nodes.status.replicas or 0
        )
        if unready and not fixed:
            ctx.set_condition("Ready", False, "Progressing")
            return
        nodes = await ctx.ensure(
            Deployment(
                metadata=Metadata(name=name),
                spec=client.V1DeploymentSpec(**workload(name, spec.image, spec.replicas)),
            )
        )
        current = nodes.status.observed_generation == nodes.metadata.generation
        counts = nodes.status.replicas, nodes.status.ready_replicas, nodes.status.updated_replicas
        ready = current and all((count or 0) == spec.replicas for count in counts)
        ctx.set_condition("Ready", ready, "Available" if ready else "Progressing")

    return controller


def check(*controllers: Controller) -> None:
    steps = [
        SAMPLE,
        SAMPLE | {"spec": SAMPLE["spec"] | {"image": "humio:missing"}},
        SAMPLE | {"spec": SAMPLE["spec"] | {"image": "humio:1.17"}},
    ]
    ending = testing.simulate(steps, *controllers)
    assert ending.get(Deployment, "demo").spec.template.spec.containers[0].image == "humio:1.17"
