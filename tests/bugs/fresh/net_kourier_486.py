"""Nothing wakes a route that lost its host to another, so it stays in conflict once that goes."""

from pydantic import Field

from wakeline import Context, Controller, Matching, Metadata, Model, Resource, Status, testing
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/knative-extensions/net-kourier/pull/486"
SAMPLES = [
    {
        "apiVersion": "gateway.example.com/v1",
        "kind": "Route",
        "metadata": {"name": "shop"},
        "spec": {"host": "shop.example.com", "backend": "shop"},
    }
]


class RouteSpec(Model):
    host: str = Field(pattern=r"^[a-z0-9][a-z0-9.-]*$")
    backend: str = Field(min_length=1)


class Route(Resource, group="gateway.example.com", version="v1"):
    spec: RouteSpec
    status: Status


def seniority(route: Route) -> tuple:
    return route.metadata.creation_timestamp, route.metadata.namespace, route.metadata.name


def make(fixed: bool) -> Controller:
    routes = Controller(Route, owns=[ConfigMap], reads=[Route])
    if fixed:
        routes.watches(
            Route, lambda route: Matching(fields={"spec.host": route.spec.host}, namespace="")
        )

    @routes.reconcile
    async def reconcile(route: Route, ctx: Context) -> None:
        rivals = await ctx.list(Route, fields={"spec.host": route.spec.host})
        wins = min([route, *rivals], key=seniority).metadata.uid == route.metadata.uid
        if wins:
            named = Metadata(name=f"{route.metadata.name}-route")
            data = {"host": route.spec.host, "backend": route.spec.backend}
            await ctx.ensure(ConfigMap(metadata=named, data=data))
        await ctx.prune()
        ctx.set_condition("Ready", wins, "Routed" if wins else "DomainConflict")

    return routes


def check(*controllers) -> None:
    second = SAMPLES[0] | {"metadata": {"name": "store"}}
    ending = testing.simulate([*SAMPLES, second, testing.deleted(SAMPLES[0])], *controllers)
    assert ending.get(ConfigMap, "store-route")
