"""Finding the servers that no VM uses: orphans, and second copies.

The servers must have been listed before this lists the VMs, so that one which is made in between
cannot look like an orphan.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from wakeline import Metadata, is_paused
from wakeline.controllers.vm import copies, identity
from wakeline.controllers.vm.model import VirtualMachine
from wakeline.drivers.protocol import Owner, Server

Found = tuple[str, Server]
"""A server and its host."""


@dataclass(frozen=True)
class Unclaimed:
    host: str
    server: Server
    why: str
    has_namesake: bool
    """Whether a VM has the namespace and the name that it was made under."""
    is_given_up: bool = False
    """Its host was declared lost. That needs no second look, however many there are."""

    @property
    def name(self) -> str:
        return f"{self.host}/{self.server.id[:12]}"


@dataclass(frozen=True)
class Search:
    list_vms: Callable[[str], Awaitable[list[Metadata] | None]]
    """Of a namespace. `None` if they may not be seen."""
    get_vm: Callable[[Owner], Awaitable[VirtualMachine | None]]
    may_be_one_machine: Callable[[str, str], Awaitable[bool]]

    async def among(self, found: list[Found]) -> list[Unclaimed]:
        """By namespace, so that a worker needs no rights beyond those where it has servers."""
        by_namespace: dict[str, dict[Owner, list[Found]]] = {}
        for host, server in found:
            owners = by_namespace.setdefault(server.owner.namespace, {})
            owners.setdefault(server.owner, []).append((host, server))
        unclaimed: list[Unclaimed] = []
        for namespace, owners in by_namespace.items():
            if (vms := await self.list_vms(namespace)) is None:
                continue
            uids = {each.name: identity.first_uid(each) for each in vms}
            for owner, servers in owners.items():
                if owner.name not in uids:
                    unclaimed += (Unclaimed(*each, "its VM is gone", False) for each in servers)
                elif uids[owner.name] != owner.uid or len(servers) > 1:
                    unclaimed += await self._unused_by_their_vm(owner, servers)
        return unclaimed

    async def _unused_by_their_vm(self, owner: Owner, servers: list[Found]) -> list[Unclaimed]:
        vm = await self.get_vm(owner)
        if vm is None or is_paused(vm) or vm.status.give_back:
            return []
        if identity.owner(vm, owner.installation, owner.cluster) != owner:
            if vm.status.recovery and vm.status.recovery.uid == owner.uid:
                why = "its host was declared lost, and its VM was restored"
                return [Unclaimed(*each, why, True, is_given_up=True) for each in servers]
            why = "the VM of its name has another server"
            return [Unclaimed(*each, why, True) for each in servers]
        # A migration's two ends are its VM's own affair, until that has cleared up after it.
        if vm.status.migration or vm.status.leftovers_on:
            return []
        home = vm.status.host or ""
        own = dict(servers).get(home)
        if own is None or copies.best(dict(servers), home, ()) != home:
            return []  # The status is out of date, which the VM's next reconcile mends.
        return [
            Unclaimed(host, server, f"it is a second copy: its VM is on {home}", True)
            for host, server in servers
            if host != home and not await self._may_be_one((host, server), (home, own))
        ]

    async def _may_be_one(self, one: Found, other: Found) -> bool:
        """Two names for one host, or one pool on two hosts, must not cost a VM its server."""
        (host, server), (home, own) = one, other
        if server.id != own.id or bool(server.revision) != bool(own.revision) or server.has_moved:
            return False
        return bool(server.is_forgotten) or await self.may_be_one_machine(host, home)
