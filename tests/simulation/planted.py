"""A controller for disks, once right and six times with a classic bug."""

from wakeline import Controller, Model, Resource, Status, query


class DiskSpec(Model):
    size: int


class DiskStatus(Status):
    size: int = 0
    checked: str | None = None


class Disk(Resource, group="test.example.com", version="v1"):
    spec: DiskSpec
    status: DiskStatus


class Storage:
    def __init__(self):
        self.disks = []

    def inventory(self):
        return [f"a disk of {size}" for _, size in self.disks]

    @query
    async def size_of(self, key: str) -> int | None:
        return dict(self.disks).get(key)

    async def add(self, key: str, size: int) -> None:
        self.disks.append((key, size))

    async def put(self, key: str, size: int) -> None:
        await self.remove(key)
        await self.add(key, size)

    async def remove(self, key: str) -> None:
        self.disks = [each for each in self.disks if each[0] != key]


async def clean_up(disk, ctx):
    await ctx.service(Storage).remove(disk.metadata.uid)


def controller(reconcile, finalize=clean_up):
    made = Controller(Disk, fakes={Storage: Storage})
    made.reconcile(reconcile)
    if finalize:
        made.finalize(finalize)
    return made


async def sound(disk, ctx):
    if await ctx.service(Storage).size_of(disk.metadata.uid) != disk.spec.size:
        await ctx.service(Storage).put(disk.metadata.uid, disk.spec.size)
    disk.status.size = disk.spec.size


async def finalizer_after_the_effect(disk, ctx):
    """Wakeline adds a controller's finalizer first. This one makes its own, of a label."""
    await sound(disk, ctx)
    disk.metadata.labels["needs-cleaning"] = "yes"


async def clean_up_if_marked(disk, ctx):
    if disk.metadata.labels:
        await clean_up(disk, ctx)


async def create_is_not_idempotent(disk, ctx):
    if not disk.status.size:
        await ctx.service(Storage).add(disk.metadata.uid, disk.spec.size)
    await sound(disk, ctx)


async def acts_on_an_edge(disk, ctx):
    if disk.metadata.generation == 1 or disk.status.size:
        await sound(disk, ctx)


async def state_keyed_by_name(disk, ctx):
    storage, name = ctx.service(Storage), disk.metadata.name
    if await storage.size_of(name) is None:
        await storage.put(name, disk.spec.size)
    disk.status.size = await storage.size_of(name)


async def status_before_the_effect(disk, ctx):
    if disk.status.size != disk.spec.size:
        disk.status.size = disk.spec.size
        await ctx.save()
        await ctx.service(Storage).put(disk.metadata.uid, disk.spec.size)


async def write_loop(disk, ctx):
    await sound(disk, ctx)
    disk.status.checked = f"{disk.status.checked or ''}+"


def size_is_small(ending):
    return all(disk.status.size < 2 for disk in ending.all(Disk))


status_first = controller(status_before_the_effect)
