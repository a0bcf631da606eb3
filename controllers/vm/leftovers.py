"""Removing what a migration has left on the host where the guest is not."""

from wakeline import ApiError, ReconcileError, describe
from wakeline.controllers.vm.placement import Placement


async def remove(placement: Placement) -> None:
    """A host that is down must not hold up the VM, so this is tried until it works."""
    vm, ctx, left = placement.vm, placement.ctx, []
    for host in vm.status.leftovers_on or ():
        try:
            # An operator may have named it as the VM's own since.
            if host in ctx.settings["hosts"] and host not in (placement.host, vm.status.host):
                await _clear(placement, host)
        except ApiError:
            raise
        except ReconcileError as error:
            ctx.log(f"cannot yet remove what a migration has left on {host}: {describe(error)}")
            left.append(host)
    vm.status.leftovers_on = left or None


async def _clear(placement: Placement, host: str) -> None:
    """If the hosts lose each other at the last moment, libvirt may run the guest on both."""
    hosts, own = placement.hosts, placement.server
    other = await hosts.find(host, placement.owner)
    if other and own and other.state == own.state == "running":
        await hosts.stop(host, other)
        why = f"The guest also ran on {host}. That copy is stopped, and its disk is kept there"
        placement.ctx.event("SecondCopy", why, warning=True)
        placement.ctx.log(why)
    else:
        await hosts.discard(host, placement.owner)
