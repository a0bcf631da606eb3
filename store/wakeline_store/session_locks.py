"""Locks that end with the process that holds them. Each is named by hexadecimal digits."""

import fcntl
import glob
import secrets
import select
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import sqlalchemy as sql

_UNLOCKED = sql.text(
    "SELECT key FROM unnest(CAST(:keys AS bigint[])) AS key"
    " WHERE pg_try_advisory_xact_lock_shared(key)"
)
_LEFT_OVER_AFTER = 60
"""A younger file may be one that is about to be locked."""


@dataclass(frozen=True)
class SessionLock:
    name: str
    is_held: Callable[[], bool]
    """It asks the kernel, so it is right even after the event loop was blocked."""
    release: Callable[[], None]


class SessionLocks(Protocol):
    def take(self) -> SessionLock | None:
        """`None` if a lock would say nothing of this process."""

    def unlocked(self, connection: sql.Connection, names: Collection[str]) -> set[str]:
        """Those that nobody holds, for certain."""
        ...


class FileLocks:
    """For SQLite, whose workers share a kernel."""

    def __init__(self, store: Path) -> None:
        self._folder, self._prefix = store.parent, f"{store.name}-lock-"

    def take(self) -> SessionLock:
        self._remove_left_over()
        path = self._path(name := _new_name())
        file = path.open("x")
        fcntl.flock(file, fcntl.LOCK_EX)

        def release() -> None:
            with file, suppress(OSError):
                path.unlink()

        return SessionLock(name, lambda: True, release)

    def unlocked(self, connection: sql.Connection, names: Collection[str]) -> set[str]:
        return {name for name in names if _is_unlocked(self._path(name))}

    def _path(self, name: str) -> Path:
        return self._folder / f"{self._prefix}{name}"

    def _remove_left_over(self) -> None:
        for path in self._folder.glob(f"{glob.escape(self._prefix)}*"):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > _LEFT_OVER_AFTER and _is_unlocked(path):
                    path.unlink()


class AdvisoryLocks:
    """For Postgres. A lock has a connection to itself, on which nothing else is ever sent."""

    def __init__(self, engine: sql.Engine) -> None:
        self._engine = engine

    def take(self) -> SessionLock | None:
        name = _new_name()
        with ExitStack() as cleanup:
            connection = cleanup.enter_context(self._engine.connect())
            own = connection.connection.driver_connection
            assert own is not None
            connection.detach()  # Closing it then ends the session, and with it the lock.
            # A pooler makes up the process id that it greets us with. Its sessions outlive us.
            if connection.scalar(sql.select(sql.func.pg_backend_pid())) != own.info.backend_pid:
                return None
            key = sql.literal(int(name, 16), sql.BigInteger)
            connection.execute(sql.select(sql.func.pg_advisory_lock(key)))
            connection.commit()
            socket = own.fileno()
            return SessionLock(name, lambda: not _has_news(socket), cleanup.pop_all().close)

    def unlocked(self, connection: sql.Connection, names: Collection[str]) -> set[str]:
        keys = {int(name, 16): name for name in names}
        return {keys[key] for key in connection.scalars(_UNLOCKED, {"keys": list(keys)})}


def _new_name() -> str:
    return secrets.token_hex(7)  # It must fit in a signed 64-bit key.


def _is_unlocked(path: Path) -> bool:
    """A missing file may have been deleted under a live worker."""
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _has_news(socket: int) -> bool:
    """On an idle session, Postgres speaks only to end it."""
    poll = select.poll()
    poll.register(socket, select.POLLIN)
    return bool(poll.poll(0))
