"""Each object's retries, timer and state. Only the holder of a lease can write its rows."""

import asyncio
import time

import sqlalchemy as sql
from msgspec.structs import asdict

from wakeline._internal.objects.buckets import bucket_of
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key
from wakeline_store.database import Database
from wakeline_store.tables import leases, objects
from wakeline_store.types import Lease, LeaseLost, Row

_PRIMARY_KEY = [column.name for column in objects.primary_key]
_VALUES = ("key", "attempts", "due", "error", "version", "state")
_STILL_HELD = (
    sql.select(leases.c.token)
    .where(leases.c.token.in_(sql.bindparam("tokens", expanding=True)))
    .with_for_update(read=True)
)
_MAX_BATCH = 1000
_BETWEEN_COMMITS = 0.1
_BETWEEN_LARGE_COMMITS = 0.3
_LARGE = 10
"""A commit costs as much CPU as this many rows."""


_Write = tuple[Lease, Row, asyncio.Future[None]]


class Rows:
    def __init__(self, database: Database, installation: str) -> None:
        self._database, self._installation = database, installation
        self._waiting: list[_Write] = []
        self._committing: asyncio.Task[None] | None = None
        self._next_commit = 0.0
        self._loading = asyncio.Lock()
        """Or a worker would open a connection for each partition that it takes."""
        insert = database.insert(objects)
        update = {name: insert.excluded[name] for name in _VALUES}
        self._upsert = insert.on_conflict_do_update(index_elements=_PRIMARY_KEY, set_=update)

    async def load(self, controller: str, buckets: range) -> list[Row]:
        select = sql.select(objects).filter_by(
            installation=self._installation, controller=controller
        )
        select = select.where(objects.c.bucket.between(buckets[0], buckets[-1]))
        async with self._loading:
            found = await self._database.run(lambda connection: connection.execute(select).all())
        return [
            Row(Key(*row.key), row.uid, row.attempts, row.due, row.error, row.version, row.state)
            for row in found
        ]

    async def save(self, lease: Lease, row: Row) -> None:
        """Saves that arrive during one commit, or soon after it, share the next."""
        done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.append((lease, row, done))
        if self._committing is None or self._committing.done():
            self._committing = asyncio.create_task(self._commit_waiting())
        await done

    def save_here(self, lease: Lease, row: Row) -> None:
        """On the calling thread, for when the event loop is blocked."""
        self._database.run_here(lambda connection: self._write(connection, [(lease, row)]))

    async def _commit_waiting(self) -> None:
        while self._waiting:
            if len(self._waiting) < _MAX_BATCH:
                await asyncio.sleep(max(0, self._next_commit - time.monotonic()))
            batch, self._waiting = self._waiting[:_MAX_BATCH], self._waiting[_MAX_BATCH:]
            pause = _BETWEEN_LARGE_COMMITS if len(batch) >= _LARGE else _BETWEEN_COMMITS
            self._next_commit = time.monotonic() + pause
            await self._commit(batch)

    async def _commit(self, batch: list[_Write]) -> None:
        refusal: Exception = LeaseLost()
        rows = [(lease, row) for lease, row, _ in batch]
        try:
            valid = await self._database.run(lambda connection: self._write(connection, rows))
        except Exception as error:
            valid, refusal = set(), error
        for lease, _, done in batch:
            if done.cancelled():
                continue
            if lease.token in valid:
                done.set_result(None)
            else:
                done.set_exception(refusal)

    def _write(self, connection: sql.Connection, batch: list[tuple[Lease, Row]]) -> set[str]:
        """Returns the tokens that are still good. Their lock lasts until the commit."""
        tokens = list({lease.token for lease, _ in batch})
        valid = set(connection.scalars(_STILL_HELD, {"tokens": tokens}))
        newest = {(lease, row.uid): row for lease, row in batch if lease.token in valid}
        kept: list[Json] = []
        blank: list[Json] = []
        for (lease, uid), row in newest.items():
            where: Json = {
                "installation": self._installation,
                "controller": lease.controller,
                "bucket": bucket_of(row.key),
                "uid": uid,
            }
            if row.blank:
                blank.append(where)
            else:
                kept.append(where | asdict(row))
        if kept:
            connection.execute(self._upsert, kept)
        if blank:
            matches = (objects.c[name] == sql.bindparam(name) for name in _PRIMARY_KEY)
            connection.execute(sql.delete(objects).where(*matches), blank)
        return valid
