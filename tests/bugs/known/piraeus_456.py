"""A Pending Pod is registered without an address, which fails every reconcile."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Poll, Resource, Status, query, testing
from wakeline.kinds import Pod

REPORT = "https://github.com/piraeusdatastore/piraeus-operator/issues/456"
SAMPLE = {"apiVersion": "example.com/v1", "kind": "Linstor", "metadata": {"name": "main"}}
SAMPLES = [SAMPLE | {"spec": {"replicas": 2}}]


class Spec(Model):
    replicas: int = Field(default=1, ge=1, le=5)
    image: str = Field(default="linstor:1", pattern=r"^[a-z]+(:[a-z0-9][a-z0-9.]*)?$")


class Linstor(Resource, group="example.com", version="v1"):
    spec: Spec
    status: Status


class Nodes:
    @query
    async def known(self, cluster: str) -> dict[str, str]: ...
    async def register(self, cluster: str, node: str, address: str) -> None: ...
    async def remove(self, cluster: str, node: str) -> None: ...


class FakeNodes:
    def __init__(self) -> None:
        self.nodes: dict[tuple[str, str], str] = {}

    def known(self, cluster: str) -> dict[str, str]:
        return {node: ip for (owner, node), ip in self.nodes.items() if owner == cluster}

    def register(self, cluster: str, node: str, address: str) -> None:
        if not address:
            raise ValueError("a node needs an address")
        self.nodes[cluster, node] = address

    def remove(self, cluster: str, node: str) -> None:
        self.nodes.pop((cluster, node), None)

    def inventory(self) -> list[str]:
        return sorted(f"{cluster} {node}" for cluster, node in self.nodes)


def make(fixed: bool) -> Controller:
    outside = {"services": {Nodes: Nodes()}, "fakes": {Nodes: FakeNodes}}
    controller = Controller(Linstor, owns=[Pod], **outside)

    async def register(linstor: Linstor, ctx: Context, pods: list[Pod]) -> None:
        nodes, key = ctx.service(Nodes), f"{linstor.metadata.namespace}/{linstor.metadata.name}"
        known = await nodes.known(key)
        for pod in pods:
            if fixed and not pod.status.pod_ip:
                continue
            if known.pop(pod.metadata.name, None) != (address := pod.status.pod_ip or ""):
                await nodes.register(key, pod.metadata.name, address)
        for node in known:
            await nodes.remove(key, node)

    @controller.reconcile
    async def reconcile(linstor: Linstor, ctx: Context) -> Poll:
        spec = {"containers": [{"name": "controller", "image": linstor.spec.image}]}
        names = [f"{linstor.metadata.name}-{n}" for n in range(linstor.spec.replicas)]
        pods = [await ctx.ensure(Pod(metadata=Metadata(name=name), spec=spec)) for name in names]
        await ctx.prune()
        await register(linstor, ctx, pods)
        return Poll(after=300)

    @controller.finalize
    async def finalize(linstor: Linstor, ctx: Context) -> None:
        await register(linstor, ctx, [])

    return controller


def check(*controllers) -> None:
    testing.simulate([SAMPLE | {"spec": {"image": "linstor:missing"}}], *controllers)
