"""The router's placement is read from a list narrowed to the wrong name, so it is never found."""

from typing import Literal

from pydantic import Field

from wakeline import Context, Controller, Model, Resource, Status, testing

REPORT = "https://github.com/openshift/cluster-authentication-operator/pull/373"
SAMPLES = [
    {
        "apiVersion": "auth.example.com/v1",
        "kind": "Router",
        "metadata": {"name": "default"},
        "spec": {},
    },
    {
        "apiVersion": "auth.example.com/v1",
        "kind": "Authentication",
        "metadata": {"name": "cluster"},
        "spec": {"pools": ["worker"]},
    },
]
Pool = Literal["worker", "infra"]


class RouterSpec(Model):
    pool: Pool = "worker"


class Router(Resource, group="auth.example.com", version="v1"):
    spec: RouterSpec


class AuthSpec(Model):
    pools: list[Pool] = Field(default=["worker"])
    """The pools that have nodes."""


class Authentication(Resource, group="auth.example.com", version="v1"):
    spec: AuthSpec
    status: Status


def make(fixed: bool) -> Controller:
    auths = Controller(Authentication)
    auths.watches(Router)

    @auths.reconcile
    async def report(auth: Authentication, ctx: Context) -> None:
        routers = await ctx.list(
            Router,
            namespace=auth.metadata.namespace,
            fields=None if fixed else {"metadata.name": "cluster"},
        )
        pool = next(
            (each.spec.pool for each in routers if each.metadata.name == "default"), "worker"
        )
        has_nodes = pool in auth.spec.pools
        ctx.set_condition("Ready", has_nodes, "NodesAvailable" if has_nodes else "NoIngressNodes")

    return auths


def check(*controllers) -> None:
    steps = [SAMPLES[0] | {"spec": {"pool": "infra"}}, SAMPLES[1] | {"spec": {"pools": ["infra"]}}]
    conditions = (
        testing.simulate(steps, *controllers).get(Authentication, "cluster").status.conditions
    )
    assert any(each.reason == "NodesAvailable" for each in conditions)
