"""The fake driver's disks. Each holds one line, which says who has first written to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from wakeline import PermanentError, ReconcileError
from wakeline.drivers.abilities import (
    COMPLETE,
    ROOT,
    Copy,
    DiskOnHost,
    DiskReader,
    DiskWriter,
    Progress,
    Space,
)
from wakeline.drivers.protocol import DataDisk, Server
from wakeline_drivers.fake.host import FakeHost
from wakeline_drivers.fake.storage import Folder, Memory

HALF_WAY = Progress(1, 2)

_DATA_DISK = "disk-"


@dataclass(frozen=True)
class FakeDisks(FakeHost):
    async def take_copy(self, server: Server, id: str) -> Copy:
        """It takes two calls, so that a fault can come in between."""
        with self._call("take_copy", server.owner.uid):
            found = self._require(server)
            if found.copied_for != id:
                taken = self.storage.now().isoformat()
                made = {"taken": taken, "sizes": _sizes(found), "lines": self._lines(found)}
                self.storage.set_record(_copy_of(found), made | {"id": id})
                self._write(replace(found, copied_for=id))
                return Copy(HALF_WAY)
            copy = self.storage.record(_copy_of(found))
            return Copy(COMPLETE, False, datetime.fromisoformat(copy["taken"]), copy["sizes"])

    async def open_copy(self, server: Server, id: str, disk: str) -> DiskReader:
        if (copy := self.storage.record(_copy_of(server))).get("id") != id:
            raise ReconcileError("its host no longer has the copy", reason="CopyFailed")
        return _Reader(copy["lines"][disk])

    async def drop_copy(self, server: Server) -> None:
        with self._call("drop_copy", server.owner.uid):
            if found := self._current(server):
                self._write(replace(found, copied_for=None))
                self.storage.set_record(_copy_of(found), {})

    async def receive(
        self, server: Server, token: str, disk: str, size: int, extents: list[int]
    ) -> DiskWriter:
        with self._call("receive", server.owner.uid):
            if (found := self._require(server)).receives_for != token:
                self.storage.set_record(_received_by(found), {})
                self._write(replace(found, receives_for=token))
            return _Writer(self.storage, _received_by(found), disk)

    async def use_received(self, server: Server, token: str) -> Server:
        with self._call("use_received", server.owner.uid):
            found = self._require(server)
            if token not in (found.restored_by, *(found.restored_earlier_by or ())):
                lines = self.storage.record(_received_by(found))
                if found.receives_for != token or ROOT not in lines:
                    why = "its host has not received all the disks"
                    raise PermanentError(why, reason="CopyFailed")
                found = self._restored(found, token, lines)
            self.storage.set_record(_received_by(found), {})
            return found

    async def drop_received(self, server: Server) -> None:
        with self._call("drop_received", server.owner.uid):
            if found := self._current(server):
                self.storage.set_record(_received_by(found), {})
                self._write(replace(found, receives_for=None))

    async def find_disk(self, id: str) -> DiskOnHost | None:
        with self._call("find_disk", "", effect=False):
            if not (disk := self.storage.record(_DATA_DISK + id)):
                return None
            user = self._user_of(id)
            return DiskOnHost(disk["size"], not disk.get("line"), user.owner if user else None)

    async def set_disks(self, server: Server, disks: list[DataDisk]) -> Server:
        with self._call("set_disks", server.owner.uid):
            found = self._require(server)
            for disk in disks:
                if (user := self._user_of(disk.id)) and user.owner != found.owner:
                    raise _in_use(user)
                before = self.storage.record(_DATA_DISK + disk.id)
                size = max(disk.size, before.get("size", 0))
                self.storage.set_record(_DATA_DISK + disk.id, before | {"size": size})
            return self._write(replace(found, data_disks=disks or None))

    async def remove_disk(self, id: str) -> None:
        with self._call("remove_disk", ""):
            if user := self._user_of(id):
                raise _in_use(user)
            self.storage.set_record(_DATA_DISK + id, {})

    async def prepare_restore(self, server: Server, id: str, token: str) -> Progress:
        return COMPLETE

    async def space(self) -> Space:
        with self._call("space", "", effect=False):
            data = (self.storage.record(each)["size"] for each in self.storage.records(_DATA_DISK))
            promised = sum(each.disk or 0 for each in self.storage.all()) + sum(data)
            return Space(promised, self.pool_size - promised)

    def _data_disks(self) -> list[str]:
        found = map(self.storage.record, self.storage.records(_DATA_DISK))
        return sorted(
            f"a data disk of {x['size']} bytes: {x.get('line') or 'empty'}" for x in found
        )

    def _restored_line(self, server: Server) -> str | None:
        return self.storage.record(_root_of(server)).get("line")

    def _lines(self, server: Server) -> dict[str, str]:
        data = server.data_disks or ()
        lines = {x.name: self.storage.record(_DATA_DISK + x.id).get("line", "") for x in data}
        return {ROOT: self._restored_line(server) or _first_line(server, ROOT)} | lines

    def _write_to_empty_disks(self, server: Server) -> None:
        for disk in server.data_disks or ():
            if not (before := self.storage.record(_DATA_DISK + disk.id)):
                raise ReconcileError(f"its disk {disk.name} is gone", reason="DiskLost")
            line = before.get("line") or _first_line(server, disk.name)
            self.storage.set_record(_DATA_DISK + disk.id, before | {"line": line})

    def _restored(self, server: Server, token: str, lines: dict[str, str]) -> Server:
        if server.state in ("running", "paused"):
            raise ReconcileError("the server is still running", reason="Busy")
        if ROOT in lines:
            self.storage.set_record(_root_of(server), {"line": lines[ROOT]})
        for disk in (each for each in server.data_disks or () if each.name in lines):
            record = {"size": disk.size, "line": lines[disk.name]}
            self.storage.set_record(_DATA_DISK + disk.id, record)
        earlier = list(filter(None, [*(server.restored_earlier_by or ()), server.restored_by]))
        restored = replace(server, restored_by=token, restored_earlier_by=earlier or None)
        return self._write(replace(restored, is_blank=None, receives_for=None))

    def _copy_disks(self, server: Server, target: Self) -> None:
        for name in (_root_of(server), *(_DATA_DISK + x.id for x in server.data_disks or ())):
            target.storage.set_record(name, self.storage.record(name))

    def _delete(self, server: Server, *, with_data_disks: bool) -> None:
        for disk in (server.data_disks or ()) if with_data_disks else ():
            self.storage.set_record(_DATA_DISK + disk.id, {})
        if server.restored_by or server.copied_for or server.receives_for:
            for name in (_root_of(server), _copy_of(server), _received_by(server)):
                self.storage.set_record(name, {})
        self.storage.delete(server.owner.server_name)

    def _user_of(self, id: str) -> Server | None:
        users = (x for x in self.storage.all() if any(d.id == id for d in x.data_disks or ()))
        return next(users, None)


@dataclass(frozen=True)
class _Reader:
    line: str

    async def extents(self) -> list[int]:
        return [0] if self.line else []

    async def read(self, extent: int) -> bytes:
        return self.line.encode("latin-1")


@dataclass
class _Writer:
    """It keeps the first extent alone."""

    storage: Folder | Memory
    record: str
    disk: str
    content: bytes = b""

    async def count(self) -> int:
        return 0

    async def write(self, position: int, contents: Sequence[bytes]) -> None:
        if position == 0:
            self.content = contents[0].rstrip(b"\0")

    async def read(self, position: int) -> bytes:
        return self.content

    async def finish(self) -> None:
        line = {self.disk: self.content.decode("latin-1")}
        self.storage.set_record(self.record, self.storage.record(self.record) | line)


def _first_line(server: Server, disk: str) -> str:
    return f"the {disk} disk of {server.owner.namespace}/{server.owner.name}"


def _sizes(server: Server) -> dict[str, int]:
    return {ROOT: server.disk or 0} | {each.name: each.size for each in server.data_disks or ()}


def _root_of(server: Server) -> str:
    return f"root-of-{server.owner.server_name}"


def _copy_of(server: Server) -> str:
    return f"copy-of-{server.owner.server_name}"


def _received_by(server: Server) -> str:
    return f"received-by-{server.owner.server_name}"


def _in_use(user: Server) -> ReconcileError:
    why = f"the disk is attached to a server of {user.owner.namespace}/{user.owner.name}"
    return ReconcileError(why, reason="DiskInUse")
