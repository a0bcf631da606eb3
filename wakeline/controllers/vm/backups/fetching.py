"""Bringing a backup's disks from the store to a host, and reading them back there."""

from collections.abc import Awaitable, Callable
from functools import partial

from wakeline import PermanentError
from wakeline.controllers.vm.backups import pieces
from wakeline.controllers.vm.backups.archive import Archive, Damaged
from wakeline.controllers.vm.backups.descriptions import Description, Extent, Index
from wakeline.controllers.vm.backups.transfers import AT_ONCE, Meter, for_each, in_a_transfer
from wakeline.drivers.abilities import EXTENT, DiskWriter

Receive = Callable[[str, int, list[int]], Awaitable[DiskWriter]]
"""It takes a disk's name, its size and its extents."""


async def fetch(
    archive: Archive, backup: Description, disks: list[str], receive: Receive, meter: Meter
) -> None:
    try:
        chosen = (each for each in backup.disks if each.name in disks)
        indexes = {x.name: await in_a_transfer(archive.index, x.index) for x in chosen}
        meter.total = 2 * EXTENT * sum(len(each.extents) for each in indexes.values())
        for name, index in indexes.items():
            writer = await receive(name, index.size, sorted(index.extents))
            await _write(archive, index, writer, meter)
    except Damaged as error:
        if await in_a_transfer(archive.find, backup.stamp) is None:
            why = f"the backup {backup.address.id} was removed meanwhile"
            raise PermanentError(why, reason="NoBackup") from None
        await in_a_transfer(archive.mark_damaged, {error.piece})
        why = f"the backup {backup.address.id} is damaged: {error}"
        raise PermanentError(why, reason="BackupDamaged") from None


async def _write(archive: Archive, index: Index, writer: DiskWriter, meter: Meter) -> None:
    extents = [index.extents[number] for number in sorted(index.extents)]

    async def read(position: int) -> bytes:
        return await in_a_transfer(partial(_content, archive), extents[position])

    async def check(position: int) -> None:
        if await in_a_transfer(_digest, await writer.read(position)) != extents[position].sha256:
            why = "the host has stored other bytes than the backup has: check its pool's disks"
            raise PermanentError(why, reason="CopyFailed")
        meter.done += EXTENT

    held = await writer.count()
    meter.done += held * EXTENT
    for first in range(held, len(extents), AT_ONCE):
        positions = range(first, min(first + AT_ONCE, len(extents)))
        contents = await for_each(positions, read)
        await writer.write(first, [contents.pop(each) for each in positions])
        meter.done += len(positions) * EXTENT
    await for_each(range(len(extents)), check)
    await writer.finish()


def _content(archive: Archive, extent: Extent) -> bytes:
    blocks = pieces.Blocks()
    for name in extent.pieces:
        pieces.apply(blocks, archive.piece(name))
    return pieces.joined(blocks)


def _digest(content: bytes) -> str:
    return pieces.digest(pieces.split(content))
