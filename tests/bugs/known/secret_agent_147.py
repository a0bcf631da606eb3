"""A missing reference ends the loop, so a Secret that is listed before its issuer blocks both."""

from base64 import b64encode
from typing import Annotated

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    ListMap,
    Metadata,
    Model,
    ReconcileError,
    Resource,
    Status,
    testing,
)
from wakeline.kinds import Secret

REPORT = "https://github.com/ForgeRock/secret-agent/pull/147"


class Entry(Model):
    name: str = Field(pattern="^[a-z]([a-z0-9-]{0,40}[a-z0-9])?$")
    issuer: str | None = None
    """The name of another entry, which has no issuer itself."""


class SecretAgentSpec(Model):
    secrets: Annotated[list[Entry], ListMap("name")]


class SecretAgent(Resource, group="secrets.example.com", version="v1"):
    spec: SecretAgentSpec
    status: Status


def manifest(kind: str, name: str, **spec) -> dict:
    version = "secrets.example.com/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


ROOT, LEAF = {"name": "ca"}, {"name": "server", "issuer": "ca"}
SAMPLES = [manifest("SecretAgent", "platform", secrets=[ROOT, LEAF])]


def make(fixed: bool) -> Controller:
    agents = Controller(SecretAgent, owns=[Secret])

    @agents.reconcile
    async def reconcile(agent: SecretAgent, ctx: Context) -> None:
        prefix, is_waiting = agent.metadata.name, False
        roots = {each.name for each in agent.spec.secrets if not each.issuer}
        if any(each.issuer and each.issuer not in roots for each in agent.spec.secrets):
            raise ReconcileError("an issuer must be an entry that has no issuer")
        for entry in agent.spec.secrets:
            name, data = f"{prefix}.{entry.name}", {}
            if entry.issuer:
                issuer = await ctx.get(Secret, f"{prefix}.{entry.issuer}")
                if not (issuer and issuer.is_owned_by(agent) and issuer.text("key")):
                    is_waiting = True
                    if fixed:
                        continue
                    break
                data["issuer-key"] = issuer.text("key")
            stored = await ctx.get(Secret, name)
            data["key"] = (stored and stored.text("key")) or await ctx.password()
            encoded = {key: b64encode(text.encode()).decode() for key, text in data.items()}
            await ctx.ensure(Secret(metadata=Metadata(name=name), data=encoded))
        if is_waiting:
            raise ReconcileError("an issuer does not exist yet")
        await ctx.prune()
        ctx.set_condition("Ready", True, "Generated")

    return agents


def check(*controllers) -> None:
    ending = testing.simulate(
        [manifest("SecretAgent", "platform", secrets=[LEAF, ROOT])], *controllers
    )
    assert len(ending.all(Secret)) == 2
