"""A VM and its server, after one has lost the other. Nothing here removes anything."""

import uuid
from contextlib import suppress
from dataclasses import replace

from wakeline import ApiError, Context, Poll, ReconcileError
from wakeline.controllers.vm import consent, copies, disks, identity, power, report
from wakeline.controllers.vm.making import ROOM_POLL
from wakeline.controllers.vm.model import KeptServer, Origin, VirtualMachine
from wakeline.controllers.vm.placement import Placement
from wakeline.drivers.protocol import Blueprint, HostUnreachable, Owner, Server

_LOOK_AGAIN_AFTER = 20
"""A disk that is gone may only be on a file system that is not mounted yet."""
_KEPT = "ServerKept"
_RECREATED = "ServerRecreated"


async def give_back(vm: VirtualMachine, ctx: Context) -> None:
    """Switch to the kept server that the status names. The one in use is then kept in its turn."""
    if (wanted := vm.status.give_back) is None or vm.status.migration:
        return
    current = await Placement.unknown(vm, ctx)
    if await _find_kept(current, wanted) is None:
        ctx.event("NotGivenBack", f"{_name(wanted)} is no longer there", warning=True)
    else:
        owner = await _owner_of(current, wanted)
        with suppress(HostUnreachable):  # Its loss may be the reason. The sweep stops it later.
            await current.locate()
            is_another = (current.host, current.owner) != (wanted.host, owner)
            if is_another and current.server and copies.is_live(current.server):
                await current.stop()
        _set_origin(vm, Origin(uid=wanted.uid, cluster=wanted.cluster))
        vm.status.host, vm.status.server = wanted.host, None
        vm.status.leftovers_on = vm.status.recovery = None
        ctx.state.clear()
        report.ask_for_a_start(ctx)
        ctx.event("GivenBack", f"Switched to the kept server {_name(wanted)}")
    vm.status.give_back = None
    await ctx.save()


async def leave_the_lost_host(vm: VirtualMachine, ctx: Context) -> None:
    """Its next server gets another identity. So the old one is kept if its host comes back."""
    if (asked := vm.status.recovery) is None or asked.step:
        return
    current = await Placement.unknown(vm, ctx)
    there = None
    if asked.host in ctx.settings["hosts"]:
        with suppress(HostUnreachable):
            there = await current.hosts.find(asked.host, replace(current.owner, uid=asked.uid))
    is_there = there and copies.holds_the_guest(there) and there.trouble != "NoDisk"
    if is_there or vm.status.host != asked.host or vm.status.migration:
        ctx.event("NotRestored", f"Its server is not lost with {asked.host}", warning=True)
        vm.status.recovery = None
    else:
        await disks.forget_host(vm, ctx, asked.host)
        uid = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{asked.uid} {asked.backup}"))
        _set_origin(vm, Origin(uid=uid, cluster=vm.status.origin and vm.status.origin.cluster))
        vm.status.host = vm.status.server = vm.status.leftovers_on = None
        asked.step = "Restoring"
        ctx.event("HostLost", f"{asked.host} was declared lost", warning=True)
    await ctx.save()


def is_under_way(vm: VirtualMachine) -> bool:
    return vm.status.recovery is not None and vm.status.recovery.step == "Restoring"


async def drop_an_unproven_origin(placement: Placement) -> None:
    """No server is made under a UID that only an annotation vouches for."""
    vm, ctx = placement.vm, placement.ctx
    if placement.is_restored and not placement.server:
        _set_origin(vm, None)
        vm.status.server = None
        await ctx.save()
        placement.owner = identity.owner(vm, ctx.installation, await ctx.cluster_id())


async def define_again(placement: Placement, blueprint: Blueprint) -> None:
    placement.server = await placement.hosts.create(placement.host, placement.owner, blueprint)
    why = "Its host had forgotten the server, which is now defined again on its disk"
    placement.ctx.event("DefinedAgain", why, warning=True)
    placement.ctx.log(f"defined {placement.server.id[:12]} again, on its disk")


async def take_up(placement: Placement, server: Server, blueprint: Blueprint) -> Poll | None:
    """For a server that was there already, and that the status does not show."""
    vm, ctx = placement.vm, placement.ctx
    if placement.is_restored:
        _set_origin(vm, vm.status.origin or Origin(uid=placement.owner.uid))
        await placement.hosts.alias(placement.owner.uid, vm.metadata.uid)
    is_elsewhere = vm.status.host not in (None, placement.host)
    if vm.status.server and not is_elsewhere:
        return None
    if server.state == "stopped":  # While it was kept, its room may have gone to others.
        if why := (await placement.reserve(blueprint)).why_not:
            report.phase(vm, ctx, "Creating", "Unschedulable", f"its server cannot start: {why}")
            return Poll(after=ROOM_POLL, pending=True)
        if placement.is_restored and not vm.status.server:
            report.ask_for_a_start(ctx)  # The sweep has stopped it, as an orphan.
    if is_elsewhere or (placement.is_restored and not server.restored_by):
        ctx.event("ServerFound", f"Found its server {server.id[:12]} on {placement.host}")
    return None


def is_lost(placement: Placement) -> bool:
    server = placement.server
    if server and server.revision:
        return server.trouble == "NoDisk" and server.state == "stopped"
    return placement.has_had_a_server


async def wait_unless_replaceable(placement: Placement) -> Poll | None:
    """For a VM whose server is lost. `None` means that it gets a new one."""
    vm, ctx, shown = placement.vm, placement.ctx, placement.vm.status.server
    if shown and shown.id and vm.status.host is None:
        why = "controller101 made its server: run `wakeline adopt`"
        raise ReconcileError(why, reason="NotAdopted")
    if not consent.is_given(placement) and (obstacle := await _obstacle(placement)):
        if shown:
            shown.state, shown.usage, shown.addresses = "gone", None, None
        if report.ready_reason(vm) != report.LOST:
            ctx.event(report.LOST, obstacle, warning=True)
        if report.ready_reason(vm) == report.BY_REQUEST:
            report.ask_for_a_start(ctx)
        report.phase(vm, ctx, "Failed", report.LOST, obstacle)
        await consent.settle(placement)
        return Poll(after=_LOOK_AGAIN_AFTER, pending=True)
    if not consent.is_given(placement):
        why = "its server was removed from its host, so this is a new one, without its files"
        report.caveat(vm, ctx, _RECREATED, why)
    await drop_an_unproven_origin(placement)
    return None


async def report_the_past(placement: Placement) -> None:
    """The sweep adds to `status.keptServers`, and this drops those that are no longer kept."""
    vm, ctx, still_kept = placement.vm, placement.ctx, []
    for each in vm.status.kept_servers or ():
        if (each.host, await _owner_of(placement, each)) == (placement.host, placement.owner):
            continue
        try:
            if await _find_kept(placement, each):
                still_kept.append(each)
        except ApiError:
            raise
        except ReconcileError:
            still_kept.append(each)
    vm.status.kept_servers = still_kept or None
    why = (
        f"it does not use {', '.join(map(_name, still_kept))}, which was made under its name "
        "and may have its data: see `wakeline kept --help`"
    )
    report.caveat(vm, ctx, _KEPT, why if still_kept else None)
    recreated = next((each for each in vm.status.conditions if each.type == _RECREATED), None)
    if recreated and recreated.observed_generation != vm.metadata.generation:
        report.caveat(vm, ctx, _RECREATED, None)


async def _obstacle(placement: Placement) -> str | None:
    """A container that is removed comes back by its run policy. A disk does not."""
    vm, hosts = placement.vm, placement.hosts
    if placement.is_restored and (host := await hosts.host_with_any_of(placement.owner)):
        return (
            f"its server is on {host}, and was made for another cluster. If that cluster is gone "
            "for good, run `wakeline kept give-back`"
        )
    if await hosts.keep_disks([placement.host] if placement.host else None):
        remedy = f"For a new, empty one, {consent.how_to_give(placement)}"
        if backup := vm.status.backups and vm.status.backups.last_good:
            remedy = f"Restore its backup {backup}, with a VirtualMachineRestore. {remedy}"
        return f"its disk is on no host. {remedy}"
    if vm.spec.run_policy == "Once" and not power.is_asked_to_start(vm):
        return "the server is gone, and it runs once only"
    return None


def _set_origin(vm: VirtualMachine, origin: Origin | None) -> None:
    names = vm.metadata
    names.annotations[identity.ANNOTATION] = identity.mark(names, (origin or names).uid)
    vm.status.origin = None if origin == Origin(uid=names.uid) else origin


async def _find_kept(placement: Placement, kept: KeptServer) -> Server | None:
    if kept.host not in placement.ctx.settings["hosts"]:
        return None
    server = await placement.hosts.find(kept.host, await _owner_of(placement, kept))
    return server if server and server.id == kept.id else None


async def _owner_of(placement: Placement, kept: KeptServer) -> Owner:
    cluster = kept.cluster or await placement.ctx.cluster_id()
    return replace(placement.owner, uid=kept.uid, cluster=cluster)


def _name(kept: KeptServer) -> str:
    return f"{kept.host}/{kept.id[:12]}"
