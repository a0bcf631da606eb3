"""The calls of `Hosts` that reach the store of backups. Its credentials stay in here."""

from collections.abc import Mapping
from datetime import datetime
from functools import partial

from wakeline import PermanentError, SetupError, query
from wakeline.controllers.vm.backups import buckets, fetching
from wakeline.controllers.vm.backups.archive import Archive
from wakeline.controllers.vm.backups.descriptions import Address, Description, Listed
from wakeline.controllers.vm.backups.sending import Sending
from wakeline.controllers.vm.backups.transfers import Meter, Transfers, on_a_thread
from wakeline.controllers.vm.guest_calls import GuestCalls
from wakeline.controllers.vm.host_client import HostClient
from wakeline.controllers.vm.hosts_file import StoreEntry
from wakeline.drivers.abilities import CopiesDisks, Copy, Progress
from wakeline.drivers.protocol import Server

NO_STORE = "the hosts file names no store for backups: give it `backups`"


def bucket_of(entry: StoreEntry | None) -> buckets.Bucket | None:
    if entry and entry.s3:
        try:
            from wakeline.controllers.vm.backups.s3 import S3
        except ImportError:
            raise SetupError("backups to S3 need Wakeline's [libvirt] extra") from None
        return S3(entry.s3)
    return buckets.Folder(entry.folder) if entry and entry.folder else None


class BackupCalls(GuestCalls):
    def __init__(self, clients: Mapping[str, HostClient], bucket: buckets.Bucket | None) -> None:
        super().__init__(clients)
        self._bucket = bucket
        self._transfers = Transfers()

    @query
    async def backups(self, namespace: str, vm: str) -> list[Listed]:
        """Oldest first."""
        return await on_a_thread(self._archive(namespace, vm).listed)

    @query
    async def backup(self, address: Address) -> Listed | None:
        return await on_a_thread(self._archive(*address[:2]).find, address.stamp)

    @query
    async def may_restore(self, address: Address, cluster: str) -> bool:
        """For a backup that another cluster has made."""
        return await on_a_thread(self._archive(*address[:2]).admits, cluster)

    async def take_copy(self, host: str, server: Server, id: str) -> Copy:
        return await self._copies(host).take_copy(server, id)

    async def drop_copy(self, host: str, server: Server) -> None:
        self._transfers.cancel(f"send {server.id}")
        await self._copies(host).drop_copy(server)

    async def send_backup(self, host: str, server: Server, draft: Description) -> Progress:
        """Once this is complete, the backup exists and has been verified."""
        archive = self._archive(draft.namespace, draft.vm)
        open_copy = partial(self._copies(host).open_copy, server, draft.address.id)
        sending = Sending(archive, draft, open_copy)
        key = f"send {server.id} {draft.stamp} {draft.taken}"
        return await self._transfers.advance(key, sending.run)

    async def clear_up_after(self, address: Address) -> None:
        """After a backup has ended, well or not."""
        await on_a_thread(self._archive(*address[:2]).clear_up, address.stamp)

    async def remove_backup(self, address: Address) -> None:
        await on_a_thread(self._archive(*address[:2]).remove, address.stamp)

    async def free_unused_pieces(self, namespace: str, vm: str, now: datetime) -> Progress:
        async def collect(meter: Meter) -> None:
            await on_a_thread(self._archive(namespace, vm).collect, now)

        key = f"collect {namespace}/{vm} "
        return await self._transfers.advance(key, collect, takes_a_turn=False)

    async def fetch_backup(
        self, host: str, server: Server, token: str, backup: Description, disks: list[str]
    ) -> Progress:
        """Once this is complete, the server has received these disks."""
        archive = self._archive(backup.namespace, backup.vm)
        receive = partial(self._copies(host).receive, server, token)
        work = partial(fetching.fetch, archive, backup, disks, receive)
        return await self._transfers.advance(f"fetch {server.id} {token} {disks}", work)

    async def use_received(self, host: str, server: Server, token: str) -> Server:
        return await self._copies(host).use_received(server, token)

    async def drop_received(self, host: str, server: Server) -> None:
        self._transfers.cancel(f"fetch {server.id}")
        await self._copies(host).drop_received(server)

    def _stored(self) -> list[str]:
        """What a store in memory has, for a simulation's report."""
        if not isinstance(self._bucket, buckets.Memory):
            return []
        found, with_backups = [], set[str]()
        for namespace, vm, part, *_, name in (each.split("/") for each in self._bucket.contents):
            if part == "backups" and name.endswith(".json"):
                found.append(f"a backup of {namespace}/{vm}")
                with_backups.add(f"{namespace}/{vm}")
        homes = {tuple(each.split("/")[:3]) for each in self._bucket.contents}
        for namespace, vm, part in homes:
            if part == "work" or (part == "pieces" and f"{namespace}/{vm}" not in with_backups):
                found.append(f"the {part} of an unfinished backup of {namespace}/{vm}")
        return sorted(found)

    def _copies(self, host: str) -> CopiesDisks:
        return self._clients[host].able(CopiesDisks, "back a server up")

    def _archive(self, namespace: str, vm: str) -> Archive:
        if self._bucket is None:
            raise PermanentError(NO_STORE, reason="NoStore")
        return Archive(self._bucket, namespace, vm)
