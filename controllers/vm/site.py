"""Where one VM's server is, or is to be."""

from dataclasses import dataclass

from wakeline import Context
from wakeline.controllers.vm.hosts import Hosts
from wakeline.controllers.vm.model import VirtualMachine
from wakeline.controllers.vm.placement import Placement, Request
from wakeline.drivers.protocol import Blueprint, Owner, Server


@dataclass
class Site:
    vm: VirtualMachine
    ctx: Context
    owner: Owner
    host: str = ""
    """Empty until it is placed."""
    server: Server | None = None

    @classmethod
    async def survey(cls, vm: VirtualMachine, ctx: Context) -> "Site":
        """The hosts are asked each time, never the store."""
        names, known = vm.metadata, ctx.settings["hosts"]
        cluster = await ctx.cluster_id()
        site = cls(
            vm, ctx, Owner(ctx.installation, cluster, names.namespace, names.name, names.uid)
        )
        if vm.status.host in known or (vm.status.host is None and not ctx.settings["placing"]):
            site.host = vm.status.host or known[0]
            site.server = await site.hosts.find(site.host, site.owner)
        elif vm.status.host or vm.status.server:  # From before the hosts had these names.
            for host in known:
                if server := await site.hosts.find(host, site.owner):
                    site.host, site.server = host, server
                    break
        return site

    @property
    def hosts(self) -> Hosts:
        return self.ctx.service(Hosts)

    async def reserve(self, blueprint: Blueprint) -> Placement:
        """Room for this size: on its own host, or if it has none, on any."""
        selector = self.vm.spec.host_selector or {}
        if not self.ctx.settings["placing"]:
            unmatched = selector and not self.server
            return (
                Placement(None, "spec.hostSelector needs --hosts")
                if unmatched
                else Placement(self.host)
            )
        request = Request(
            self.owner.uid, blueprint.size, selector, blueprint.needs, self.host or None
        )
        return await self.hosts.place(self.ctx.installation, request)


async def destroy(host: str, server: Server, ctx: Context) -> None:
    if server.state == "running":
        await ctx.service(Hosts).stop(host, server)
    await ctx.service(Hosts).remove(host, server)
    ctx.log(f"removed {server.id[:12]}")
