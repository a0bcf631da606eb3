"""A cluster of one node never gets its slots, because a node without peers is passed over."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Poll, Resource, Status, testing
from wakeline.kinds import StatefulSet

REPORT = "https://github.com/valkey-io/valkey-operator/issues/131"
SAMPLE = {"apiVersion": "valkey.io/v1", "kind": "Cluster", "metadata": {"name": "cache"}}
SAMPLES = [SAMPLE | {"spec": {"shards": 3, "replicas": 1}}]


class ClusterSpec(Model):
    shards: int = Field(ge=1, le=4)
    replicas: int = Field(default=0, ge=0, le=2)


class Cluster(Resource, group="valkey.io", version="v1"):
    spec: ClusterSpec
    status: Status


class Valkey:
    def __init__(self) -> None:
        self.nodes: dict[str, int] = {}
        self.shards: dict[str, int] = {}

    async def meet(self, cluster: str, nodes: int) -> int:
        """Introduces the nodes to each other, and returns how many peers each then has."""
        self.nodes[cluster] = nodes
        return nodes - 1

    async def assign_slots(self, cluster: str, shards: int) -> None:
        self.shards[cluster] = shards

    async def reset(self, cluster: str) -> None:
        self.nodes.pop(cluster, None)
        self.shards.pop(cluster, None)

    def inventory(self) -> list[str]:
        return sorted(
            f"{each}: {self.nodes.get(each)}, {self.shards.get(each)}"
            for each in self.nodes | self.shards
        )


def make(fixed: bool) -> Controller:
    clusters = Controller(
        Cluster, owns=[StatefulSet], services={Valkey: Valkey()}, fakes={Valkey: Valkey}
    )

    @clusters.reconcile
    async def reconcile(cluster: Cluster, ctx: Context) -> Poll:
        name, size = cluster.metadata.name, cluster.spec.shards * (1 + cluster.spec.replicas)
        labels, pod = {"valkey": name}, {"containers": [{"name": "valkey", "image": "valkey:9"}]}
        template = {"metadata": {"labels": labels}, "spec": pod}
        spec = {"replicas": size, "selector": {"matchLabels": labels}, "template": template}
        servers = await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=spec))
        valkey, key = ctx.service(Valkey), f"{cluster.metadata.namespace}/{name}"
        is_ready = False
        if servers.status.ready_replicas == size:
            peers = await valkey.meet(key, size)
            if peers or (fixed and size == 1):  # An isolated node would form a cluster of its own.
                await valkey.assign_slots(key, cluster.spec.shards)
                is_ready = True
        ctx.set_condition("Ready", is_ready, "Healthy" if is_ready else "Reconciling")
        return Poll(after=60)

    @clusters.finalize
    async def reset(cluster: Cluster, ctx: Context) -> None:
        await ctx.service(Valkey).reset(f"{cluster.metadata.namespace}/{cluster.metadata.name}")

    return clusters


def check(*controllers) -> None:
    ending = testing.simulate([SAMPLE | {"spec": {"shards": 1, "replicas": 0}}], *controllers)
    assert ending.fakes[Valkey].shards == {"default/cache": 1}
