"""A controller that each release can run. tests/fixtures/ has an export of it by each."""

from wakeline import Controller, Metadata, Model, ReconcileError, Resource, Status
from wakeline.kinds import ConfigMap, Pod


class ShelfSpec(Model):
    boxes: int = 1
    prunes: bool = True
    """The first release cannot."""


class ShelfStatus(Status):
    boxes: int = 0


class Shelf(Resource, group="test.example.com", version="v1"):
    spec: ShelfSpec
    status: ShelfStatus


shelves = Controller(Shelf, owns=[ConfigMap, Pod])


@shelves.reconcile
async def fill(shelf, ctx):
    if shelf.spec.boxes == 13:
        raise ReconcileError("unlucky")
    for number in range(shelf.spec.boxes):
        named = Metadata(name=f"{shelf.metadata.name}-{number}")
        await ctx.ensure(ConfigMap(metadata=named, data={"number": str(number)}))
    spec = {"containers": [{"name": "main", "image": "busybox:1"}]}
    await ctx.ensure(Pod(metadata=Metadata(name=shelf.metadata.name), spec=spec))
    if shelf.spec.prunes:
        await ctx.prune(ConfigMap)
    shelf.status.boxes = shelf.spec.boxes
    ctx.set_condition("Ready", True, "Filled")


@shelves.finalize
async def empty(shelf, ctx):
    ctx.log("emptied")
