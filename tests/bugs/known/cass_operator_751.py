"""An empty datacenter name in the status counts as a name, so a second StatefulSet is made."""

from typing import Annotated

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    PermanentError,
    Resource,
    Rule,
    Status,
    testing,
)
from wakeline.kinds import StatefulSet

REPORT = "https://github.com/k8ssandra/cass-operator/issues/751"
DATACENTER = {
    "apiVersion": "cassandra.example.com/v1",
    "kind": "Datacenter",
    "metadata": {"name": "dc1"},
    "spec": {"clusterName": "cluster1", "size": 3},
}
SAMPLES = [DATACENTER]


class DatacenterSpec(Model):
    cluster_name: Annotated[
        str, Field(pattern="^[a-z][a-z0-9]{0,19}$"), Rule("self == oldSelf", "it cannot change")
    ]
    size: int = Field(default=1, ge=1, le=9)


class DatacenterStatus(Status):
    datacenter_name: str | None = None
    """The name that the children were made with. An earlier release could store an empty one."""


class Datacenter(Resource, group="cassandra.example.com", version="v1"):
    spec: DatacenterSpec
    status: DatacenterStatus


def make(fixed: bool) -> Controller:
    datacenters = Controller(Datacenter, owns=[StatefulSet])

    @datacenters.reconcile
    async def reconcile(datacenter: Datacenter, ctx: Context) -> None:
        stored = datacenter.status.datacenter_name
        is_stored = bool(stored) if fixed else stored is not None
        short_name = stored if is_stored else datacenter.metadata.name
        name = f"{datacenter.spec.cluster_name}-{short_name}-sts"
        if len(name) > 52 or "." in name:
            raise PermanentError(f"{name} cannot be the name of a StatefulSet")
        labels = {"datacenter": datacenter.metadata.name}
        pod = {"containers": [{"name": "cassandra", "image": "cassandra:4.1"}]}
        spec = {
            "replicas": datacenter.spec.size,
            "serviceName": name,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        }
        nodes = await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=spec))
        datacenter.status.datacenter_name = short_name
        is_ready = nodes.status.ready_replicas == datacenter.spec.size
        ctx.set_condition("Ready", is_ready, "Running" if is_ready else "Scaling")

    return datacenters


def check(*controllers) -> None:
    earlier = Controller(Datacenter, name="earlier-release")

    @earlier.reconcile
    async def store_an_empty_name_once(datacenter: Datacenter, ctx: Context) -> None:
        if datacenter.status.datacenter_name and not ctx.state:
            datacenter.status.datacenter_name = ""
            await ctx.save()
            ctx.state["done"] = True

    ending = testing.simulate(SAMPLES, *controllers, earlier)
    names = [each.metadata.name for each in ending.all(StatefulSet)]
    assert names == ["cluster1-dc1-sts"], names
