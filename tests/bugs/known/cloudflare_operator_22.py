"""A namespaced Tunnel's credentials are looked for in the operator's namespace, not its own."""

from typing import Annotated

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Resource,
    Status,
    testing,
)
from wakeline.kinds import ConfigMap, Secret

REPORT = "https://github.com/adyanth/cloudflare-operator/pull/22"
API = "cloudflare.example.com/v1"
OPERATOR_NAMESPACE = "cloudflare-system"
SAMPLES = [
    {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "cloudflare"},
        "stringData": {"token": "example-token"},
    },
    {
        "apiVersion": API,
        "kind": "Tunnel",
        "metadata": {"name": "home"},
        "spec": {"secret": "cloudflare"},
    },
    {"apiVersion": API, "kind": "Route", "metadata": {"name": "web"}, "spec": {"tunnel": "home"}},
]
Name = Annotated[str, Field(pattern="^[a-z0-9]([a-z0-9-]{0,40}[a-z0-9])?$")]


class TunnelSpec(Model):
    secret: Name


class Tunnel(Resource, group="cloudflare.example.com", version="v1"):
    spec: TunnelSpec


class RouteSpec(Model):
    tunnel: Name


class Route(Resource, group="cloudflare.example.com", version="v1"):
    spec: RouteSpec
    status: Status


def make(fixed: bool) -> Controller:
    routes = Controller(Route, owns=[ConfigMap])
    routes.watches(Tunnel, named_by="spec.tunnel")
    routes.watches(Secret)

    @routes.reconcile
    async def reconcile(route: Route, ctx: Context) -> None:
        name, here = route.metadata.name, route.metadata.namespace
        await ctx.prune()
        tunnel = await ctx.get(Tunnel, route.spec.tunnel)
        if tunnel is None:
            ctx.set_condition("Ready", False, "TunnelMissing")
            return
        namespace = here if fixed else OPERATOR_NAMESPACE
        secret = await ctx.get(Secret, tunnel.spec.secret, namespace=namespace)
        if secret is None or not secret.text("token"):
            ctx.set_condition("Ready", False, "CredentialsMissing")
            return
        rule = {"tunnel": route.spec.tunnel, "service": f"http://{name}.{here}.svc"}
        await ctx.ensure(ConfigMap(metadata=Metadata(name=f"{name}-ingress"), data=rule))
        ctx.set_condition("Ready", True, "Routed")

    return routes


def check(*controllers) -> None:
    assert testing.simulate(SAMPLES, *controllers).get(ConfigMap, "web-ingress")
