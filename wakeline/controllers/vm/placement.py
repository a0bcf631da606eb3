"""Where one VM's server is, or is to be."""

from collections.abc import Collection
from dataclasses import dataclass, field

from wakeline import ApiError, Context, ReconcileError, describe
from wakeline.controllers.vm import copies, identity, plan
from wakeline.controllers.vm.host_choice import HostChoice, Request
from wakeline.controllers.vm.hosts import Hosts
from wakeline.controllers.vm.model import VirtualMachine
from wakeline.drivers.protocol import UNKNOWN, Blueprint, HostUnreachable, Owner, Server


@dataclass
class Placement:
    vm: VirtualMachine
    ctx: Context
    hosts: Hosts
    owner: Owner
    host: str = ""
    """Empty until it is placed."""
    server: Server | None = None
    unasked: dict[str, str] = field(default_factory=dict)
    """The other hosts that could not say whether they have its server, and why."""
    may_follow_run_policy: bool = False
    """Set by a request that is under way, if the server may be started and stopped meanwhile."""
    disks_from_a_backup: Collection[str] = ()
    """The names of those that a blank server is about to get. Only they may be made anew."""

    @classmethod
    async def unknown(cls, vm: VirtualMachine, ctx: Context) -> "Placement":
        owner = identity.owner(vm, ctx.installation, await ctx.cluster_id())
        return cls(vm, ctx, ctx.service(Hosts), owner)

    @classmethod
    async def survey(cls, vm: VirtualMachine, ctx: Context) -> "Placement":
        placement = await cls.unknown(vm, ctx)
        await placement.locate()
        return placement

    async def locate(self) -> None:
        """The hosts are asked each time. The status may be old, so it only says where to begin."""
        status, known = self.vm.status, self.ctx.settings["hosts"]
        self.host, self.server, self.unasked = "", None, {}
        if status.host in known or (status.host is None and not self.ctx.settings["placing"]):
            self.host = status.host or known[0]
            self.server = await self._find(self.host)
        if self.server and copies.holds_the_guest(self.server) and copies.is_live(self.server):
            return
        found = {self.host: self.server} if self.server else {}
        for host in (each for each in known if each != self.host):
            try:
                if server := await self._find(host):
                    found[host] = server
            except ApiError:
                raise
            except ReconcileError as error:
                self.unasked[host] = describe(error)
        if host := copies.best(found, self.host, status.leftovers_on or ()):
            self.host, self.server = host, found[host]

    @property
    def is_restored(self) -> bool:
        """Whether its server was made for an earlier object of its name."""
        return self.owner.uid != self.vm.metadata.uid

    @property
    def has_had_a_server(self) -> bool:
        return self.is_restored or self.vm.status.server is not None

    def require_every_answer(self) -> None:
        """Before anything is made or given up: a host that was not asked may have its server."""
        if copies.holds_the_guest(self.server):
            return
        if (home := self.vm.status.host) and home not in self.ctx.settings["hosts"]:
            raise HostUnreachable(f"its host {home} is not among the configured ones")
        if self.has_had_a_server and self.unasked:
            host, why = next(iter(self.unasked.items()))
            raise HostUnreachable(f"its server may be on {host}, which cannot be asked: {why}")

    async def stop(self) -> Server | None:
        """Returns the server as it then is."""
        assert self.server is not None
        await self.hosts.stop(self.host, self.server)
        self.server = await self.hosts.find(self.host, self.owner)
        if self.server and self.server.was_forced:
            why = "The server did not shut down when it was asked to, and was forced off"
            self.ctx.event("ForcedOff", why, warning=True)
        return self.server

    async def _find(self, host: str) -> Server | None:
        server = await self.hosts.find(host, self.owner)
        # Bare volumes have only a UID in their names, and the annotation could name anyone's.
        return None if server and server.revision == UNKNOWN and self.is_restored else server

    def needs(self, blueprint: Blueprint) -> list[str]:
        return plan.needs(self.vm.spec, blueprint, self.ctx.settings["catalogue"])

    async def reserve(self, blueprint: Blueprint, disk: int = 0) -> HostChoice:
        """Room for this size and so many more bytes of disks: on its own host, or else on any."""
        selector = self.vm.spec.host_selector or {}
        if not self.ctx.settings["placing"]:
            if selector and not self.server:
                return HostChoice(None, "spec.hostSelector needs --hosts")
            why = await self.hosts.lack_of_space(self.host, disk) if disk else None
            return HostChoice(None, f"{self.host} {why}") if why else HostChoice(self.host)
        needs, only = self.needs(blueprint), self.host or None
        request = Request(self.owner.uid, blueprint.size, selector, needs, only, disk or None)
        return await self.hosts.place(self.ctx.installation, request)


async def destroy(host: str, server: Server, ctx: Context) -> None:
    """With its disk and its snapshots. docs/explanation/vm-data.md lists who may ask for that."""
    if server.state == "running":
        await ctx.service(Hosts).stop(host, server)
    await ctx.service(Hosts).remove(host, server)
    ctx.log(f"removed {server.id[:12]}")
