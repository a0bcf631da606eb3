"""Once its table is lost, the allocator gives a waiting balancer an address that is in use."""

from pydantic import Field

from wakeline import Context, Controller, Model, Resource, Rule, Status, testing

REPORT = "https://github.com/deckhouse/deckhouse/pull/6418"
API = {"apiVersion": "lb.example.com/v1"}
SAMPLES = [
    API | {"kind": "Pool", "metadata": {"name": "default"}, "spec": {"first": 240, "size": 10}},
    API | {"kind": "Balancer", "metadata": {"name": "web"}},
]
ONLY_ONE = Rule("self.metadata.name == 'default'", "the one pool is named default")


class PoolSpec(Model):
    first: int = Field(ge=1, le=254)
    """The last byte of the first address in 192.0.2.0/24."""
    size: int = Field(ge=0, le=254)


class Pool(Resource, group="lb.example.com", version="v1", namespaced=False, rules=[ONLY_ONE]):
    spec: PoolSpec
    status: Status


class BalancerStatus(Model):
    address: str | None = None


class Balancer(Resource, group="lb.example.com", version="v1"):
    status: BalancerStatus


def make(fixed: bool) -> Controller:
    controller = Controller(Pool, subresources={Balancer: ["status"]})
    controller.watches(Balancer)
    controller.depends_on_history(Balancer, "status.address")  # A balancer keeps what it has.

    @controller.reconcile
    async def reconcile(pool: Pool, ctx: Context) -> None:
        numbers = range(pool.spec.first, min(pool.spec.first + pool.spec.size, 255))
        addresses = [f"192.0.2.{number}" for number in numbers]
        balancers = await ctx.list(Balancer)
        balancers.sort(key=lambda each: (each.metadata.namespace, each.metadata.name))
        if fixed:
            balancers.sort(key=lambda each: each.status.address not in addresses)
        held = {each.metadata.uid: each.status.address for each in balancers}
        table = {uid: ip for uid, ip in ctx.state.get("table", {}).items() if held.get(uid) == ip}
        for balancer in balancers:
            uid = balancer.metadata.uid
            table.pop(uid, None)
            free = [address for address in addresses if address not in table.values()]
            if free:
                table[uid] = held[uid] if held[uid] in free else free[0]
            if table.get(uid) != held[uid]:
                await ctx.patch_status(balancer, {"address": table.get(uid)})
        ctx.state["table"] = table
        ctx.set_condition("Ready", True, "Allocated")

    @controller.finalize
    async def finalize(pool: Pool, ctx: Context) -> None:
        for balancer in await ctx.list(Balancer, fresh=True):
            if balancer.status.address:
                await ctx.patch_status(balancer, {"address": None})

    return controller


def check(*controllers) -> None:
    small = SAMPLES[0] | {"spec": {"first": 240, "size": 1}}
    waiting = [SAMPLES[1] | {"metadata": {"name": name}} for name in ("api", "blog", "chat")]
    ending = testing.simulate([small, SAMPLES[1], *waiting], *controllers, faults="lose-store:3")
    assert ending.get(Balancer, "web").status.address == "192.0.2.240"
