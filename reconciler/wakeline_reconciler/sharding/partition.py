"""One leased partition, or part of one: its rows, and the work that ends with its lease."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from wakeline._internal.objects.identity import Key
from wakeline_store.types import Lease, LeaseLost, Row, StoreUnavailable

T = TypeVar("T")

Store = Callable[[Lease, Row], Awaitable[None]]

_STORE_RETRY = 0.25


class Partition:
    def __init__(
        self,
        lease: Lease,
        is_valid: Callable[[], bool],
        store: Store,
        crashed: Callable[[BaseException], None],
    ) -> None:
        """`is_valid` says whether, by this worker's own clock, no other can have the lease."""
        self.lease = lease
        self._is_valid = is_valid
        self._store = store
        self.crashed = crashed
        """For an error of our own, which ends the worker. A controller's errors are outcomes."""
        self._loop = asyncio.get_running_loop()
        self.rows: dict[str, Row] = {}
        """By UID."""
        self.busy: dict[asyncio.Task[Any], float] = {}
        """The reconciles and saves under way, and when each began."""
        self.is_draining = False
        """It starts no more work, so that it can be handed over."""
        self.ended = False

    def may_start(self) -> bool:
        return not (self.is_draining or self.ended) and self._is_valid()

    def check(self) -> None:
        """Call it before each effect."""
        if self.ended or not self._is_valid():
            raise LeaseLost

    def row_of(self, key: Key, uid: str) -> Row:
        return self.rows.get(uid) or Row(key, uid)

    async def save(self, row: Row) -> None:
        """Keep trying for as long as the lease lasts."""
        if row.blank:
            self.rows.pop(row.uid, None)
        else:
            self.rows[row.uid] = row
        with suppress(LeaseLost):
            while True:
                self.check()
                with suppress(StoreUnavailable):
                    return await self._store(self.lease, row)
                await asyncio.sleep(_STORE_RETRY)

    def drop_row(self, uid: str) -> None:
        if row := self.rows.get(uid):
            self.spawn(self.save(Row(row.key, uid)))

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = self._loop.create_task(work)
        self.busy[task] = self._loop.time()
        task.add_done_callback(self._note_end)
        return task

    def _note_end(self, task: asyncio.Task[Any]) -> None:
        del self.busy[task]
        if not task.cancelled() and (error := task.exception()):
            self.crashed(error)
