"""A driver that only pretends, for tests, benchmarks and machines without Docker."""

import asyncio
import json
import os
import random
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

from wakeline import ReconcileError
from wakeline.drivers.fake_storage import Folder, Memory
from wakeline.drivers.protocol import Blueprint, HostUnreachable, Owner, Server, Size, Usage


@dataclass(frozen=True)
class FakeDriver:
    """Its servers run nothing. An image tagged `:missing` is not found."""

    features: ClassVar = frozenset({"command", "env", "ports", "disk", "cloudInit"})

    storage: Folder | Memory
    delay: float = 0
    """Seconds that each creation takes."""
    failure_rate: float = 0
    """The share of effects that fail, half of them after doing their work."""
    record: Path | None = None
    """A file that gains a JSON line at the beginning and at the end of each call."""

    @classmethod
    def in_memory(cls) -> Self:
        return cls(Memory())

    @classmethod
    def in_folder(
        cls,
        *,
        folder: str | Path,
        delay: float = 0,
        failure_rate: float = 0,
        record: str | Path | None = None,
    ) -> Self:
        return cls(Folder(Path(folder)), delay, failure_rate, Path(record) if record else None)

    def inventory(self) -> list[str]:
        return [
            f"a {s.state} server of {s.owner.namespace}/{s.owner.name}, "
            f"with {s.size.millicores}m and {s.size.memory} bytes, of revision {s.revision}"
            for s in self.storage.all()
        ]

    async def ping(self) -> None:
        pass

    async def changes(self) -> AsyncIterator[str]:
        """None: nothing but a call stops a fake server."""
        yield await asyncio.Future[str]()

    async def find(self, owner: Owner) -> Server | None:
        with self._call("find", owner.uid, effect=False):
            return self._owned_by(owner)

    async def servers(self, installation: str, cluster: str | None) -> list[Server]:
        def read_all() -> list[Server]:
            ours = (each for each in self.storage.all() if each.owner.installation == installation)
            return [each for each in ours if cluster in (None, each.owner.cluster)]

        with self._call("servers", "", effect=False):
            return await asyncio.to_thread(read_all)

    async def usage(self, server: Server) -> Usage | None:
        return None

    async def prepare(self, image: str) -> bool:
        if image.endswith(":missing"):
            raise ReconcileError(f"cannot pull {image}: not found", reason="ImagePullFailed")
        return True

    async def check_disk(self, image: str, disk: int) -> None:
        pass

    async def create(self, owner: Owner, blueprint: Blueprint) -> Server:
        with self._call("create", owner.uid) as noted:
            if self.delay:
                await asyncio.sleep(self.delay)
            id = self.storage.new_id(owner.uid + blueprint.revision)
            made = Server(id, owner, "created", blueprint.size, blueprint.revision)
            with suppress(FileExistsError):
                self.storage.put(made, exclusive=True)
                noted["made"] = made.id
                return made
            if (server := self._owned_by(owner)) is None:
                raise ReconcileError(f"{owner.server_name} is someone else's", reason="NameTaken")
            return server

    async def start(self, server: Server) -> Server:
        with self._call("start", server.owner.uid):
            if (found := self._require(server)).state == "running":
                return found
            now = self.storage.now()
            return self._write(
                Server(found.id, found.owner, "running", found.size, found.revision, started=now)
            )

    async def resize(self, server: Server, size: Size) -> Server:
        with self._call("resize", server.owner.uid):
            return self._write(replace(self._require(server), size=size))

    async def stop(self, server: Server) -> None:
        with self._call("stop", server.owner.uid):
            if found := self._current(server):
                self._write(replace(found, state="stopped", ending="was stopped", ended_well=True))

    async def remove(self, server: Server) -> None:
        with self._call("remove", server.owner.uid) as noted:
            if self._current(server):
                self.storage.delete(server.owner.server_name)
                noted["removed"] = server.id

    def _call(self, name: str, uid: str, effect: bool = True) -> "_Call":
        luck = random.random() if effect and self.failure_rate else 1
        fails = luck < self.failure_rate
        return _Call(name, uid, self.record, fails, fails_early=luck < self.failure_rate / 2)

    def _owned_by(self, owner: Owner) -> Server | None:
        server = self.storage.get(owner.server_name)
        return server if server and server.owner == owner else None

    def _current(self, server: Server) -> Server | None:
        found = self._owned_by(server.owner)
        return found if found and found.id == server.id else None

    def _require(self, server: Server) -> Server:
        if (found := self._current(server)) is None:
            raise ReconcileError(f"the server {server.id} is gone", reason="ServerGone")
        return found

    def _write(self, server: Server) -> Server:
        self.storage.put(server)
        return server


class _Call:
    """Stands around a call, to record it and to make it fail."""

    def __init__(
        self, name: str, uid: str, record: Path | None, fails: bool, *, fails_early: bool
    ) -> None:
        self._noted = {"call": name, "uid": uid}
        self._record = record
        self._fails = fails
        self._fails_early = fails_early

    def __enter__(self) -> dict[str, str]:
        if self._record:
            self._note(self._record, "begin")
        if self._fails_early:
            self.__exit__(None, None, None)
        return self._noted

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._record:
            self._note(self._record, "end")
        if isinstance(error, OSError):
            raise _unreachable(error) from None
        if self._fails and error is None:
            raise _failure(self._noted["call"])

    def _note(self, record: Path, edge: str) -> None:
        line = json.dumps(self._noted | {"edge": edge, "time": time.time(), "pid": os.getpid()})
        try:
            with record.open("a") as file:
                file.write(line + "\n")
        except OSError as error:
            raise _unreachable(error) from None


def _unreachable(error: OSError) -> HostUnreachable:
    return HostUnreachable(f"cannot use {error.filename}: {error.strerror}")


def _failure(call: str) -> ReconcileError:
    return ReconcileError(f"{call} failed, as --fake-failure-rate asks", reason="FakeFailure")
