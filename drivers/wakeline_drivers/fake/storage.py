"""Where the fake driver keeps its servers."""

import asyncio
import glob
import hashlib
import os
import random
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
import orjson

from wakeline.drivers.protocol import Server

Record = dict[str, Any]
"""What is on a server's disks, or on a data disk. An empty one is not stored."""

_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_MAX_BYTES = 2**15
_chance = random.Random()
"""Its own, since a controller may seed the shared one."""
os.register_at_fork(after_in_child=_chance.seed)


@dataclass(frozen=True)
class Folder:
    """A file for each server, so that workers can share them.

    A test makes the host forget a server by adding an empty file, whose name ends in `.forgotten`.
    """

    path: Path

    def get(self, name: str) -> Server | None:
        try:
            descriptor = os.open(self._file(name), os.O_RDONLY)
        except FileNotFoundError:
            return None
        try:
            server = msgspec.convert(orjson.loads(os.read(descriptor, _MAX_BYTES)), Server)
        except (orjson.JSONDecodeError, msgspec.ValidationError):
            return None
        finally:
            os.close(descriptor)
        if os.access(self._marker(name), os.F_OK):
            return replace(server, state="stopped", ending="was forgotten", is_forgotten=True)
        return server

    def remember(self, name: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._marker(name))

    def all(self) -> Iterable[Server]:
        files = glob.glob("wl-*.json", root_dir=self.path)
        return filter(None, (self.get(file.removesuffix(".json")) for file in files))

    def put(self, server: Server, *, exclusive: bool = False) -> None:
        content = orjson.dumps(server, option=orjson.OPT_UTC_Z)
        self._write(self._file(server.owner.server_name), content, exclusive=exclusive)

    def record(self, name: str) -> Record:
        with suppress(FileNotFoundError), open(self._file(name), "rb") as file:
            return dict(orjson.loads(file.read()))
        return {}

    def records(self, prefix: str) -> list[str]:
        return [x.removesuffix(".json") for x in glob.glob(f"{prefix}*.json", root_dir=self.path)]

    def set_record(self, name: str, record: Record) -> None:
        if record:
            self._write(self._file(name), orjson.dumps(record), exclusive=False)
        else:
            self.delete(name)

    def _write(self, file: str, content: bytes, *, exclusive: bool) -> None:
        draft = f"{self.path}/.{_random_name()}"
        try:
            descriptor = os.open(draft, _NEW_FILE, 0o666)
        except FileNotFoundError:
            self.path.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(draft, _NEW_FILE, 0o666)
        try:
            os.write(descriptor, content)
        finally:
            os.close(descriptor)
        if not exclusive:
            return os.replace(draft, file)
        try:
            return os.link(draft, file)
        finally:
            os.unlink(draft)

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._file(name))

    def _file(self, name: str) -> str:
        """As text: `pathlib` would take longer than the system calls."""
        return f"{self.path}/{name}.json"

    def _marker(self, name: str) -> str:
        return f"{self.path}/{name}.forgotten"

    def new_id(self, seed: str) -> str:
        return _random_name()

    def identity(self) -> str:
        return os.path.realpath(self.path)

    def now(self) -> datetime:
        return datetime.now(UTC)


@dataclass(frozen=True)
class Memory:
    """For a simulation: ids and times are the same in each run."""

    servers: dict[str, Server] = field(default_factory=dict)
    contents: dict[str, bytes] = field(default_factory=dict)

    def record(self, name: str) -> Record:
        return dict(orjson.loads(self.contents.get(name, b"{}")))

    def records(self, prefix: str) -> list[str]:
        return [each for each in self.contents if each.startswith(prefix)]

    def set_record(self, name: str, record: Record) -> None:
        self.contents.pop(name, None)
        if record:
            self.contents[name] = orjson.dumps(record)

    def get(self, name: str) -> Server | None:
        return self.servers.get(name)

    def all(self) -> Iterable[Server]:
        return list(self.servers.values())

    def remember(self, name: str) -> None:
        """It forgets nothing."""

    def put(self, server: Server, *, exclusive: bool = False) -> None:
        if exclusive and server.owner.server_name in self.servers:
            raise FileExistsError
        self.servers[server.owner.server_name] = server

    def delete(self, name: str) -> None:
        del self.servers[name]

    def new_id(self, seed: str) -> str:
        return hashlib.sha256(seed.encode()).hexdigest()[:16]

    def identity(self) -> str:
        return str(id(self.servers))

    def now(self) -> datetime:
        return datetime.fromtimestamp(asyncio.get_running_loop().time(), UTC)


def _random_name() -> str:
    return f"{_chance.getrandbits(64):016x}"
