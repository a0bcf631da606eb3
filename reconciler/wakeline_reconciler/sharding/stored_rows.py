"""Loading a partition's rows, and writing them again if the store has lost some."""

import asyncio
from contextlib import suppress

from wakeline_reconciler.sharding.partition import Partition
from wakeline_store.rows import Rows
from wakeline_store.types import Row, StoreUnavailable

_RETRY_AFTER = 0.25


class StoredRows:
    def __init__(self, partition: Partition, rows: Rows) -> None:
        self._partition = partition
        self._rows = rows
        self.in_doubt = asyncio.Event()

    async def load(self) -> None:
        self._partition.rows = await self._read()

    async def keep_repairing(self) -> None:
        """A store can come back with our lease, and without our last writes. Ours are newer."""
        while True:
            await self.in_doubt.wait()
            self.in_doubt.clear()
            stored = await self._read()
            ours = self._partition.rows
            wrong = [
                row for uid, row in (stored | ours).items() if stored.get(uid) != ours.get(uid)
            ]
            await asyncio.gather(*map(self._save_newest, wrong))

    async def _save_newest(self, row: Row) -> None:
        await self._partition.save(self._partition.row_of(row.key, row.uid))

    async def _read(self) -> dict[str, Row]:
        lease = self._partition.lease
        while True:
            with suppress(StoreUnavailable):
                rows = await self._rows.load(lease.controller, lease.buckets)
                return {row.uid: row for row in rows}
            await asyncio.sleep(_RETRY_AFTER)
