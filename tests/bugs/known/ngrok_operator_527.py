"""Only a tunnel's edge is compared, so a new backend or protocol does not reopen it."""

from typing import Literal

from wakeline import Context, Controller, Model, Poll, Resource, Status, query, testing

REPORT = "https://github.com/ngrok/ngrok-operator/pull/527"


class TunnelSpec(Model):
    edge: str
    forwards_to: str
    app_protocol: Literal["http1", "http2"] = "http1"


class Tunnel(Resource, group="ngrok.example.com", version="v1"):
    spec: TunnelSpec
    status: Status


class Agent:
    @query
    async def find(self, name: str) -> list[str] | None: ...
    async def open(self, name: str, settings: list[str]) -> None: ...
    async def close(self, name: str) -> None: ...


class FakeAgent:
    def __init__(self) -> None:
        self.tunnels: dict[str, list[str]] = {}

    async def find(self, name: str) -> list[str] | None:
        return self.tunnels.get(name)

    async def open(self, name: str, settings: list[str]) -> None:
        self.tunnels[name] = settings  # It replaces any tunnel of that name.

    async def close(self, name: str) -> None:
        self.tunnels.pop(name, None)

    def inventory(self) -> list[str]:
        return sorted(" ".join([name, *settings]) for name, settings in self.tunnels.items())


KIND = {"apiVersion": "ngrok.example.com/v1", "kind": "Tunnel"}
NAMED = KIND | {"metadata": {"name": "web"}}
SAMPLES = [NAMED | {"spec": {"edge": "shop", "forwardsTo": "web:80"}}]


def make(fixed: bool) -> Controller:
    tunnels = Controller(Tunnel, services={Agent: Agent()}, fakes={Agent: FakeAgent})

    @tunnels.reconcile
    async def reconcile(tunnel: Tunnel, ctx: Context) -> Poll:
        agent, name = ctx.service(Agent), f"{tunnel.metadata.namespace}/{tunnel.metadata.name}"
        wanted = [tunnel.spec.edge, tunnel.spec.forwards_to, tunnel.spec.app_protocol]
        found = await agent.find(name)
        if found is None or (found != wanted if fixed else found[0] != tunnel.spec.edge):
            await agent.open(name, wanted)
        return Poll(after=300)

    @tunnels.finalize
    async def close(tunnel: Tunnel, ctx: Context) -> None:
        await ctx.service(Agent).close(f"{tunnel.metadata.namespace}/{tunnel.metadata.name}")

    return tunnels


def check(*controllers) -> None:
    edited = NAMED | {"spec": {"edge": "shop", "forwardsTo": "web:8080"}}
    ending = testing.simulate([*SAMPLES, edited], *controllers)
    assert ending.fakes[Agent].inventory() == ["default/web shop web:8080 http1"]
