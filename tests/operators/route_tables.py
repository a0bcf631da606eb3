"""A RouteTable renders one ConfigMap from the Routes that it selects in its namespace."""

from pydantic import Field

from wakeline import Context, Controller, Matching, Metadata, Model, Resource, Status
from wakeline.kinds import ConfigMap

API = "proxy.example.com/v1"
SAMPLES = [
    {
        "apiVersion": API,
        "kind": "RouteTable",
        "metadata": {"name": "public"},
        "spec": {"matchLabels": {"exposure": "public"}},
    },
    {
        "apiVersion": API,
        "kind": "Route",
        "metadata": {"name": "shop", "labels": {"exposure": "public"}},
        "spec": {"path": "/shop", "service": "shop"},
    },
    {
        "apiVersion": API,
        "kind": "Route",
        "metadata": {"name": "api", "labels": {"exposure": "public"}},
        "spec": {"path": "/api", "service": "api", "port": 8080},
    },
]


class RouteSpec(Model):
    path: str = Field(pattern=r"^/[-_/a-zA-Z0-9]*$", max_length=200)
    service: str = Field(pattern=r"^[a-z]([-a-z0-9]*[a-z0-9])?$", max_length=63)
    port: int = Field(default=80, ge=1, le=65535)


class Route(Resource, group="proxy.example.com", version="v1"):
    spec: RouteSpec


class RouteTableSpec(Model):
    match_labels: dict[str, str] = Field(default_factory=dict)


class RouteTableStatus(Status):
    routes: int = 0
    shadowed: list[str] = Field(default_factory=list)
    """Routes that are left out, because one with an earlier name has the same path."""


class RouteTable(Resource, group="proxy.example.com", version="v1"):
    spec: RouteTableSpec
    status: RouteTableStatus


async def render(table: RouteTable, ctx: Context) -> None:
    routes = await ctx.list(Route, namespace=table.metadata.namespace)
    by_path: dict[str, RouteSpec] = {}
    shadowed = []
    for route in sorted(routes, key=lambda each: each.metadata.name):
        is_selected = table.spec.match_labels.items() <= route.metadata.labels.items()
        if not is_selected or route.metadata.deletion_timestamp:
            continue
        if route.spec.path in by_path:
            shadowed.append(route.metadata.name)
        else:
            by_path[route.spec.path] = route.spec

    text = "".join(
        f"location {path} {{ proxy_pass http://{to.service}:{to.port}; }}\n"
        for path, to in sorted(by_path.items())
    )
    named = Metadata(name=table.metadata.name)
    await ctx.ensure(ConfigMap(metadata=named, data={"routes.conf": text}))
    table.status.routes, table.status.shadowed = len(by_path), shadowed
    ctx.set_condition("Ready", True, "Rendered")


def make() -> Controller:
    tables = Controller(RouteTable, owns=[ConfigMap])
    tables.watches(Route, lambda route: Matching(namespace=route.metadata.namespace))
    tables.reconcile(render)
    return tables
