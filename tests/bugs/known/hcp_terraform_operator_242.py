"""The reconcile crashes on a Workspace that runs on agents and names no agent pool."""

from typing import Literal

from wakeline import (
    Context,
    Controller,
    Model,
    Poll,
    ReconcileError,
    Resource,
    Status,
    query,
    testing,
)

REPORT = "https://github.com/hashicorp/hcp-terraform-operator/pull/242"


class AgentPool(Model):
    name: str


class WorkspaceSpec(Model):
    execution_mode: Literal["remote", "local", "agent"] = "remote"
    agent_pool: AgentPool | None = None


class Workspace(Resource, group="terraform.example.com", version="v1"):
    spec: WorkspaceSpec
    status: Status


class Cloud:
    @query
    async def mode(self, name: str) -> str | None: ...
    async def put(self, name: str, mode: str) -> None: ...
    async def remove(self, name: str) -> None: ...


class FakeCloud:
    def __init__(self) -> None:
        self.modes: dict[str, str] = {}

    async def mode(self, name: str) -> str | None:
        return self.modes.get(name)

    async def put(self, name: str, mode: str) -> None:
        self.modes[name] = mode

    async def remove(self, name: str) -> None:
        self.modes.pop(name, None)

    def inventory(self) -> list[str]:
        return sorted(f"{name} {mode}" for name, mode in self.modes.items())


KIND = {"apiVersion": "terraform.example.com/v1", "kind": "Workspace"}
NAMED = KIND | {"metadata": {"name": "network"}}
SAMPLES = [NAMED | {"spec": {"executionMode": "remote"}}]


def ready(obj):
    return next((each for each in obj.status.conditions if each.type == "Ready"), None)


def make(fixed: bool) -> Controller:
    spaces = Controller(Workspace, services={Cloud: Cloud()}, fakes={Cloud: FakeCloud})

    @spaces.reconcile
    async def reconcile(space: Workspace, ctx: Context) -> Poll:
        name, mode = f"{space.metadata.namespace}/{space.metadata.name}", space.spec.execution_mode
        if mode == "agent":
            if fixed and space.spec.agent_pool is None:
                raise ReconcileError("the execution mode agent needs an agentPool")
            mode = f"agent:{space.spec.agent_pool.name}"
        if await ctx.service(Cloud).mode(name) != mode:
            await ctx.service(Cloud).put(name, mode)
        return Poll(after=300)

    @spaces.finalize
    async def remove(space: Workspace, ctx: Context) -> None:
        await ctx.service(Cloud).remove(f"{space.metadata.namespace}/{space.metadata.name}")

    return spaces


def check(*controllers) -> None:
    ending = testing.simulate([NAMED | {"spec": {"executionMode": "agent"}}], *controllers)
    assert "needs an agentPool" in ready(ending.get(Workspace, "network")).message
