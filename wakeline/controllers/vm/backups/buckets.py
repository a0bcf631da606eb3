"""Where backups are kept: keys and their bytes, by blocking calls. `s3` has one more kind."""

import errno
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from wakeline import PermanentError, ReconcileError

UNFINISHED = ".part"
"""Ends the name of a file that is being written, or whose writer has died."""


class Bucket(Protocol):
    """A key is either whole or absent, and every call sees the writes that have ended before it."""

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, content: bytes) -> None: ...

    def sizes(self, folder: str) -> dict[str, int]:
        """Of every key below it."""
        ...

    def folders(self, folder: str) -> list[str]:
        """The names of those directly below it. Here `folder` may be empty."""
        ...

    def delete(self, keys: Iterable[str]) -> None: ...


def unavailable(why: str) -> ReconcileError:
    return ReconcileError(f"the backup store {why}", reason="StoreUnavailable")


def refusing(why: str) -> PermanentError:
    return PermanentError(f"the backup store {why}", reason="StoreRefuses")


def full() -> PermanentError:
    return refusing("is full: make room there, or remove backups with `wakeline backups remove`")


@dataclass(frozen=True)
class Folder:
    """It is never made: one that is missing is likely a share that is not mounted."""

    path: Path

    def get(self, key: str) -> bytes | None:
        with self._in_our_words(), suppress(FileNotFoundError):
            return (self.path / key).read_bytes()
        return None

    def put(self, key: str, content: bytes) -> None:
        file = self.path / key
        draft = file.with_name(secrets.token_hex(8) + UNFINISHED)
        with self._in_our_words():
            self._make(file.parent)
            try:
                with draft.open("xb") as stream:
                    stream.write(content)
                    stream.flush()
                    os.fsync(stream.fileno())
                draft.replace(file)
            finally:
                draft.unlink(missing_ok=True)
            _sync(file.parent)

    def sizes(self, folder: str) -> dict[str, int]:
        found = {}
        with self._in_our_words():
            for parent, _, names in os.walk(self.path / folder, onerror=_unless_missing):
                for file in (Path(parent, each) for each in names):
                    with suppress(FileNotFoundError):
                        found[file.relative_to(self.path).as_posix()] = file.stat().st_size
        return found

    def folders(self, folder: str) -> list[str]:
        with self._in_our_words(), suppress(FileNotFoundError):
            inside = (self.path / folder).iterdir()
            return sorted(x.name for x in inside if x.is_dir() and x.name != "lost+found")
        return []

    def delete(self, keys: Iterable[str]) -> None:
        with self._in_our_words():
            for key in keys:
                (self.path / key).unlink(missing_ok=True)
                with suppress(OSError):  # At the first that is not empty.
                    for parent in Path(key).parents[:-1]:
                        (self.path / parent).rmdir()

    def _make(self, folder: Path) -> None:
        if not folder.is_dir() and folder != self.path:
            self._make(folder.parent)
            folder.mkdir(mode=0o770, exist_ok=True)
            _sync(folder.parent)

    @contextmanager
    def _in_our_words(self) -> Iterator[None]:
        try:
            if not self.path.is_dir():
                raise unavailable(f"is missing: mount or make the folder {self.path}")
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise full() from None
            in_words = refusing if error.errno in (errno.EACCES, errno.EROFS) else unavailable
            raise in_words(f"in {self.path} cannot be used: {error.strerror}") from None


@dataclass(frozen=True)
class Memory:
    """For a simulation."""

    contents: dict[str, bytes] = field(default_factory=dict)

    def get(self, key: str) -> bytes | None:
        return self.contents.get(key)

    def put(self, key: str, content: bytes) -> None:
        self.contents[key] = content

    def sizes(self, folder: str) -> dict[str, int]:
        return {key: len(x) for key, x in [*self.contents.items()] if key.startswith(f"{folder}/")}

    def folders(self, folder: str) -> list[str]:
        prefix = f"{folder}/" if folder else ""
        inside = (key.removeprefix(prefix) for key in [*self.contents] if key.startswith(prefix))
        return sorted({each.partition("/")[0] for each in inside if "/" in each})

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.contents.pop(key, None)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _unless_missing(error: OSError) -> None:
    """A folder that cannot be read must not pass for an empty one."""
    if not isinstance(error, FileNotFoundError):
        raise error
