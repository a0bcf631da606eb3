"""The cloud mirrors a regex into a second field, so each reconcile modifies the rule again."""

from typing import Literal

from pydantic import Field

from wakeline import Context, Controller, Model, Poll, Resource, Status, query, testing

REPORT = "https://github.com/kubernetes-sigs/aws-load-balancer-controller/issues/4744"
SAMPLES = [
    {
        "apiVersion": "elb.example.com/v1",
        "kind": "Route",
        "metadata": {"name": "shop"},
        "spec": {"path": "/shop"},
    }
]


class RouteSpec(Model):
    path: str = Field(min_length=1, max_length=128)
    type: Literal["PathPrefix", "Exact", "RegularExpression"] = "PathPrefix"


class Route(Resource, group="elb.example.com", version="v1"):
    spec: RouteSpec
    status: Status


class Listener:
    @query
    async def describe(self, key: str) -> dict[str, str]: ...
    async def put(self, key: str, rule: dict[str, str]) -> None: ...
    async def remove(self, key: str) -> None: ...


class FakeListener:
    def __init__(self) -> None:
        self.rules: dict[str, dict[str, str]] = {}
        self.writes = 0

    async def describe(self, key: str) -> dict[str, str]:
        rule = self.rules.get(key, {})
        return rule | ({"regex": rule["pathRegex"]} if "pathRegex" in rule else {})

    async def put(self, key: str, rule: dict[str, str]) -> None:
        self.rules[key] = rule
        self.writes += 1

    async def remove(self, key: str) -> None:
        self.rules.pop(key, None)

    def inventory(self) -> list[str]:
        return sorted(f"{key} {rule}" for key, rule in self.rules.items())


def make(fixed: bool) -> Controller:
    controller = Controller(Route, services={Listener: Listener()}, fakes={Listener: FakeListener})

    @controller.reconcile
    async def reconcile(route: Route, ctx: Context) -> Poll:
        key, spec = f"{route.metadata.namespace}/{route.metadata.name}", route.spec
        field = "pathRegex" if spec.type == "RegularExpression" else "pathGlob"
        wanted = {field: spec.path + ("*" if spec.type == "PathPrefix" else "")}
        actual = await ctx.service(Listener).describe(key)
        if fixed:
            actual.pop("regex", None)
        if actual != wanted:
            await ctx.service(Listener).put(key, wanted)
        ctx.set_condition("Ready", True, "Programmed")
        return Poll(after=600)

    @controller.finalize
    async def finalize(route: Route, ctx: Context) -> None:
        await ctx.service(Listener).remove(f"{route.metadata.namespace}/{route.metadata.name}")

    return controller


def check(*controllers) -> None:
    route = SAMPLES[0] | {"spec": {"path": "^/shop/.+", "type": "RegularExpression"}}
    assert testing.simulate([route], *controllers, until="1h").fakes[Listener].writes == 1
