"""A controller whose webhooks read other objects."""

import asyncio

from wakeline import Controller, Denied, Model, Resource, Status
from wakeline.kinds import ConfigMap, Pod, Secret


class RouteSpec(Model):
    host: str
    tier: str | None = None
    login: str | None = None


class Route(Resource, group="test.example.com", version="v1"):
    spec: RouteSpec
    status: Status


routes = Controller(Route, reads=[ConfigMap, Secret])


@routes.default
async def default(route, ctx):
    config, secret = await asyncio.gather(ctx.get(ConfigMap, "tier"), ctx.get(Secret, "login"))
    route.spec.tier = route.spec.tier or (config and config.data["tier"])
    if secret and route.spec.host == "copying":
        route.spec.login = secret.text("password")


@routes.validate
async def validate(route, old, ctx):
    host = route.spec.host
    if host == "slow":
        await asyncio.Future()
    if host == "undeclared":
        await ctx.list(Pod)
    if host == "telling":
        raise Denied(f"it is not {(await ctx.get(Secret, 'login')).text('password')}")
    for other in await ctx.list(Route, fields={"spec.host": host}):
        if other.metadata.uid != route.metadata.uid:
            raise Denied(f"{other.metadata.name} has the host {host}")


@routes.validate_deletion
async def protect(route, ctx):
    if await ctx.get(ConfigMap, f"keep-{route.metadata.name}"):
        raise Denied("it is kept")


@routes.reconcile
async def reconcile(route, ctx):
    ctx.set_condition("Ready", True, "Seen")
