"""The monitor probes only a cluster's API, so a registry that recovers stays reported as down."""

from pydantic import Field

from wakeline import Context, Controller, Model, Resource, Status, query, testing

REPORT = "https://github.com/migtools/mig-controller/pull/1211"
SAMPLES = [
    {
        "apiVersion": "migration.example.com/v1",
        "kind": "MigCluster",
        "metadata": {"name": "remote"},
        "spec": {"url": "https://api.example.com", "registry": "https://images.example.com"},
    }
]
RECHECK = "migration.example.com/recheck"


class ClusterSpec(Model):
    url: str = Field(min_length=1)
    registry: str | None = None


class ClusterStatus(Status):
    api_up: bool = False
    registry_up: bool = False


class MigCluster(Resource, group="migration.example.com", version="v1"):
    spec: ClusterSpec
    status: ClusterStatus


class Network:
    @query
    async def ping(self, url: str) -> None: ...


class FakeNetwork:
    def __init__(self, down_once: str = "") -> None:
        self.down_once = down_once

    async def ping(self, url: str) -> None:
        if url == self.down_once:
            self.down_once = ""
            raise ConnectionError(url)

    def inventory(self) -> list[str]:
        return []


async def answers(url: str | None, ctx: Context) -> bool:
    try:
        if url:
            await ctx.service(Network).ping(url)
    except Exception:  # Whatever the error is, the address is of no use now.
        return False
    return True


def make(fixed: bool) -> Controller:
    controller = Controller(MigCluster, services={Network: Network()}, fakes={Network: FakeNetwork})

    @controller.reconcile
    async def reconcile(cluster: MigCluster, ctx: Context) -> None:
        cluster.metadata.annotations.pop(RECHECK, None)
        cluster.status.api_up = await answers(cluster.spec.url, ctx)
        cluster.status.registry_up = await answers(cluster.spec.registry, ctx)
        ready = cluster.status.api_up and cluster.status.registry_up
        ctx.set_condition("Ready", ready, "Reachable" if ready else "Unreachable")

    @controller.periodic(every=60)
    async def monitor(ctx: Context) -> None:
        for cluster in await ctx.list(MigCluster):
            stale = await answers(cluster.spec.url, ctx) != cluster.status.api_up
            if fixed:
                stale |= await answers(cluster.spec.registry, ctx) != cluster.status.registry_up
            if stale:
                await ctx.patch(
                    cluster, {"metadata": {"annotations": {RECHECK: ctx.now().isoformat()}}}
                )

    return controller


def check(*controllers) -> None:
    fakes = {Network: lambda: FakeNetwork(down_once=SAMPLES[0]["spec"]["registry"])}
    ending = testing.simulate(SAMPLES, *(c.using(fakes=fakes) for c in controllers), until="10m")
    assert ending.get(MigCluster, "remote").status.registry_up
