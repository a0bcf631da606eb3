"""A daemon's node is read from its running Pod, so it is pinned to a blank one if that is down."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, query, testing
from wakeline.kinds import Deployment, Pod

REPORT = "https://github.com/rook/rook/issues/5416"
HOST = "kubernetes.io/hostname"
SAMPLES = [
    {
        "apiVersion": "storage.example.com/v1",
        "kind": "Disk",
        "metadata": {"name": "first"},
        "spec": {"version": 14},
    }
]


class DiskSpec(Model):
    version: int = Field(ge=1, le=99)
    portable: bool = False


class DiskStatus(Status):
    prepared_on: str | None = None
    started: bool = False


class Disk(Resource, group="storage.example.com", version="v1"):
    spec: DiskSpec
    status: DiskStatus


class Volumes:
    @query
    async def node(self, volume: str) -> str: ...


class FakeVolumes:
    def node(self, volume: str) -> str:
        return "node-1"


async def running_on(disk: Disk, ctx: Context) -> str:
    labels = {"disk": disk.metadata.name}
    for pod in await ctx.list(Pod, namespace=disk.metadata.namespace, labels=labels):
        conditions = (pod.status and pod.status.conditions) or []
        if any(each.type == "Ready" and each.status == "True" for each in conditions):
            # The simulation has no scheduler, so the selector stands for the Pod's node.
            return (pod.spec.node_selector or {}).get(HOST, disk.status.prepared_on)
    return ""


def make(fixed: bool) -> Controller:
    disks = Controller(
        Disk,
        owns=[Deployment],
        reads=[Pod],
        services={Volumes: Volumes()},
        fakes={Volumes: FakeVolumes},
    )
    disks.depends_on_history(Disk, "status.started")

    @disks.reconcile
    async def reconcile(disk: Disk, ctx: Context) -> None:
        name, status = disk.metadata.name, disk.status
        if status.prepared_on is None:
            volume = f"{disk.metadata.namespace}/{name}"
            status.prepared_on = await ctx.service(Volumes).node(volume)
        node = status.prepared_on if fixed or not status.started else await running_on(disk, ctx)
        labels = {"disk": name}
        pod = client.V1PodSpec(
            containers=[client.V1Container(name="daemon", image=f"daemon:{disk.spec.version}")],
            node_selector=None if disk.spec.portable else {HOST: node},
        )
        spec = client.V1DeploymentSpec(
            replicas=1,
            selector=client.V1LabelSelector(match_labels=labels),
            template=client.V1PodTemplateSpec(
                metadata=client.V1ObjectMeta(labels=labels), spec=pod
            ),
        )
        daemon = await ctx.ensure(Deployment(metadata=Metadata(name=name), spec=spec))
        up = bool(daemon.status and daemon.status.ready_replicas)
        status.started = status.started or up
        ctx.set_condition("Available", up, "Running" if up else "Down")

    return disks


def check(*controllers) -> None:
    newer = SAMPLES[0] | {"spec": {"version": 15}}
    down, back = testing.failing(Deployment, "first"), testing.recovered(Deployment, "first")
    daemon = testing.simulate([*SAMPLES, down, newer, back], *controllers).get(Deployment, "first")
    assert daemon.spec.template.spec.node_selector == {HOST: "node-1"}
