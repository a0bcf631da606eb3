"""The requeue is dropped, so an entry that another cluster overwrites is never put back."""

from wakeline import Context, Controller, Poll, Resource, Status, query, testing

REPORT = "https://github.com/tailscale/tailscale/issues/20946"
SAMPLES = [{"apiVersion": "ts.example.com/v1", "kind": "HAService", "metadata": {"name": "web"}}]
CLUSTER = "east"


class HAService(Resource, group="ts.example.com", version="v1"):
    status: Status


class Tailnet:
    """Lists the clusters that serve each name. It has no conditional write."""

    @query
    async def owners(self, name: str) -> list[str]: ...
    async def set_owners(self, name: str, owners: list[str]) -> None: ...


class FakeTailnet:
    def __init__(self) -> None:
        self.services: dict[str, list[str]] = {}

    async def owners(self, name: str) -> list[str]:
        return self.services.get(name, [])

    async def set_owners(self, name: str, owners: list[str]) -> None:
        self.services[name] = owners

    def inventory(self) -> list[str]:
        return sorted(f"{name} {each}" for name, owners in self.services.items() for each in owners)


def make(fixed: bool) -> Controller:
    controller = Controller(HAService, services={Tailnet: Tailnet()}, fakes={Tailnet: FakeTailnet})

    @controller.reconcile
    async def reconcile(service: HAService, ctx: Context) -> Poll | None:
        name = f"{service.metadata.name}.{service.metadata.namespace}"
        if CLUSTER not in (owners := await ctx.service(Tailnet).owners(name)):
            await ctx.service(Tailnet).set_owners(name, [*owners, CLUSTER])
        ctx.set_condition("Ready", True, "Advertised")
        recheck = Poll(after=300)
        return recheck if fixed else None

    @controller.finalize
    async def finalize(service: HAService, ctx: Context) -> None:
        name = f"{service.metadata.name}.{service.metadata.namespace}"
        if CLUSTER in (owners := await ctx.service(Tailnet).owners(name)):
            await ctx.service(Tailnet).set_owners(name, sorted(set(owners) - {CLUSTER}))

    return controller


def check(*controllers) -> None:
    class Raced(FakeTailnet):
        """Another cluster's write lands just after the first one."""

        async def set_owners(self, name: str, owners: list[str]) -> None:
            self.services[name] = owners if name in self.services else ["west"]

    raced = [each.using(fakes={Tailnet: Raced}) for each in controllers]
    ending = testing.simulate(SAMPLES, *raced, until="1h")
    assert ending.fakes[Tailnet].services == {"web.default": ["west", CLUSTER]}
