"""An Instance is a cloud server, whose id the provider chooses and which is found by its tag."""

from dataclasses import dataclass
from typing import Literal

from wakeline import Context, Controller, Model, Poll, Resource, Status, query

SAMPLES = [
    {
        "apiVersion": "cloud.example.com/v1",
        "kind": "Instance",
        "metadata": {"name": "builder"},
        "spec": {"size": "medium"},
    }
]


class InstanceSpec(Model):
    size: Literal["small", "medium", "large"] = "small"


class InstanceStatus(Status):
    server_id: str | None = None


class Instance(Resource, group="cloud.example.com", version="v1"):
    spec: InstanceSpec
    status: InstanceStatus


@dataclass
class Server:
    id: str
    tag: str
    size: str
    is_running: bool = False


class Cloud:
    @query
    async def find(self, tag: str) -> list[Server]:
        """The servers with this tag, oldest first."""

    async def launch(self, tag: str, size: str) -> Server: ...
    async def resize(self, server_id: str, size: str) -> None: ...
    async def terminate(self, server_id: str) -> None: ...


class FakeCloud:
    def __init__(self) -> None:
        self.servers: dict[str, Server] = {}
        self.polls_left: dict[str, int] = {}
        self.call_count = 0
        self.calls: list[tuple[str, ...]] = []

    def _note(self, *call: str) -> None:
        self.call_count += 1
        self.calls.append(call)

    async def find(self, tag: str) -> list[Server]:
        self._note("find", tag)
        found = [server for server in self.servers.values() if server.tag == tag]
        for server in found:
            self.polls_left[server.id] = max(0, self.polls_left[server.id] - 1)
            server.is_running = self.polls_left[server.id] == 0
        return found

    async def launch(self, tag: str, size: str) -> Server:
        self._note("launch", tag, size)
        server = Server(f"srv-{self.call_count:05}", tag, size)
        self.servers[server.id], self.polls_left[server.id] = server, 3
        return server

    async def resize(self, server_id: str, size: str) -> None:
        self._note("resize", server_id, size)
        if server_id in self.servers:
            self.servers[server_id].size, self.polls_left[server_id] = size, 2

    async def terminate(self, server_id: str) -> None:
        self._note("terminate", server_id)
        self.servers.pop(server_id, None)
        self.polls_left.pop(server_id, None)

    def inventory(self) -> list[str]:
        return sorted(f"{server.tag} {server.size}" for server in self.servers.values())


def tag_of(instance: Instance) -> str:
    return f"{instance.metadata.namespace}/{instance.metadata.name}"


async def provision(instance: Instance, ctx: Context) -> Poll:
    cloud, tag, size = ctx.service(Cloud), tag_of(instance), instance.spec.size
    server, *extras = await cloud.find(tag) or [await cloud.launch(tag, size)]
    for extra in extras:  # A launch that timed out may still have gone through.
        await cloud.terminate(extra.id)
    instance.status.server_id = server.id
    if server.is_running and server.size == size:
        ctx.set_condition("Ready", True, "Running")
        return Poll(after=120)
    if server.is_running:
        await cloud.resize(server.id, size)
    ctx.set_condition("Ready", False, "Provisioning")
    return Poll(after=10, pending=True)


async def terminate(instance: Instance, ctx: Context) -> None:
    for server in await ctx.service(Cloud).find(tag_of(instance)):
        await ctx.service(Cloud).terminate(server.id)


def make() -> Controller:
    instances = Controller(Instance, services={Cloud: Cloud()}, fakes={Cloud: FakeCloud})
    instances.reconcile(provision)
    instances.finalize(terminate)
    return instances
