"""Once the operator has lost its memory of the previous definition, it refuses every update."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, ReconcileError, Resource, Status, testing
from wakeline.kinds import StatefulSet

REPORT = "https://github.com/sky-uk/cassandra-operator/issues/162"
SAMPLE = {
    "apiVersion": "cassandra.example.com/v1",
    "kind": "Cassandra",
    "metadata": {"name": "demo"},
    "spec": {"image": "cassandra:3.11", "replicas": 3},
}
SAMPLES = [SAMPLE]


class CassandraSpec(Model):
    image: str = Field(min_length=1)
    replicas: int = Field(default=1, ge=0, le=9)


class Cassandra(Resource, group="cassandra.example.com", version="v1"):
    spec: CassandraSpec
    status: Status


def workload(name: str, image: str, replicas: int) -> dict:
    labels = {"cassandra.example.com/instance": name}
    pod = client.V1PodSpec(containers=[client.V1Container(name="main", image=image)])
    return {
        "replicas": replicas,
        "selector": client.V1LabelSelector(match_labels=labels),
        "template": client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod),
    }


def make(fixed: bool) -> Controller:
    controller = Controller(Cassandra, owns=[StatefulSet])

    @controller.reconcile
    async def reconcile(obj: Cassandra, ctx: Context) -> None:
        name, spec = obj.metadata.name, obj.spec
        rack = await ctx.get(StatefulSet, name)
        if rack is not None:
            previous = rack.spec.replicas if fixed else ctx.state.get("replicas")
            if previous is None:
                raise ReconcileError("the previous definition is unknown")
            if previous != spec.replicas:
                ctx.log(f"scaling from {previous} to {spec.replicas}")
        wanted = client.V1StatefulSetSpec(
            service_name=name, **workload(name, spec.image, spec.replicas)
        )
        rack = await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=wanted))
        ctx.state["replicas"] = spec.replicas
        current = rack.status.observed_generation == rack.metadata.generation
        counts = rack.status.replicas, rack.status.ready_replicas, rack.status.updated_replicas
        ready = current and all((count or 0) == spec.replicas for count in counts)
        ctx.set_condition("Ready", ready, "Available" if ready else "Progressing")

    return controller


def check(*controllers: Controller) -> None:
    steps = [
        SAMPLE,
        SAMPLE | {"spec": SAMPLE["spec"] | {"replicas": 4}},
        SAMPLE | {"spec": SAMPLE["spec"] | {"replicas": 5}},
    ]
    ending = testing.simulate(steps, *controllers, faults="lose-store:2")
    assert ending.get(StatefulSet, "demo").spec.replicas == 5
