"""The calls of `Hosts` that need one of a driver's optional abilities."""

from collections.abc import Mapping

from wakeline import PermanentError, query
from wakeline.controllers.vm.host_client import HostClient
from wakeline.drivers.abilities import (
    Migrates,
    Outcome,
    Probes,
    Progress,
    ResizesLive,
    Snapshot,
    TakesSnapshots,
)
from wakeline.drivers.protocol import HostUnreachable, Owner, Server, Size


class GuestCalls:
    def __init__(self, clients: Mapping[str, HostClient]) -> None:
        self._clients = clients

    @query
    async def probe(self, host: str, server: Server, port: int | None) -> bool:
        client, need = self._clients[host], "readiness.port" if port else "readiness.agent"
        if need not in client.features:
            raise PermanentError(f"its host cannot do spec.{need}", reason="Unsupported")
        driver = client.able(Probes, "probe a server")
        return await client.ask(lambda _: driver.probe(server, port))

    async def set_max_size(self, host: str, server: Server, size: Size | None) -> Server:
        driver = self._clients[host].able(ResizesLive, "do spec.maxResource")
        return await driver.set_max_size(server, size)

    async def grow_disk(self, host: str, server: Server, disk: int, revision: str) -> Server:
        driver = self._clients[host].able(ResizesLive, "grow a disk")
        return await driver.grow_disk(server, disk, revision)

    async def take_snapshot(self, host: str, server: Server, id: str) -> Snapshot:
        return await self._snapshots(host).take_snapshot(server, id)

    async def delete_snapshot(self, host: str, server: Server, id: str) -> None:
        await self._snapshots(host).delete_snapshot(server, id)

    async def restore(self, host: str, server: Server, id: str, token: str) -> Server:
        return await self._snapshots(host).restore(server, id, token)

    async def prepare_migration(self, source: str, target: str, owner: Owner) -> Progress:
        return await self._migrates(source).prepare_migration(owner, self._migrates(target))

    async def migrate(self, source: str, target: str, owner: Owner) -> Progress:
        return await self._migrates(source).migrate(owner, self._even_if_down(target))

    async def cancel_migration(self, source: str, target: str, owner: Owner) -> Outcome | None:
        return await self._migrates(source).cancel_migration(owner, self._even_if_down(target))

    async def discard(self, host: str, owner: Owner) -> None:
        await self._migrates(host).discard(owner)

    def _snapshots(self, host: str) -> TakesSnapshots:
        return self._clients[host].able(TakesSnapshots, "take snapshots")

    def _migrates(self, host: str) -> Migrates:
        if problem := self._clients[host].problem:
            raise HostUnreachable(f"{host}: {problem}")  # There are two, so it says which.
        return self._clients[host].able(Migrates, "migrate")

    def _even_if_down(self, target: str) -> Migrates:
        """The source alone can often tell that the guest has stayed."""
        return self._clients[target].able(Migrates, "migrate", even_if_down=True)
