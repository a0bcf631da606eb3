"""The test for an unmanaged VMAuth is inverted, so a VMUser's change waits for the next resync."""

from datetime import timedelta
from typing import Literal

from pydantic import AwareDatetime, Field

from wakeline import Context, Controller, Matching, Metadata, Model, Poll, Resource, Status, testing
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/VictoriaMetrics/operator/pull/1231"


class VMAuthSpec(Model):
    source: Literal["users", "external"] = "users"


class VMAuthStatus(Status):
    routes: dict[str, str] = Field(default_factory=dict)
    reloaded_at: AwareDatetime | None = None


class VMAuth(Resource, group="victoriametrics.example.com", version="v1"):
    spec: VMAuthSpec
    status: VMAuthStatus


class VMUserSpec(Model):
    target: str


class VMUser(Resource, group="victoriametrics.example.com", version="v1"):
    spec: VMUserSpec
    status: Status


def manifest(kind: str, name: str, **spec) -> dict:
    version = "victoriametrics.example.com/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


SAMPLES = [
    manifest("VMAuth", "proxy", source="users"),
    manifest("VMUser", "ann", target="http://single:8429"),
]


def make(fixed: bool) -> Controller:
    proxies = Controller(VMAuth, owns=[ConfigMap])
    managed = "users" if fixed else "external"
    proxies.watches(VMUser, lambda user: Matching(fields={"spec.source": managed}))

    @proxies.reconcile
    async def reconcile(auth: VMAuth, ctx: Context) -> Poll:
        routes = {}
        if auth.spec.source == "users":
            users = await ctx.list(VMUser, namespace=auth.metadata.namespace)
            routes = {each.metadata.name: each.spec.target for each in users}
            await ctx.ensure(ConfigMap(metadata=Metadata(name=auth.metadata.name), data=routes))
        await ctx.prune()
        if routes != auth.status.routes or auth.status.reloaded_at is None:
            auth.status.routes, auth.status.reloaded_at = routes, ctx.now()
        return Poll(after=60)

    return proxies


def check(*controllers) -> None:
    ending = testing.simulate(
        [*SAMPLES, manifest("VMUser", "bob", target="http://other:8429")], *controllers
    )
    status, created = (
        ending.get(VMAuth, "proxy").status,
        ending.get(VMUser, "bob").metadata.creation_timestamp,
    )
    assert "bob" in status.routes
    assert status.reloaded_at - created < timedelta(seconds=5)
