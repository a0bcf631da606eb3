"""The calls of `Hosts` that need one of a driver's optional abilities."""

from collections.abc import Mapping

from wakeline import PermanentError, query
from wakeline.controllers.vm.host_client import HostClient
from wakeline.drivers.abilities import (
    ChoosesNetwork,
    DiskOnHost,
    HasDataDisks,
    Migrates,
    Outcome,
    Probes,
    Progress,
    ResizesLive,
    Snapshot,
    TakesSnapshots,
)
from wakeline.drivers.protocol import DataDisk, HostUnreachable, Owner, Server, Size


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

    async def prepare_restore(self, host: str, server: Server, id: str, token: str) -> Progress:
        return await self._disks(host).prepare_restore(server, id, token)

    @query
    async def find_disk(self, host: str, id: str) -> DiskOnHost | None:
        if not self._clients[host].has(HasDataDisks):
            return None
        return await self._clients[host].ask(lambda _: self._disks(host).find_disk(id))

    async def set_disks(self, host: str, server: Server, disks: list[DataDisk]) -> Server:
        return await self._disks(host).set_disks(server, disks)

    async def remove_disk(self, host: str, id: str) -> None:
        await self._disks(host).remove_disk(id)

    @query
    async def check_network(self, host: str, network: str | None) -> None:
        if network and f"network: {network}" not in self._clients[host].features:
            why = (
                f"its host has no network {network}: choose among its `networks` in the hosts file"
            )
            raise PermanentError(why, reason="Unsupported")

    async def set_network(self, host: str, server: Server, network: str | None) -> Server:
        driver = self._clients[host].able(ChoosesNetwork, "do spec.network")
        return await driver.set_network(server, network)

    async def prepare_migration(self, source: str, target: str, owner: Owner) -> Progress:
        return await self._migrates(source).prepare_migration(owner, self._migrates(target))

    async def migrate(self, source: str, target: str, owner: Owner) -> Progress:
        return await self._migrates(source).migrate(owner, self._even_if_down(target))

    async def cancel_migration(self, source: str, target: str, owner: Owner) -> Outcome | None:
        return await self._migrates(source).cancel_migration(owner, self._even_if_down(target))

    async def discard(self, host: str, owner: Owner) -> None:
        await self._migrates(host).discard(owner)

    def _disks(self, host: str) -> HasDataDisks:
        return self._clients[host].able(HasDataDisks, "do spec.disks")

    def _snapshots(self, host: str) -> TakesSnapshots:
        return self._clients[host].able(TakesSnapshots, "take snapshots")

    def _migrates(self, host: str) -> Migrates:
        if problem := self._clients[host].problem:
            raise HostUnreachable(f"{host}: {problem}")  # There are two, so it says which.
        return self._clients[host].able(Migrates, "migrate")

    def _even_if_down(self, target: str) -> Migrates:
        """The source alone can often tell that the guest has stayed."""
        return self._clients[target].able(Migrates, "migrate", even_if_down=True)
