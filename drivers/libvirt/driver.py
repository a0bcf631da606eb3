"""The driver's operations on a libvirt host."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from typing import TypeVar

import libvirt

from wakeline import ReconcileError
from wakeline.drivers.libvirt.connection import Connection, unless
from wakeline.drivers.libvirt.documents import Machine
from wakeline.drivers.libvirt.host import Host
from wakeline.drivers.protocol import Blueprint, Owner, Server, Size, Usage
from wakeline.drivers.sampling import Sample, Samples

T = TypeVar("T")

_UID_LENGTH = 36


class LibvirtDriver:
    features = frozenset({"disk", "cloudInit"})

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
    ) -> None:
        self._connection, self._stop_grace = Connection(uri), stop_grace
        self._machine = Machine(pool, network, kernel, initrd, cmdline)
        self._samples = Samples()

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
        whole_cores = Size(math.ceil(size.millicores / 1000) * 1000, size.memory)
        return self._samples.usage(server.id, await self._on_host(sample), whole_cores)

    async def prepare(self, image: str) -> bool:
        await self._on_host(lambda host: host.base_image(image, None))
        return True

    async def check_disk(self, image: str, disk: int) -> None:
        await self._on_host(lambda host: host.base_image(image, disk))

    async def create(self, owner: Owner, blueprint: Blueprint) -> Server:
        return await self._ours(lambda host: host.create(owner, blueprint))

    async def start(self, server: Server) -> Server:
        return await self._ours(lambda host: host.start(server))

    async def resize(self, server: Server, size: Size) -> Server:
        return await self._ours(lambda host: host.resize(server, size))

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

    async def _ours(self, work: Callable[[Host], Server | None]) -> Server:
        if (server := await self._on_host(work)) is None:
            message = "a domain that is not this VM's has its name: rename or remove that"
            raise ReconcileError(message, reason="NameTaken")
        return server

    async def _on_host(self, work: Callable[[Host], T]) -> T:
        return await self._connection.call(lambda link: work(Host(link, self._machine)))
