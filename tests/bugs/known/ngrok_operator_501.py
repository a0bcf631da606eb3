"""An edge that is gone from the provider is never made again, as its id stays in the status."""

from pydantic import Field

from wakeline import Context, Controller, Model, Poll, Resource, Status, testing

REPORT = "https://github.com/ngrok/ngrok-operator/pull/501"
SAMPLE = {"apiVersion": "ngrok.com/v1", "kind": "Edge", "metadata": {"name": "shop"}}
SAMPLES = [SAMPLE | {"spec": {"port": 443}}]


class EdgeSpec(Model):
    port: int = Field(ge=1, le=65535)


class EdgeStatus(Status):
    id: str | None = None


class Edge(Resource, group="ngrok.com", version="v1"):
    spec: EdgeSpec
    status: EdgeStatus


class Ngrok:
    def __init__(self) -> None:
        self.edges: dict[str, int] = {}

    async def create(self, id: str, port: int) -> None:
        self.edges[id] = port

    async def update(self, id: str, port: int) -> None:
        if id not in self.edges:
            raise LookupError(f"404: there is no edge {id}")
        self.edges[id] = port

    async def remove(self, id: str) -> None:
        self.edges.pop(id, None)

    def inventory(self) -> list[str]:
        return sorted(f"{id}:{port}" for id, port in self.edges.items())


def id_of(edge: Edge) -> str:
    return f"{edge.metadata.name}.{edge.metadata.namespace}"


def make(fixed: bool) -> Controller:
    edges = Controller(Edge, services={Ngrok: Ngrok()}, fakes={Ngrok: Ngrok})

    @edges.reconcile
    async def reconcile(edge: Edge, ctx: Context) -> Poll:
        if edge.status.id:
            try:
                await ctx.service(Ngrok).update(edge.status.id, edge.spec.port)
            except LookupError:
                if not fixed:
                    raise
                edge.status.id = None
        if not edge.status.id:
            await ctx.service(Ngrok).create(id_of(edge), edge.spec.port)
            edge.status.id = id_of(edge)
        ctx.set_condition("Ready", True, "Published")
        return Poll(after=300)

    @edges.finalize
    async def remove(edge: Edge, ctx: Context) -> None:
        await ctx.service(Ngrok).remove(id_of(edge))

    return edges


def check(*controllers) -> None:
    class Losing(Ngrok):
        async def update(self, id: str, port: int) -> None:
            if self.edges.get(id) == 443 and port != 443:  # Someone has deleted it meanwhile.
                del self.edges[id]
            await super().update(id, port)

    losing = [each.using(fakes={Ngrok: Losing}) for each in controllers]
    ending = testing.simulate([*SAMPLES, SAMPLE | {"spec": {"port": 8443}}], *losing)
    assert ending.fakes[Ngrok].edges == {"shop.default": 8443}
