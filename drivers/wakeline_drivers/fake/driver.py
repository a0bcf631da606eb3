"""A driver that only pretends, for tests, benchmarks and machines without Docker."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from wakeline import PermanentError, ReconcileError
from wakeline.drivers.abilities import COMPLETE, ImageSource, Outcome, Progress, Snapshot
from wakeline.drivers.protocol import Blueprint, Owner, Server, Size, Usage
from wakeline_drivers.fake.disks import HALF_WAY, FakeDisks
from wakeline_drivers.fake.storage import Folder, Memory

_IMAGE_BYTES = 2**20


@dataclass(frozen=True)
class FakeDriver(FakeDisks):
    """Its servers run nothing. An image tagged `:missing` is not found, nor is such a URL."""

    features = frozenset(
        {"command", "env", "ports", "disk", "disks", "cloudInit", "firmware", "maxResource"}
        | {"readiness.agent", "readiness.port", "network: default", "network: other"}
    )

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
        pool_size: int = FakeDisks.pool_size,
    ) -> Self:
        file = Path(record) if record else None
        return cls(Folder(Path(folder)), delay, failure_rate, file, pool_size)

    def inventory(self) -> list[str]:
        servers = [_summary(each, self._restored_line(each)) for each in self.storage.all()]
        return servers + self._data_disks()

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
            made = Server(
                id,
                owner,
                "created",
                blueprint.size,
                blueprint.revision,
                disk=blueprint.disk or _IMAGE_BYTES,
                max_size=blueprint.max_size,
                mac=blueprint.mac,
                network=blueprint.network,
                instance_id=blueprint.instance_id,
                is_blank=not blueprint.image or None,
            )
            with suppress(FileExistsError):
                self.storage.put(made, exclusive=True)
                noted["made"] = made.id
                return made
            if (server := self._owned_by(owner)) is None:
                raise ReconcileError(f"{owner.server_name} is someone else's", reason="NameTaken")
            if server.is_forgotten:
                server = self._write(replace(server, is_forgotten=None))
                self.storage.remember(owner.server_name)
            return server

    async def start(self, server: Server) -> Server:
        with self._call("start", server.owner.uid):
            if (found := self._require(server)).state == "running":
                return found
            if found.has_moved:
                raise ReconcileError("its guest has moved to another host", reason="Moved")
            if found.is_blank:
                raise ReconcileError("its disk has not been restored yet", reason="Blank")
            self._write_to_empty_disks(found)
            now = self.storage.now()
            return self._write(
                replace(found, state="running", started=now, ending="", ended_well=False)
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
            if found := self._current(server):
                self._delete(found, with_data_disks=not found.revision)
                noted |= {"removed": server.id, "was": found.state}

    async def machine_id(self) -> str:
        return self.storage.identity()

    async def fetch(self, source: ImageSource) -> Progress:
        if source.url.endswith("missing"):
            raise ReconcileError(f"cannot pull {source.name}: not found", reason="ImagePullFailed")
        return COMPLETE

    async def probe(self, server: Server, port: int | None) -> bool:
        return self._require(server).state == "running"

    async def logs(self, server: Server, *, follow: bool) -> AsyncIterator[bytes]:
        if self._require(server).started:
            yield f"the fake server of {server.owner.name} has started\n".encode()
        while follow and (found := self._current(server)) and found.state == "running":
            await asyncio.sleep(0.2)

    async def attach(self, server: Server, typed: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """It echoes what is typed."""
        self._require(server)
        yield b""
        async for keys in typed:
            yield keys

    async def set_max_size(self, server: Server, size: Size | None) -> Server:
        with self._call("set_max_size", server.owner.uid):
            return self._write(replace(self._require(server), max_size=size))

    async def grow_disk(self, server: Server, disk: int, revision: str) -> Server:
        with self._call("grow_disk", server.owner.uid):
            return self._write(replace(self._require(server), disk=disk, revision=revision))

    async def take_snapshot(self, server: Server, id: str) -> Snapshot:
        """It takes two calls, so that a fault can come in between."""
        with self._call("take_snapshot", server.owner.uid):
            found = self._require(server)
            if id in (found.snapshots or ()):
                return Snapshot(COMPLETE)
            self._write(replace(found, snapshots=[*(found.snapshots or ()), id]))
            return Snapshot(HALF_WAY)

    async def delete_snapshot(self, server: Server, id: str) -> None:
        with self._call("delete_snapshot", server.owner.uid):
            if found := self._current(server):
                others = [each for each in found.snapshots or () if each != id]
                self._write(replace(found, snapshots=others or None))

    async def restore(self, server: Server, id: str, token: str) -> Server:
        with self._call("restore", server.owner.uid):
            found = self._require(server)
            if token in (found.restored_by, *(found.restored_earlier_by or ())):
                return found
            if id not in (found.snapshots or ()):
                raise PermanentError("its host does not have that snapshot", reason="NoSnapshot")
            return self._restored(found, token, {})

    async def set_network(self, server: Server, network: str | None) -> Server:
        with self._call("set_network", server.owner.uid):
            return self._write(replace(self._require(server), network=network))

    async def prepare_migration(self, owner: Owner, target: Self) -> Progress:
        with self._call("prepare_migration", owner.uid):
            if (here := self._owned_by(owner)) is None or here.state == "paused":
                raise _cannot_move("its server is paused, or gone")
            if (there := target._owned_by(owner)) is None:
                for disk in here.data_disks or ():
                    if await target.find_disk(disk.id):
                        raise _cannot_move(f"the target already has a copy of its disk {disk.name}")
                target._write(replace(here, state="created", revision="", started=None))
            elif there.revision:
                raise PermanentError(
                    "the target already has a server of this VM", reason="NameTaken"
                )
            self._copy_disks(here, target)
            return COMPLETE

    async def migrate(self, owner: Owner, target: Self) -> Progress:
        """It takes two calls. As a real one, it pauses the guest before that runs on the target."""
        with self._call("migrate", owner.uid):
            here, there = self._owned_by(owner), target._owned_by(owner)
            if there is None:
                raise PermanentError("the target is not prepared", reason="MigrationFailed")
            if not there.revision:
                if here is None:
                    raise _cannot_move("its server is gone")
                if there.state == "created":
                    target._write(replace(there, state="paused"))
                    return HALF_WAY
                if here.state in ("running", "paused"):
                    self._write(replace(here, state="paused"))
                    here = replace(here, state="running")
                target._write(here)
            self._note_the_move(here)
            return COMPLETE

    def _note_the_move(self, here: Server | None) -> None:
        if here:
            ending = "has moved to another host"
            self._write(replace(here, state="stopped", ending=ending, has_moved=True))

    async def cancel_migration(self, owner: Owner, target: Self) -> Outcome | None:
        with self._call("cancel_migration", owner.uid):
            here = self._owned_by(owner)
            if here and here.state == "running":
                return "stayed"
            if (there := target._owned_by(owner)) and there.revision:
                self._note_the_move(here)
                return "moved"
            if here and here.state == "paused":
                self._write(replace(here, state="running"))
            return "stayed"

    async def discard(self, owner: Owner) -> None:
        with self._call("discard", owner.uid) as noted:
            if found := self._owned_by(owner):
                if found.state == "running":
                    raise ReconcileError("the server runs on this host", reason="Busy")
                self._delete(found, with_data_disks=True)
                noted["discarded"] = found.id


def _summary(server: Server, restored_line: str | None) -> str:
    owner, size, snapshots = server.owner, server.size, len(server.snapshots or ())
    parts = [
        f"a {server.state} server of {owner.namespace}/{owner.name}",
        f"with {size.millicores}m and {size.memory} bytes",
        f"of revision {server.revision}",
    ]
    if most := server.max_size:
        parts.append(f"up to {most.millicores}m and {most.memory} bytes")
    if snapshots:
        parts.append(f"with {snapshots} snapshot{'s' * (snapshots > 1)}")
    if server.restored_by:
        parts.append(f"restored from {restored_line}" if restored_line else "restored")
    if server.data_disks:
        parts.append(f"with the disks {', '.join(each.name for each in server.data_disks)}")
    if server.network:
        parts.append(f"in the network {server.network}")
    if server.copied_for or server.receives_for:
        parts.append("with an unfinished copy")
    return ", ".join(parts)


def _cannot_move(why: str) -> PermanentError:
    return PermanentError(why, reason="MigrationFailed")
