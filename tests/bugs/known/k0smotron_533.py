"""An edit does not reach the StatefulSet, because a faulty comparison finds it up to date."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import StatefulSet

REPORT = "https://github.com/k0sproject/k0smotron/pull/533"
SAMPLE = {
    "apiVersion": "k0smotron.example.com/v1",
    "kind": "Cluster",
    "metadata": {"name": "demo"},
    "spec": {"image": "k0s:1.28", "replicas": 1},
}
SAMPLES = [SAMPLE]


class ClusterSpec(Model):
    image: str = Field(min_length=1)
    replicas: int = Field(default=1, ge=0, le=9)


class Cluster(Resource, group="k0smotron.example.com", version="v1"):
    spec: ClusterSpec
    status: Status


def workload(name: str, image: str, replicas: int) -> dict:
    labels = {"k0smotron.example.com/instance": name}
    pod = client.V1PodSpec(containers=[client.V1Container(name="main", image=image)])
    return {
        "replicas": replicas,
        "selector": client.V1LabelSelector(match_labels=labels),
        "template": client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod),
    }


def make(fixed: bool) -> Controller:
    controller = Controller(Cluster, owns=[StatefulSet])

    @controller.reconcile
    async def reconcile(obj: Cluster, ctx: Context) -> None:
        name, spec = obj.metadata.name, obj.spec
        wanted = client.V1StatefulSetSpec(
            service_name=name, **workload(name, spec.image, spec.replicas)
        )
        servers = await ctx.get(StatefulSet, name)
        unchanged = (
            servers is not None
            and servers.is_owned_by(obj)
            and servers.spec.replicas == wanted.replicas
        )
        if fixed or not unchanged:
            servers = await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=wanted))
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
    steps = [SAMPLE, SAMPLE | {"spec": SAMPLE["spec"] | {"image": "k0s:1.29"}}]
    ending = testing.simulate(steps, *controllers)
    assert ending.get(StatefulSet, "demo").spec.template.spec.containers[0].image == "k0s:1.29"
