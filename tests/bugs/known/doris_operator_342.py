"""The backends are never deployed if the frontend answers only some time after its Pod is ready."""

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Poll,
    Resource,
    Status,
    query,
    testing,
)
from wakeline.kinds import StatefulSet

REPORT = "https://github.com/apache/doris-operator/issues/342"
SAMPLES = [
    {
        "apiVersion": "doris.example.com/v1",
        "kind": "DorisCluster",
        "metadata": {"name": "test"},
        "spec": {"frontends": 1, "backends": 3},
    }
]


class DorisSpec(Model):
    frontends: int = Field(ge=1, le=5)
    backends: int = Field(ge=0, le=9)


class DorisCluster(Resource, group="doris.example.com", version="v1"):
    spec: DorisSpec
    status: Status


class Frontend:
    @query
    async def is_reachable(self, address: str) -> bool: ...


class FakeFrontend:
    """An address begins to answer at the fourth try."""

    def __init__(self) -> None:
        self.tries: dict[str, int] = {}

    async def is_reachable(self, address: str) -> bool:
        self.tries[address] = min(self.tries.get(address, 0) + 1, 4)
        return self.tries[address] == 4

    def inventory(self) -> list[str]:
        return []


def servers(name: str, image: str, replicas: int) -> StatefulSet:
    labels, pod = {"doris": name}, {"containers": [{"name": "doris", "image": image}]}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}}
    spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
    return StatefulSet(metadata=Metadata(name=name), spec=spec)


def make(fixed: bool) -> Controller:
    outside = {"services": {Frontend: Frontend()}, "fakes": {Frontend: FakeFrontend}}
    clusters = Controller(DorisCluster, owns=[StatefulSet], **outside)

    @clusters.reconcile
    async def reconcile(cluster: DorisCluster, ctx: Context) -> Poll | None:
        name, spec = cluster.metadata.name, cluster.spec
        front = await ctx.ensure(servers(f"{name}-fe", "doris-fe:3", spec.frontends))
        address = f"{name}-fe.{cluster.metadata.namespace}"
        is_ready = False
        if front.status.ready_replicas and await ctx.service(Frontend).is_reachable(address):
            back = await ctx.ensure(servers(f"{name}-be", "doris-be:3", spec.backends))
            counts = front.status.ready_replicas, back.status.ready_replicas or 0
            is_ready = counts == (spec.frontends, spec.backends)
        ctx.set_condition("Ready", is_ready, "Green" if is_ready else "Waiting")
        return Poll(after=10, pending=True) if fixed and not is_ready else None

    return clusters


def check(*controllers) -> None:
    assert testing.simulate(SAMPLES, *controllers).get(StatefulSet, "test-be")
