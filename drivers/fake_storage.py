"""Where the fake driver keeps its servers."""

import asyncio
import hashlib
import os
import secrets
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from io import FileIO
from pathlib import Path

from pydantic import TypeAdapter

from wakeline.drivers.protocol import Server

_SERVER = TypeAdapter(Server)


@dataclass(frozen=True)
class Folder:
    """A file for each server, so that workers can share them."""

    path: Path

    def get(self, name: str) -> Server | None:
        try:
            with FileIO(self._file(name)) as file:
                return _SERVER.validate_json(file.readall())
        except (FileNotFoundError, ValueError):
            return None

    def all(self) -> Iterable[Server]:
        return filter(None, (self.get(file.stem) for file in self.path.glob("wl-*.json")))

    def put(self, server: Server, *, exclusive: bool = False) -> None:
        draft = f"{self.path}/.{secrets.token_hex(8)}"
        try:
            file = FileIO(draft, "x")
        except FileNotFoundError:
            self.path.mkdir(parents=True, exist_ok=True)
            file = FileIO(draft, "x")
        with file:
            file.write(_SERVER.dump_json(server))
        if not exclusive:
            return os.replace(draft, self._file(server.owner.server_name))
        try:
            return os.link(draft, self._file(server.owner.server_name))
        finally:
            os.unlink(draft)

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._file(name))

    def _file(self, name: str) -> str:
        """As text: `pathlib` would take longer than the system calls."""
        return f"{self.path}/{name}.json"

    def new_id(self, seed: str) -> str:
        return secrets.token_hex(8)

    def now(self) -> datetime:
        return datetime.now(UTC)


@dataclass(frozen=True)
class Memory:
    """For a simulation: ids and times are the same in each run."""

    servers: dict[str, Server] = field(default_factory=dict)

    def get(self, name: str) -> Server | None:
        return self.servers.get(name)

    def all(self) -> Iterable[Server]:
        return list(self.servers.values())

    def put(self, server: Server, *, exclusive: bool = False) -> None:
        if exclusive and server.owner.server_name in self.servers:
            raise FileExistsError
        self.servers[server.owner.server_name] = server

    def delete(self, name: str) -> None:
        del self.servers[name]

    def new_id(self, seed: str) -> str:
        return hashlib.sha256(seed.encode()).hexdigest()[:16]

    def now(self) -> datetime:
        return datetime.fromtimestamp(asyncio.get_running_loop().time(), UTC)
