"""Reading a copy out of a pool, and writing a disk into one, an extent at a time."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import islice
from typing import Any

from wakeline import ReconcileError
from wakeline.drivers.abilities import EXTENT
from wakeline_drivers.libvirt import qcow2, receiving
from wakeline_drivers.libvirt.host import Host
from wakeline_drivers.libvirt.qcow2 import CLUSTER, CLUSTERS_IN_AN_EXTENT, EXTENTS_IN_A_TABLE
from wakeline_drivers.libvirt.storage import Pool

OnHost = Callable[[Callable[[Host], Any]], Awaitable[Any]]

_CLUSTERS_AT_ONCE = 256


class Reader:
    def __init__(self, on_host: OnHost, volume: str) -> None:
        self._on_host, self._volume = on_host, volume
        self._tables: list[int] = []

    async def extents(self) -> list[int]:
        start, end = qcow2.first_level(await self._bytes(0, qcow2.HEADER_BYTES))
        self._tables, found = qcow2.offsets(await self._bytes(start, end)), []
        for number, table in enumerate(self._tables):
            if table:
                held = await self._on_host(partial(self._extents_in, table))
                found += [number * EXTENTS_IN_A_TABLE + each for each in held]
        return found

    async def read(self, extent: int) -> bytes:
        if not self._tables:
            await self.extents()
        content: bytes = await self._on_host(lambda host: self._read(host.pool, extent))
        return content

    def _extents_in(self, table: int, host: Host) -> list[int]:
        clusters = qcow2.offsets(_exactly(host.pool, self._volume, table, table + CLUSTER))
        return sorted({n // CLUSTERS_IN_AN_EXTENT for n, offset in enumerate(clusters) if offset})

    def _read(self, pool: Pool, extent: int) -> bytes:
        number, place = divmod(extent, EXTENTS_IN_A_TABLE)
        if not (table := self._tables[number]):
            return b""
        length = 8 * CLUSTERS_IN_AN_EXTENT
        start = table + place * length
        clusters = qcow2.offsets(_exactly(pool, self._volume, start, start + length))
        held = {0: memoryview(bytes(CLUSTER))}
        for start, end in qcow2.runs(clusters):
            # The file may end within the disk's last cluster.
            run = b"".join(pool.read(self._volume, start, end))
            if len(run) <= end - start - CLUSTER:
                raise _cut_short(self._volume)
            view = memoryview(run.ljust(end - start, b"\0"))
            held |= {start + x: view[x : x + CLUSTER] for x in range(0, end - start, CLUSTER)}
        return b"".join(held[each] for each in clusters)

    async def _bytes(self, start: int, end: int) -> bytes:
        found: bytes = await self._on_host(
            lambda host: _exactly(host.pool, self._volume, start, end)
        )
        return found


class Writer:
    """No guest ever writes to its volume. So a late write by another worker changes nothing."""

    def __init__(
        self, on_host: OnHost, place: receiving.Place, volume: str, layout: qcow2.Layout
    ) -> None:
        self._on_host, self._place, self._volume, self._layout = on_host, place, volume, layout

    async def count(self) -> int:
        layout = self._layout
        length: int = await self._on_host(lambda host: host.pool.length(self._volume) or 0)
        if length >= layout.length:
            return len(layout.extents)
        if length >= layout.start_of(0):
            return (length - layout.start_of(0)) // EXTENT
        written = length // CLUSTER
        tables = islice(layout.tables(), written, None)
        while some := list(islice(tables, _CLUSTERS_AT_ONCE)):
            await self._write(written * CLUSTER, some)
            written += len(some)
        return 0

    async def write(self, position: int, contents: Sequence[bytes]) -> None:
        start_of = self._layout.start_of
        filled = [
            content.ljust(EXTENT, b"\0")[: start_of(each + 1) - start_of(each)]
            for each, content in enumerate(contents, position)
        ]
        await self._write(start_of(position), filled)

    async def read(self, position: int) -> bytes:
        start, end = map(self._layout.start_of, (position, position + 1))
        content: bytes = await self._on_host(
            lambda host: _exactly(host.pool, self._volume, start, end)
        )
        return content

    async def finish(self) -> None:
        await self._on_host(lambda host: receiving.finish(host, self._place, self._volume))

    async def _write(self, offset: int, chunks: list[bytes]) -> None:
        await self._on_host(lambda host: host.pool.write(self._volume, offset, chunks))


def _exactly(pool: Pool, volume: str, start: int, end: int) -> bytes:
    content = b"".join(pool.read(volume, start, end))
    if len(content) != end - start:
        raise _cut_short(volume)
    return content


def _cut_short(volume: str) -> ReconcileError:
    return ReconcileError(f"the volume {volume} ends too soon", reason="CopyFailed")
