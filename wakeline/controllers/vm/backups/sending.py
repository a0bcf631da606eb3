"""Sending a copy of a server's disks to the store.

Every piece that the new backup needs is read back from the store, the earlier backups' too. So a
backup that exists was whole at that time, and damage to an earlier one is found by the next.
"""

from collections.abc import Awaitable, Callable
from functools import partial

from wakeline import ReconcileError
from wakeline.controllers.vm.backups import pieces
from wakeline.controllers.vm.backups.archive import Archive, Damaged
from wakeline.controllers.vm.backups.descriptions import Description, Extent, Index, StoredDisk
from wakeline.controllers.vm.backups.transfers import Meter, for_each, in_a_transfer
from wakeline.drivers.abilities import EXTENT, DiskReader

_BETWEEN_NOTES = 64
"""Extents. A worker that takes over reads at most so many again, and sends none of them again."""
_NOTHING = Extent(sha256=pieces.digest({}), pieces=[])


class Sending:
    def __init__(
        self,
        archive: Archive,
        draft: Description,
        open_copy: Callable[[str], Awaitable[DiskReader]],
    ) -> None:
        self._archive, self._draft, self._open_copy = archive, draft, open_copy
        self._damaged: set[str] = set()

    async def run(self, meter: Meter) -> None:
        archive, draft = self._archive, self._draft.model_copy(deep=True)
        # First, so that a late call leaves nothing in the store once its copy has been dropped.
        readers = {disk.name: await self._open_copy(disk.name) for disk in draft.disks}
        await in_a_transfer(archive.begin, draft.stamp, draft.vm_uid)
        earlier = await in_a_transfer(self._earlier)
        numbers = {name: await reader.extents() for name, reader in readers.items()}
        meter.total = sum(map(len, numbers.values())) * EXTENT
        needed = set[str]()
        for disk in draft.disks:
            before = await in_a_transfer(self._extents_of, earlier, disk.name)
            extents = await self._send(disk, readers[disk.name], numbers[disk.name], before, meter)
            disk.index = await in_a_transfer(self._add_index, disk, extents)
            needed |= {disk.index, *(name for each in extents.values() for name in each.pieces)}
        await self._report_damage()
        await in_a_transfer(archive.commit, draft, needed)

    async def _send(
        self,
        disk: StoredDisk,
        reader: DiskReader,
        numbers: list[int],
        before: dict[int, Extent],
        meter: Meter,
    ) -> dict[int, Extent]:
        async def send(number: int) -> Extent:
            blocks = await in_a_transfer(pieces.split, await reader.read(number))
            stored = await in_a_transfer(self._store, number, blocks, before.get(number))
            meter.done += EXTENT
            return stored

        # By its instant, since a copy that had to be taken again has other contents.
        stamp, folder = self._draft.stamp, f"{self._draft.taken.timestamp()}/{disk.name}"
        done = await in_a_transfer(self._archive.progress, stamp, folder)
        left = [each for each in numbers if each not in done]
        meter.done += (len(numbers) - len(left)) * EXTENT
        for first in range(0, len(left), _BETWEEN_NOTES):
            sent = await for_each(left[first : first + _BETWEEN_NOTES], send)
            await self._report_damage()
            note = partial(self._archive.note_progress, stamp, folder)
            await in_a_transfer(note, Index(size=disk.size, extents=sent))
            done |= sent
        return {number: done[number] for number in numbers if done[number].pieces}

    def _store(self, number: int, blocks: pieces.Blocks, before: Extent | None) -> Extent:
        if not blocks:
            return _NOTHING
        digest, held, sizes = pieces.digest(blocks), pieces.Blocks(), []
        names = before.pieces if before else []
        try:
            for name in names:
                sizes.append(len(piece := self._archive.piece(name)))
                pieces.apply(held, piece)
        except Damaged as error:
            self._damaged.add(error.piece)
            held, names = {}, []
        if held == blocks:
            return Extent(sha256=digest, pieces=names)
        piece = pieces.between(held, blocks)
        if names and pieces.is_due_afresh(number, sizes, len(piece)):
            held, names = {}, []
            piece = pieces.between(held, blocks)
        pieces.apply(held, piece)
        if held != blocks:
            raise ReconcileError("a piece does not give what it was made of", reason="CopyFailed")
        name = self._archive.add_piece(self._draft.stamp, piece)
        return Extent(sha256=digest, pieces=[*names, name])

    def _earlier(self) -> Description | None:
        """Of any VM of its name: one that was restored has much the same disks."""
        found = (each.description for each in reversed(self._archive.listed()))
        return next(filter(None, found), None)

    def _extents_of(self, earlier: Description | None, name: str) -> dict[int, Extent]:
        for disk in earlier.disks if earlier else ():
            if disk.name == name:
                try:
                    return self._archive.index(disk.index).extents
                except Damaged as error:
                    self._damaged.add(error.piece)
        return {}

    def _add_index(self, disk: StoredDisk, extents: dict[int, Extent]) -> str:
        content = Index(size=disk.size, extents=extents).model_dump_json().encode()
        return self._archive.add_piece(self._draft.stamp, pieces.pack(content))

    async def _report_damage(self) -> None:
        if self._damaged:
            await in_a_transfer(self._archive.mark_damaged, self._damaged)
            self._damaged = set()
