"""With servers allocated on two versions, a Fleet that was scaled below them cannot grow again."""

from collections import Counter
from hashlib import sha256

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

REPORT = "https://github.com/agones-dev/agones/issues/3287"
GROUP = "agones.example.com"
SAMPLES = [
    {"apiVersion": f"{GROUP}/v1", "kind": kind, "metadata": {"name": "game"}, "spec": spec}
    for kind, spec in [
        ("Fleet", {"replicas": 2, "image": "game:1"}),
        ("Allocation", {"fleet": "game", "image": "game:1"}),
    ]
]


class FleetSpec(Model):
    replicas: int = Field(ge=0)
    image: str = Field(min_length=1)


class Fleet(Resource, group=GROUP, version="v1"):
    spec: FleetSpec
    status: Status


class AllocationSpec(Model):
    fleet: str = Field(min_length=1)
    image: str = Field(min_length=1)
    servers: int = Field(default=1, ge=1)


class Allocation(Resource, group=GROUP, version="v1"):
    spec: AllocationSpec


class GameServerSet(Resource, group=GROUP, version="v1"):
    """Runs at least `replicas` servers, and never stops one that is allocated."""

    spec: FleetSpec


def server_set(fleet: Fleet, image: str, replicas: int) -> GameServerSet:
    named = Metadata(name=f"{fleet.metadata.name}-{sha256(image.encode()).hexdigest()[:8]}")
    return GameServerSet(metadata=named, spec=FleetSpec(replicas=replicas, image=image))


def make(fixed: bool) -> Controller:
    fleets = Controller(Fleet, owns=[GameServerSet])
    fleets.watches(Allocation, lambda allocation: [allocation.spec.fleet])

    @fleets.reconcile
    async def reconcile(fleet: Fleet, ctx: Context) -> None:
        mine, allocated = {"spec.fleet": fleet.metadata.name}, Counter()
        for each in await ctx.list(Allocation, namespace=fleet.metadata.namespace, fields=mine):
            allocated[each.spec.image] += each.spec.servers
        rest = {each.spec.image: each.spec.replicas for each in await ctx.children(GameServerSet)}
        active, in_use = rest.pop(fleet.spec.image, None), allocated.pop(fleet.spec.image, 0)

        replicas = max(fleet.spec.replicas - allocated.total(), 0)
        is_rolling = any(rest.values()) if fixed else bool(rest)
        if is_rolling and active is not None and max(active, in_use) != active:
            replicas = active  # The active set has not reached the size of the last step yet.
        await ctx.ensure(server_set(fleet, fleet.spec.image, replicas))
        for image in sorted(allocated):
            await ctx.ensure(server_set(fleet, image, 0))
        await ctx.prune()

    return fleets


def check(*controllers) -> None:
    large, small = (SAMPLES[0] | {"spec": {"replicas": n, "image": "game:2"}} for n in (10, 2))
    spec = {"fleet": "game", "image": "game:2", "servers": 3}
    later = SAMPLES[1] | {"metadata": {"name": "later"}, "spec": spec}
    ending = testing.simulate([*SAMPLES, large, later, small, large], *controllers)
    assert sorted(each.spec.replicas for each in ending.all(GameServerSet)) == [0, 9]
