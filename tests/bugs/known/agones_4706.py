"""A Fleet scaled below the servers allocated on its old versions asks for negative replicas."""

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

REPORT = "https://github.com/agones-dev/agones/pull/4706"
SAMPLES = [
    {
        "apiVersion": "agones.example.com/v1",
        "kind": "Fleet",
        "metadata": {"name": "game"},
        "spec": {"replicas": 2, "image": "game:1"},
    },
    {
        "apiVersion": "agones.example.com/v1",
        "kind": "Allocation",
        "metadata": {"name": "match"},
        "spec": {"fleet": "game", "image": "game:1"},
    },
]


class FleetSpec(Model):
    replicas: int = Field(ge=0)
    image: str = Field(min_length=1)


class Fleet(Resource, group="agones.example.com", version="v1"):
    spec: FleetSpec
    status: Status


class AllocationSpec(Model):
    fleet: str = Field(min_length=1)
    image: str = Field(min_length=1)
    servers: int = Field(default=1, ge=1)


class Allocation(Resource, group="agones.example.com", version="v1"):
    spec: AllocationSpec


class GameServerSet(Resource, group="agones.example.com", version="v1"):
    """Runs at least `replicas` servers, and never stops one that is allocated."""

    spec: FleetSpec


def server_set(fleet: Fleet, image: str, replicas: int) -> GameServerSet:
    named = Metadata(name=f"{fleet.metadata.name}-{sha256(image.encode()).hexdigest()[:8]}")
    spec = FleetSpec.model_construct(replicas=replicas, image=image)
    return GameServerSet(metadata=named, spec=spec)


def make(fixed: bool) -> Controller:
    fleets = Controller(Fleet, owns=[GameServerSet])
    fleets.watches(Allocation, lambda allocation: [allocation.spec.fleet])

    @fleets.reconcile
    async def reconcile(fleet: Fleet, ctx: Context) -> None:
        mine = {"spec.fleet": fleet.metadata.name}
        allocations = await ctx.list(Allocation, namespace=fleet.metadata.namespace, fields=mine)
        old = [each.spec for each in allocations if each.spec.image != fleet.spec.image]
        replicas = fleet.spec.replicas - sum(each.servers for each in old)
        replicas = max(replicas, 0) if fixed else replicas
        await ctx.ensure(server_set(fleet, fleet.spec.image, replicas))
        for image in sorted({each.image for each in old}):
            await ctx.ensure(server_set(fleet, image, 0))
        await ctx.prune()

    return fleets


def check(*controllers) -> None:
    fleet, match = SAMPLES
    second = match | {"metadata": {"name": "second"}}
    edits = [fleet | {"spec": {"replicas": count, "image": "game:2"}} for count in (3, 1)]
    ending = testing.simulate([*SAMPLES, second, *edits], *controllers)
    assert [each.spec.replicas for each in ending.all(GameServerSet)] == [0, 0]
