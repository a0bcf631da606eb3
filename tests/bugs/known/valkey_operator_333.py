"""Members that all restart at once keep each other's old addresses, and never meet again."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Poll, Resource, Status, testing
from wakeline.kinds import Pod, StatefulSet

REPORT = "https://github.com/valkey-io/valkey-operator/pull/333"
SAMPLE = {"apiVersion": "valkey.io/v1", "kind": "Cluster", "metadata": {"name": "cache"}}
SAMPLES = [SAMPLE | {"spec": {"shards": 3}}]


class ClusterSpec(Model):
    shards: int = Field(ge=1, le=6)


class Cluster(Resource, group="valkey.io", version="v1"):
    spec: ClusterSpec
    status: Status


class Valkey:
    def __init__(self) -> None:
        self.tables: dict[str, dict[str, str]] = {}

    async def gossip(self, cluster: str, live: dict[str, str]) -> dict[str, str]:
        """Returns the known addresses. News spreads only through a member that has not moved."""
        table = self.tables.get(cluster, {})
        if table.items() & live.items():
            table.update({name: live[name] for name in table if name in live})
        return table

    async def meet(self, cluster: str, members: dict[str, str]) -> None:
        self.tables[cluster] = members

    async def reset(self, cluster: str) -> None:
        self.tables.pop(cluster, None)

    def inventory(self) -> list[str]:
        return sorted(f"{cluster}: {sorted(table)}" for cluster, table in self.tables.items())


def make(fixed: bool) -> Controller:
    clusters = Controller(
        Cluster, owns=[StatefulSet], services={Valkey: Valkey()}, fakes={Valkey: Valkey}
    )
    clusters.watches(Pod, lambda pod: [pod.metadata.labels["valkey"]], selector="valkey")

    @clusters.reconcile
    async def reconcile(cluster: Cluster, ctx: Context) -> Poll:
        name, namespace, size = (
            cluster.metadata.name,
            cluster.metadata.namespace,
            cluster.spec.shards,
        )
        labels, pod = {"valkey": name}, {"containers": [{"name": "valkey", "image": "valkey:9"}]}
        template = {"metadata": {"labels": labels}, "spec": pod}
        spec = {"replicas": size, "selector": {"matchLabels": labels}, "template": template}
        servers = await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=spec))
        pods = await ctx.list(Pod, namespace=namespace, labels=labels)
        pods = [p for p in pods if p.is_owned_by(servers) and not p.metadata.deletion_timestamp]
        # Each new Pod has a new address, so its UID stands for that.
        live = {p.metadata.name: p.metadata.uid for p in pods if p.status.pod_ip}
        known = await ctx.service(Valkey).gossip(f"{namespace}/{name}", live)
        if len(live) == size and (known != live if fixed else known.keys() != live.keys()):
            await ctx.service(Valkey).meet(f"{namespace}/{name}", known := live)
        is_ready = known == live and len(live) == servers.status.ready_replicas == size
        ctx.set_condition("Ready", is_ready, "Healthy" if is_ready else "Reconciling")
        return Poll(after=60)

    @clusters.finalize
    async def reset(cluster: Cluster, ctx: Context) -> None:
        await ctx.service(Valkey).reset(f"{cluster.metadata.namespace}/{cluster.metadata.name}")

    return clusters


def check(*controllers) -> None:
    pods = [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"cache-{n}"}} for n in "012"]
    ending = testing.simulate([*SAMPLES, *map(testing.deleted, pods)], *controllers)
    assert [each.reason for each in ending.get(Cluster, "cache").status.conditions] == ["Healthy"]
