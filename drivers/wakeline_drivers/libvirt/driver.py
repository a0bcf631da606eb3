"""The driver's operations on a libvirt host."""

import asyncio
import time
import xml.etree.ElementTree as ET
from collections.abc import AsyncIterator, Callable
from typing import Self, TypeVar

import libvirt

from wakeline import ReconcileError
from wakeline.drivers.abilities import ImageSource, Outcome, Progress, Snapshot
from wakeline.drivers.protocol import Blueprint, Owner, Server, Size, Usage
from wakeline_drivers import probing
from wakeline_drivers.libvirt import (
    base_images,
    console,
    guest,
    migration,
    resizing,
    sizes,
    snapshots,
)
from wakeline_drivers.libvirt.connection import Connection, unless
from wakeline_drivers.libvirt.definitions import Machine
from wakeline_drivers.libvirt.fetching import Fetches
from wakeline_drivers.libvirt.host import Host
from wakeline_drivers.sampling import Sample, Samples

T = TypeVar("T")

_UID_LENGTH = 36


class LibvirtDriver:
    features = frozenset(
        {"disk", "cloudInit", "firmware", "maxResource", "readiness.agent", "readiness.port"}
    )

    def __init__(
        self,
        *,
        uri: str = "qemu:///system",
        pool: str = "default",
        network: str | None = "default",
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
        self._connection = Connection(uri)
        self._stop_grace = stop_grace
        self._machine = Machine(pool, network, kernel, initrd, cmdline)
        self._samples = Samples()
        self._fetches = Fetches(self._connection, pool)
        self._snapshots = snapshots.Snapshots(self._connection)
        route = migration.Route(
            migration_uri or uri,
            migration_address,
            migration_tls,
            migration_plain_text is True,
            migration_bandwidth,
        )
        self._end = migration.End(self._connection, self._machine, route)
        self._migrations = migration.Migrations(self._end)

    async def ping(self) -> None:
        await self._connection.call(lambda link: link.getLibVersion())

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

    async def probe(self, server: Server, port: int | None) -> bool:
        if port is None:
            return await self._on_host(lambda host: guest.agent_answers(host.require(server)))
        seen = await self._on_host(lambda host: guest.addresses_seen_by_host(host.require(server)))
        return await probing.takes_connections(seen, port)

    def logs(self, server: Server, *, follow: bool) -> AsyncIterator[bytes]:
        return console.logs(self._connection, self._machine, server, follow=follow)

    def attach(self, server: Server, typed: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        return console.attach(self._connection, self._machine, server, typed)

    async def set_max_size(self, server: Server, size: Size | None) -> Server:
        return await self._ours(lambda host: resizing.set_max_size(host, server, size))

    async def grow_disk(self, server: Server, disk: int, revision: str) -> Server:
        return await self._ours(lambda host: resizing.grow_disk(host, server, disk, revision))

    async def take_snapshot(self, server: Server, id: str) -> Snapshot:
        return await self._on_host(lambda host: self._snapshots.take(host, server, id))

    async def delete_snapshot(self, server: Server, id: str) -> None:
        await self._on_host(lambda host: self._snapshots.delete(host, server, id))

    async def restore(self, server: Server, id: str, token: str) -> Server:
        return await self._ours(lambda host: snapshots.restore(host, server, id, token))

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
