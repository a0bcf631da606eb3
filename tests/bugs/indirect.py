"""Bugs that need no fault, only an edit at the wrong moment. Sieve met them by the way."""

from tests.bugs import parts
from tests.bugs.catalogue import bug
from tests.bugs.parts import Cluster, NifiCluster, manifest
from wakeline import Controller, Poll, query
from wakeline.kinds import Pod, StatefulSet

KIND = "indirect"
NORMAL, DECOMMISSIONED = "normal", "decommissioned"


class Ring:
    """Cassandra's own record of its nodes. Only its fake is ever called."""

    @query
    async def modes(self, cluster: str) -> list[str]:
        """Of each node, by ordinal."""
        raise NotImplementedError

    async def extend(self, cluster: str, size: int) -> None:
        """Admit new nodes up to this number. One that is decommissioned stays so."""
        raise NotImplementedError

    async def decommission(self, cluster: str, node: int) -> None:
        raise NotImplementedError

    async def truncate(self, cluster: str, size: int) -> None:
        """Forget the nodes beyond this number."""
        raise NotImplementedError


class FakeRing:
    def __init__(self):
        self.clusters = {}

    async def modes(self, cluster: str) -> list[str]:
        return list(self.clusters.get(cluster, []))

    async def extend(self, cluster: str, size: int) -> None:
        modes = self.clusters.setdefault(cluster, [])
        modes += [NORMAL] * (size - len(modes))

    async def decommission(self, cluster: str, node: int) -> None:
        if node < len(self.clusters.get(cluster, [])):
            self.clusters[cluster][node] = DECOMMISSIONED

    async def truncate(self, cluster: str, size: int) -> None:
        self.clusters[cluster] = self.clusters.get(cluster, [])[:size]

    def inventory(self):
        return sorted(
            f"{cluster}-{node} is {mode}"
            for cluster, modes in self.clusters.items()
            for node, mode in enumerate(modes)
        )


def ring_name(cluster):
    return f"{cluster.metadata.namespace}/{cluster.metadata.name}"


@bug(
    "cassandra-operator-410",
    "Sieve",
    KIND,
    "https://github.com/instaclustr/cassandra-operator/issues/410",
    manifest(Cluster, replicas=3),
)
def node_stays_decommissioned(fixed):
    """A scale-down that is taken back halfway leaves a decommissioned node in the cluster."""
    controller = Controller(
        Cluster, owns=[StatefulSet], reads=[Pod], services={Ring: Ring()}, fakes={Ring: FakeRing}
    )

    @controller.reconcile
    async def reconcile(cluster, ctx):
        ring, name, wanted = ctx.service(Ring), ring_name(cluster), cluster.spec.replicas
        modes = await ring.modes(name)
        last = len(modes) - 1
        current = await ctx.get(StatefulSet, cluster.metadata.name)
        is_shrinking = wanted <= last or (current and current.spec.replicas <= last)

        if modes[-1:] == [DECOMMISSIONED] and (fixed or is_shrinking):
            await ctx.ensure(parts.stateful_set(cluster, parts.CASSANDRA, last))
            if await ctx.get(Pod, f"{cluster.metadata.name}-{last}") is None:
                await ring.truncate(name, last)
            return parts.come_back(ctx)
        if wanted <= last:
            await ring.decommission(name, last)
            return parts.come_back(ctx)
        is_up = await parts.roll_out(ctx, parts.stateful_set(cluster, parts.CASSANDRA, wanted))
        if is_up and len(modes) < wanted:
            await ring.extend(name, wanted)
        return Poll(after=120)  # After a failover, an earlier call may still change the ring.

    @controller.finalize
    async def finalize(cluster, ctx):
        await ctx.service(Ring).truncate(ring_name(cluster), 0)

    return controller


@bug(
    "nifikop-86",
    "Sieve",
    KIND,
    "https://github.com/konpyutaika/nifikop/issues/86",
    manifest(NifiCluster, replicas=2),
)
def joining_node_is_never_removed(fixed):
    """A node that leaves the spec before it is ready stays joining, and is never removed."""
    controller = Controller(NifiCluster, owns=[Pod])

    @controller.reconcile
    async def reconcile(nifi, ctx):
        wanted = [f"{nifi.metadata.name}-{each}" for each in range(nifi.spec.replicas)]
        for name in wanted:
            await parts.keep_running(ctx, parts.pod(nifi, name, parts.NIFI))

        pods = {pod.metadata.name: pod for pod in await ctx.children(Pod)}
        states = {name: nifi.status.nodes.get(name, "Joining") for name in pods}
        for name, pod in pods.items():
            if name in wanted:
                if parts.is_ready(pod):
                    states[name] = "Joined"
            elif fixed or states[name] == "Joined":
                await parts.discard(ctx, pod)
        nifi.status.nodes = states
        parts.report(ctx, set(pods) == set(wanted) and all(map(parts.is_ready, pods.values())))

    return controller
