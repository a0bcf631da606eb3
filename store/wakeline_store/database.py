"""Transactions on either database. Nothing outside this folder tells the two apart."""

import asyncio
import os
import sqlite3
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import sqlalchemy as sql
from sqlalchemy import event
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DBAPIError

from wakeline._internal.support import tasks
from wakeline.errors import SetupError
from wakeline_store import addresses, schema, sqlite_file, tables
from wakeline_store.session_locks import AdvisoryLocks, FileLocks, SessionLock, SessionLocks
from wakeline_store.types import EarlierWorkers, StoreUnavailable

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql

T = TypeVar("T")

_DEADLINE = 4
_MIGRATION_DEADLINE = 120
_READ_ONLY = "25006"


class Database:
    def __init__(self, address: str, *, mends: bool = False) -> None:
        """With `mends`, a damaged SQLite file is moved aside."""
        parsed = addresses.parse(address)
        self._mends = mends
        self._file: sqlite_file.SqliteFile | None = None
        self.session_locks: SessionLocks
        if isinstance(parsed, sql.URL):
            sqlite_file.require_version()
            self._file = sqlite_file.SqliteFile(Path(parsed.database or ""))
            self._name, self._engine = str(self._file.path), _sqlite_engine(parsed)
            self.session_locks = FileLocks(self._file.path)
            clock = "(julianday('now') - 2440587.5) * 86400"
        else:
            self._name = f"{parsed.get('host', 'localhost')}/{parsed.get('dbname', '')}"
            self._engine = _postgres_engine(parsed)
            self.session_locks = AdvisoryLocks(self._engine)
            clock = "CAST(extract(epoch FROM clock_timestamp()) AS double precision)"
        self.now = sql.literal_column(f"({clock})", sql.Double)
        """The database's clock, in seconds since 1970: the one clock that all workers share."""
        self.interruptions = 0
        """Grows whenever what answers next may be an older copy, as after a failover."""

    def __str__(self) -> str:
        return self._name

    def insert(self, table: sql.Table) -> "sqlite.Insert | postgresql.Insert":
        if self._file:
            return sqlite.insert(table)
        from sqlalchemy.dialects import postgresql  # Slow, and SQLite does without it.

        return postgresql.insert(table)

    def lock(self, connection: sql.Connection, name: str) -> None:
        """Until the transaction ends. SQLite's transaction is a lock already."""
        if not self._file:
            number = zlib.crc32(f"wakeline {name}".encode())
            connection.execute(sql.select(sql.func.pg_advisory_xact_lock(number)))

    async def run(self, work: Callable[[sql.Connection], T], deadline: float = _DEADLINE) -> T:
        """Do the work in one transaction."""
        try:
            async with asyncio.timeout(deadline):
                return await tasks.in_thread(lambda: self.run_here(work))
        except TimeoutError:
            self.interruptions += 1
            raise StoreUnavailable(f"{self} gave no answer in time") from None

    def run_here(self, work: Callable[[sql.Connection], T]) -> T:
        """The same on the calling thread, which it blocks."""
        try:
            return self._transact(work)
        except (DBAPIError, OSError) as error:
            self.interruptions += 1
            if isinstance(error, DBAPIError):
                self._recover_from(error.orig)
            raise StoreUnavailable(f"cannot use {self}: {_cause(error)}") from None

    async def take_session_lock(self) -> SessionLock | None:
        try:
            return await tasks.in_thread(self.session_locks.take)
        except (DBAPIError, OSError) as error:
            raise StoreUnavailable(f"cannot use {self}: {_cause(error)}") from None

    async def migrate(self) -> None:
        await self.run(lambda connection: None)  # Finds a dead server sooner than the next line.
        await self.run(self._migrate, _MIGRATION_DEADLINE)

    async def examine(self) -> str:
        """How it stands, or an error if a worker could not use it. Nothing is made."""
        if self._file:
            file = self._file.path
            nearest = next(each for each in (file, *file.parents) if os.access(each, os.F_OK))
            if not os.access(nearest, os.W_OK) or nearest.is_dir() == (nearest == file):
                raise StoreUnavailable(f"cannot use {self}: {nearest} cannot be written")
            if nearest != file:
                return f"{self} is not there yet: the first worker makes it"
        return await self.run(self._examine)

    @property
    def is_a_file(self) -> bool:
        return self._file is not None

    @property
    def postgres_version(self) -> int | None:
        """The major one. It is known after the first transaction."""
        known = None if self._file else self._engine.dialect.server_version_info
        return int(known[0]) if known else None

    def close(self) -> None:
        self._engine.dispose()

    def _transact(self, work: Callable[[sql.Connection], T]) -> T:
        if self._file and self._file.is_another():
            # An open connection would go on with a deleted file, apart from the other workers.
            self._engine.dispose()
            self.interruptions += 1
        with self._engine.begin() as connection:
            result = work(connection)
        if self._file:
            self._file.is_ours = True
        return result

    def _recover_from(self, error: BaseException | None) -> None:
        if getattr(error, "sqlstate", None) == _READ_ONLY:
            self._engine.dispose()  # Such a session stays open, while the primary is elsewhere.
        elif self._mends and self._file and self._file.is_ours and sqlite_file.is_damage(error):
            with suppress(OSError):
                self._file.move_aside()

    def _examine(self, connection: sql.Connection) -> str:
        if self._known_version(connection) == schema.CURRENT:
            return f"{self} answers, at version {schema.CURRENT}"
        may_create = "SELECT has_schema_privilege(current_schema(), 'CREATE')"
        if not (self._file or connection.scalar(sql.text(may_create))):
            user = connection.scalar(sql.text("SELECT quote_ident(current_user)"))
            raise StoreUnavailable(
                f"cannot use {self}: this user may not create tables, which takes "
                f"`GRANT CREATE ON SCHEMA public TO {user}`"
            )
        return f"{self} answers, and the next worker brings it to version {schema.CURRENT}"

    def _known_version(self, connection: sql.Connection) -> str | None:
        found = schema.version_of(connection)
        if found and found not in schema.VERSIONS:
            raise SetupError(f"{self} was written by a newer Wakeline: upgrade this one")
        return found

    def _migrate(self, connection: sql.Connection) -> None:
        if not self._file:
            connection.execute(sql.text("SET LOCAL statement_timeout = 0"))
            connection.execute(sql.text("SET LOCAL idle_in_transaction_session_timeout = '30s'"))
        self.lock(connection, "migration")
        found = self._known_version(connection)
        if found is None:
            schema.create(connection)
        elif found != schema.CURRENT:
            self._require_no_workers(connection)
            if not self._file:  # One may join at any moment, until the table is locked.
                connection.execute(sql.text(f"LOCK TABLE {tables.workers.name}"))
                self._require_no_workers(connection)
            schema.upgrade(connection)

    def _require_no_workers(self, connection: sql.Connection) -> None:
        if alive := schema.live_workers(connection, self.now):
            raise EarlierWorkers(
                f"no work is done here until these earlier workers have left {self}: "
                + ", ".join(alive)
            )


def _sqlite_engine(url: sql.URL) -> sql.Engine:
    engine = sql.create_engine(url, connect_args={"timeout": _DEADLINE}, max_overflow=-1)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, record: Any) -> None:
        connection.isolation_level = None
        _switch_to_wal(connection)
        for pragma in ("synchronous = NORMAL", "foreign_keys = ON"):
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def lock_at_once(connection: sql.Connection) -> None:
        # A read that turns into a write fails without waiting if another writer came between.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    return engine


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    """SQLite refuses at once, whatever the timeout, while another worker switches a new file."""
    deadline = time.monotonic() + _DEADLINE
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _postgres_engine(given: addresses.Parameters) -> sql.Engine:
    limits = {"connect_timeout": 3, "tcp_user_timeout": _DEADLINE * 1000, "keepalives_idle": 5}
    primary = {"target_session_attrs": "read-write"}  # Of several hosts, libpq takes the first.
    # No prepared statements: behind a pooler, the next transaction may be in another session.
    options = limits | primary | given | {"client_encoding": "utf8", "prepare_threshold": None}
    # Two stay open, for heartbeats and for rows. Postgres allows 100 by default, for all workers.
    engine = sql.create_engine(
        "postgresql+psycopg://", connect_args=options, pool_size=2, max_overflow=-1
    )

    @event.listens_for(engine, "begin")
    def bound_locks(connection: sql.Connection) -> None:
        # A paused worker must not keep the locks that its successor needs. Set for each
        # transaction, because a pooler shares sessions.
        connection.exec_driver_sql(
            "SELECT set_config('idle_in_transaction_session_timeout', '2s', true),"
            f" set_config('statement_timeout', '{_DEADLINE}s', true)"
        )

    return engine


def _cause(error: DBAPIError | OSError) -> str:
    """Not SQLAlchemy's words: they quote the statement and its values."""
    text = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
    if "disk is full" in text or "No space left" in text:
        return "its disk is full: free some room"
    if "password" in text:
        return "it refuses our credentials: check those in --store"
    if "read-only" in text:
        return "it is a standby, or read-only: give --store the primary, or list every host"
    if "not a database" in text or "malformed" in text:
        return f"{text}: move it away, and a new store is made"
    return f"{text}; check the database and --store"
