"""A disk as bytes, on either side of a backup."""

from datetime import UTC, datetime

from wakeline.controllers.vm.backups import fetching
from wakeline.controllers.vm.backups.descriptions import Description, StoredDisk
from wakeline.controllers.vm.backups.sending import Sending
from wakeline.controllers.vm.backups.transfers import Meter
from wakeline.drivers.abilities import EXTENT

NOW = datetime(2027, 1, 2, tzinfo=UTC)


class Reader:
    def __init__(self, content):
        self._content = content

    async def extents(self):
        return list(range(-(-len(self._content) // EXTENT)))

    async def read(self, extent):
        return bytes(self._content[extent * EXTENT : (extent + 1) * EXTENT])


class Writer:
    def __init__(self, size, extents):
        self.content, self._extents = bytearray(size), extents

    async def count(self):
        return 0

    async def write(self, position, contents):
        for extent, content in zip(self._extents[position:], contents, strict=False):
            fitting = content[: len(self.content) - extent * EXTENT]
            self.content[extent * EXTENT : extent * EXTENT + len(fitting)] = fitting

    async def read(self, position):
        return await Reader(self.content).read(self._extents[position])

    async def finish(self):
        pass


def stamp(number):
    return f"20270101-000000-{number:06}"


async def back_up(archive, number, content):
    async def open_copy(name):
        return Reader(content)

    names = {"namespace": "shop", "vm": "web", "stamp": stamp(number), "cluster": "c"}
    uids = {"vm_uid": "u", "server_uid": "u", "instance_id": "u"}
    disks = [StoredDisk(name="root", size=len(content))]
    draft = Description(**names, **uids, taken=NOW, spec={}, disks=disks)
    await Sending(archive, draft, open_copy).run(Meter())
    archive.clear_up(draft.stamp)
    return archive.find(draft.stamp).description


async def restored(archive, backup):
    writers = []

    async def receive(name, size, extents):
        writers.append(Writer(size, extents))
        return writers[-1]

    await fetching.fetch(archive, backup, ["root"], receive, Meter())
    return writers[0].content
