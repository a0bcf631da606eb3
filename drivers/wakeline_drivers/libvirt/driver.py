"""The driver's operations on a libvirt host."""

import asyncio
import time
import xml.etree.ElementTree as ET
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Self, TypeVar

import libvirt

from wakeline import ReconcileError, SetupError
from wakeline.drivers.abilities import (
    Copy,
    DiskOnHost,
    DiskReader,
    DiskWriter,
    ImageSource,
    Outcome,
    Progress,
    Snapshot,
    Space,
)
from wakeline.drivers.protocol import Blueprint, DataDisk, Owner, Server, Size, Usage
from wakeline_drivers import probing
from wakeline_drivers.libvirt import (
    base_images,
    console,
    data_disks,
    definitions,
    guest,
    migration,
    qcow2,
    receiving,
    resizing,
    sizes,
    snapshots,
    space,
    transfer,
    volumes,
)
from wakeline_drivers.libvirt.connection import Connection, unless
from wakeline_drivers.libvirt.copying import Copier
from wakeline_drivers.libvirt.definitions import Machine
from wakeline_drivers.libvirt.fetching import Fetches
from wakeline_drivers.libvirt.host import Host, configuration
from wakeline_drivers.sampling import Sample, Samples

T = TypeVar("T")

_UID_LENGTH = 36
_FEATURES = frozenset(
    {"disk", "disks", "cloudInit", "firmware", "maxResource", "readiness.agent", "readiness.port"}
)


class LibvirtDriver:
    def __init__(
        self,
        *,
        uri: str = "qemu:///system",
        pool: str = "default",
        network: str | None = "default",
        networks: Sequence[str] = (),
        stop_grace: float = 30,
        kernel: str | None = None,
        initrd: str | None = None,
        cmdline: str | None = None,
        migration_uri: str | None = None,
        migration_address: str | None = None,
        migration_tls: bool = False,
        migration_plain_text: bool = False,
        migration_bandwidth: int | None = None,
    ) -> None:
        if not isinstance(networks, list | tuple) or not all(isinstance(x, str) for x in networks):
            raise SetupError("the option networks takes a list of names, such as [lan, dmz]")
        offered = (*filter(None, [network]), *networks)
        self.features = _FEATURES | {f"network: {each}" for each in offered}
        self._connection = Connection(uri)
        self._pings = self._connection.single()
        self._stop_grace = stop_grace
        self._machine = Machine(pool, network, kernel, initrd, cmdline, offered)
        self._samples = Samples()
        self._fetches = Fetches(self._connection, pool)
        self._snapshots = Copier(self._connection, "snapshots")
        self._outgoing = Copier(self._connection, "outgoing")
        self._restores = snapshots.Restores(self._connection)
        route = migration.Route(
            migration_uri or uri,
            migration_address,
            migration_tls,
            migration_plain_text is True,
            migration_bandwidth,
        )
        self._end = migration.End(self._connection, self._machine, route)
        self._migrations = migration.Migrations(self._end, self._outgoing)

    async def ping(self) -> None:
        await self._pings.call(lambda link: link.getLibVersion())

    async def changes(self) -> AsyncIterator[str]:
        async for name in self._connection.stopped_domains():
            yield name[-_UID_LENGTH:]

    async def find(self, owner: Owner) -> Server | None:
        return await self._on_host(lambda host: host.find(owner))

    async def servers(self, installation: str, cluster: str | None) -> list[Server]:
        found = await self._on_host(lambda host: host.servers(installation))
        return [server for server in found if cluster in (None, server.owner.cluster)]

    async def usage(self, server: Server) -> Usage | None:
        def sample(host: Host) -> Sample:
            domain, now = host.domain(server), time.monotonic()
            memory = domain and unless(libvirt.VIR_ERR_OPERATION_INVALID, domain.memoryStats)
            if memory is None:
                return Sample(now, None, None)
            # Only a guest with the balloon driver says what it uses.
            free = memory.get("usable", memory.get("unused"))
            used = None if free is None else (memory["available"] - free) * 1024
            return Sample(now, domain.info()[4], used)

        size = server.running_size or server.size
        whole_cores = Size(sizes.cpus(size) * 1000, size.memory)
        return self._samples.usage(server.id, await self._on_host(sample), whole_cores)

    async def prepare(self, image: str) -> bool:
        await self._on_host(
            lambda host: base_images.find(host.pool, host.machine.pool, image, None)
        )
        return True

    async def check_disk(self, image: str, disk: int) -> None:
        await self._on_host(
            lambda host: base_images.find(host.pool, host.machine.pool, image, disk)
        )

    async def create(self, owner: Owner, blueprint: Blueprint) -> Server:
        return await self._ours(lambda host: host.create(owner, blueprint))

    async def start(self, server: Server) -> Server:
        return await self._ours(lambda host: host.start(server))

    async def resize(self, server: Server, size: Size) -> Server:
        return await self._ours(lambda host: resizing.resize(host, server, size))

    async def stop(self, server: Server) -> None:
        def press_the_button(host: Host) -> bool:
            """Each time, because a guest that is still booting does not hear it."""
            if running := bool((domain := host.domain(server)) and domain.isActive()):
                unless(libvirt.VIR_ERR_OPERATION_INVALID, domain.shutdown)
            return running

        deadline = time.monotonic() + self._stop_grace
        while await self._on_host(press_the_button) and time.monotonic() < deadline:
            await asyncio.sleep(0.5)
        await self._on_host(lambda host: host.force_off(server))

    async def remove(self, server: Server) -> None:
        await self._on_host(lambda host: host.remove(server))

    async def machine_id(self) -> str:
        capabilities = await self._connection.call(lambda link: link.getCapabilities())
        return ET.fromstring(capabilities).findtext("host/uuid", "")

    async def fetch(self, source: ImageSource) -> Progress:
        return await self._on_host(lambda host: self._fetches.advance(host.pool, source))

    async def unused_images(self, listed: list[str]) -> list[str]:
        return await self._on_host(lambda host: base_images.unused(host.pool, listed))

    async def remove_image(self, name: str) -> None:
        await self._on_host(lambda host: base_images.remove_unused(host.pool, name))

    async def probe(self, server: Server, port: int | None) -> bool:
        if port is None:
            return await self._on_host(lambda host: guest.agent_answers(host.require(server)))
        seen = await self._on_host(lambda host: guest.addresses_seen_by_host(host.require(server)))
        return await probing.takes_connections(seen, port)

    def logs(self, server: Server, *, follow: bool) -> AsyncIterator[bytes]:
        return console.logs(self._connection, self._machine, server, follow=follow)

    def attach(self, server: Server, typed: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        return console.attach(self._connection.single(), self._machine, server, typed)

    async def set_max_size(self, server: Server, size: Size | None) -> Server:
        return await self._ours(lambda host: resizing.set_max_size(host, server, size))

    async def grow_disk(self, server: Server, disk: int, revision: str) -> Server:
        return await self._ours(lambda host: resizing.grow_disk(host, server, disk, revision))

    async def take_snapshot(self, server: Server, id: str) -> Snapshot:
        copy = await self._on_host(lambda host: self._snapshots.take(host, server, id))
        return Snapshot(copy.progress, copy.frozen)

    async def delete_snapshot(self, server: Server, id: str) -> None:
        await self._on_host(lambda host: self._snapshots.delete(host, server, id))

    async def restore(self, server: Server, id: str, token: str) -> Server:
        return await self._ours(lambda host: snapshots.restore(host, server, id, token))

    async def prepare_restore(self, server: Server, id: str, token: str) -> Progress:
        return await self._on_host(lambda host: self._restores.prepare(host, server, id, token))

    async def take_copy(self, server: Server, id: str) -> Copy:
        return await self._on_host(lambda host: self._outgoing.take_only(host, server, id))

    async def open_copy(self, server: Server, id: str, disk: str) -> DiskReader:
        entries = await self._on_host(lambda host: self._outgoing.entries(host.require(server)))
        if (entry := entries.get(id, {})).get("state") != "complete":
            raise ReconcileError("its host no longer has the copy", reason="CopyFailed")
        return transfer.Reader(self._on_host, volumes.of_entry(entry)[disk])

    async def drop_copy(self, server: Server) -> None:
        def drop(host: Host) -> None:
            for id in self._outgoing.entries(domain) if (domain := host.domain(server)) else ():
                self._outgoing.delete(host, server, id)

        await self._on_host(drop)

    async def receive(
        self, server: Server, token: str, disk: str, size: int, extents: list[int]
    ) -> DiskWriter:
        place, layout = receiving.Place(server, token, disk), qcow2.Layout(size, extents)
        volume = await self._on_host(lambda host: receiving.file_for(host, place, layout.length))
        return transfer.Writer(self._on_host, place, volume, layout)

    async def use_received(self, server: Server, token: str) -> Server:
        return await self._ours(lambda host: receiving.restore(host, server, token))

    async def drop_received(self, server: Server) -> None:
        await self._on_host(lambda host: receiving.drop(host, server))

    async def find_disk(self, id: str) -> DiskOnHost | None:
        return await self._on_host(lambda host: data_disks.find(host, id))

    async def set_disks(self, server: Server, disks: list[DataDisk]) -> Server:
        return await self._ours(lambda host: data_disks.set_disks(host, server, disks))

    async def remove_disk(self, id: str) -> None:
        await self._on_host(lambda host: data_disks.remove(host, id))

    async def set_network(self, server: Server, network: str | None) -> Server:
        def connect(host: Host) -> Server | None:
            root = configuration(host.require(server))
            definitions.set_network(root, network or self._machine.network, server.mac)
            return host.describe(host.redefine(root, network=network))

        return await self._ours(connect)

    async def space(self) -> Space:
        return await self._on_host(lambda host: space.measure(host.pool))

    async def prepare_migration(self, owner: Owner, target: Self) -> Progress:
        return await self._migrations.prepare(owner, target._end)

    async def migrate(self, owner: Owner, target: Self) -> Progress:
        return await self._migrations.migrate(owner, target._end)

    async def cancel_migration(self, owner: Owner, target: Self) -> Outcome | None:
        return await self._migrations.cancel(owner, target._end)

    async def discard(self, owner: Owner) -> None:
        await self._on_host(lambda host: migration.discard(host, owner))

    async def _ours(self, work: Callable[[Host], Server | None]) -> Server:
        if (server := await self._on_host(work)) is None:
            message = "a domain that is not this VM's has its name: rename or remove that"
            raise ReconcileError(message, reason="NameTaken")
        return server

    async def _on_host(self, work: Callable[[Host], T]) -> T:
        return await self._connection.call(lambda link: work(Host(link, self._machine)))
