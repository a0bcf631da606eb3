"""The file of a SQLite store, which may be deleted, replaced or damaged under a worker."""

import fcntl
import logging
import os
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from wakeline.errors import SetupError

logger = logging.getLogger("wakeline")

USUAL_NAME = "store.db"

_OLDEST = (3, 24)
"""The first with ON CONFLICT."""
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def require_version() -> None:
    if sqlite3.sqlite_version_info < _OLDEST:
        raise SetupError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and the store needs "
            f"{_OLDEST[0]}.{_OLDEST[1]}: use a newer Python, or give --store a Postgres database"
        )


def is_damage(error: BaseException | None) -> bool:
    return (getattr(error, "sqlite_errorcode", 0) & 0xFF) in _DAMAGED


class SqliteFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._inode: int | None = None
        self.is_ours = path.name == USUAL_NAME
        """One of another name may be a user's file, given by mistake, until it has served us."""

    def is_another(self) -> bool:
        """Than at the last call. A missing one is made."""
        if not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(0o600)
        earlier, self._inode = self._inode, self.path.stat().st_ino
        return earlier != self._inode

    def move_aside(self) -> None:
        """The next transaction then makes a new one, as after any loss of the store."""
        aside = f"{self.path}.damaged-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
        folder = os.open(self.path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            if self.path.stat().st_ino != self._inode:  # Another worker was first.
                return
            for ending in ("-wal", "-shm", ""):
                with suppress(FileNotFoundError):
                    Path(f"{self.path}{ending}").rename(aside + ending)
        finally:
            os.close(folder)
        logger.warning(
            "the store is damaged, and starts anew without retry counts and ctx.state. "
            "The old file is kept as %s",
            aside,
        )
