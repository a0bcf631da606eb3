"""Removing what a migration has left on the host where the guest is not."""

from wakeline import ApiError, ReconcileError, describe
from wakeline.controllers.vm import copies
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
    """The status only says where to look. The hosts themselves must show that nothing is lost."""
    hosts, own = placement.hosts, placement.server
    if (other := await hosts.find(host, placement.owner)) is None:
        return
    has_a_disk = own is not None and copies.holds_the_guest(own) and own.trouble != "NoDisk"
    never_ran_there = not other.revision and other.state in ("created", "paused")
    if never_ran_there or (other.has_moved and has_a_disk):
        await hosts.discard(host, placement.owner)
    elif own and other.state == own.state == "running":
        # If the hosts lose each other at the last moment, libvirt may run the guest on both.
        await hosts.stop(host, other)
        why = f"The guest also ran on {host}. That copy is stopped, and its disk is kept there"
        placement.ctx.event("SecondCopy", why, warning=True)
        placement.ctx.log(why)
