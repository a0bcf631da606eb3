"""Controllers that report their children. A Keeper may own Keepers too."""

from wakeline import Controller, Metadata, Model, Resource, Status
from wakeline.kinds import ConfigMap


class KeeperSpec(Model):
    value: int = 0


class KeeperStatus(Status):
    kept: dict[str, str] | None = None


class Keeper(Resource, group="test.example.com", version="v1"):
    spec: KeeperSpec
    status: KeeperStatus


keepers = Controller(Keeper, owns=[ConfigMap, Keeper])


@keepers.reconcile
async def reconcile(keeper, ctx):
    await ctx.ensure(ConfigMap(metadata=Metadata(name=keeper.metadata.name), data={"value": "own"}))
    kept = {each.metadata.name: each.data["value"] for each in await ctx.children(ConfigMap)}
    for each in await ctx.children(Keeper):
        kept[each.metadata.name] = f"observed {each.status.observed_generation}"
    keeper.status.kept = kept
