"""Where one VM's server is, or is to be."""

from dataclasses import dataclass

from wakeline import Context
from wakeline.controllers.vm import plan
from wakeline.controllers.vm.host_choice import HostChoice, Request
from wakeline.controllers.vm.hosts import Hosts
from wakeline.controllers.vm.model import VirtualMachine
from wakeline.drivers.protocol import Blueprint, Owner, Server


@dataclass
class Placement:
    vm: VirtualMachine
    ctx: Context
    hosts: Hosts
    owner: Owner
    host: str = ""
    """Empty until it is placed."""
    server: Server | None = None

    @classmethod
    async def unknown(cls, vm: VirtualMachine, ctx: Context) -> "Placement":
        names, cluster = vm.metadata, await ctx.cluster_id()
        owner = Owner(ctx.installation, cluster, names.namespace, names.name, names.uid)
        return cls(vm, ctx, ctx.service(Hosts), owner)

    @classmethod
    async def survey(cls, vm: VirtualMachine, ctx: Context) -> "Placement":
        """The hosts are asked each time, never the store."""
        placement, known = await cls.unknown(vm, ctx), ctx.settings["hosts"]
        if vm.status.host in known or (vm.status.host is None and not ctx.settings["placing"]):
            placement.host = vm.status.host or known[0]
            placement.server = await placement.hosts.find(placement.host, placement.owner)
        elif vm.status.host or vm.status.server:  # From before the hosts had these names.
            for host in known:
                if server := await placement.hosts.find(host, placement.owner):
                    placement.host, placement.server = host, server
                    break
        return placement

    def needs(self, blueprint: Blueprint) -> list[str]:
        return plan.needs(self.vm.spec, blueprint, self.ctx.settings["catalogue"])

    async def reserve(self, blueprint: Blueprint) -> HostChoice:
        """Room for this size: on its own host, or if it has none, on any."""
        selector = self.vm.spec.host_selector or {}
        if not self.ctx.settings["placing"]:
            unmatched = selector and not self.server
            return (
                HostChoice(None, "spec.hostSelector needs --hosts")
                if unmatched
                else HostChoice(self.host)
            )
        needs = self.needs(blueprint)
        request = Request(self.owner.uid, blueprint.size, selector, needs, self.host or None)
        return await self.hosts.place(self.ctx.installation, request)


async def destroy(host: str, server: Server, ctx: Context) -> None:
    if server.state == "running":
        await ctx.service(Hosts).stop(host, server)
    await ctx.service(Hosts).remove(host, server)
    ctx.log(f"removed {server.id[:12]}")
