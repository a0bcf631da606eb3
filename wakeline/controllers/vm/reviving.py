"""A server that begins with a backup in place of an image.

That is a new VM's first one, or one that takes the place of a lost server. It is made blank, and
cannot start until it has been restored.
"""

from dataclasses import replace

from wakeline import PermanentError, Poll, ReconcileError
from wakeline.controllers.vm import copies, devices, making, recovery, report, restoring, steps
from wakeline.controllers.vm.backups.descriptions import Description
from wakeline.controllers.vm.model import Attachment, KeptServer
from wakeline.controllers.vm.placement import Placement, destroy
from wakeline.drivers.abilities import ROOT
from wakeline.drivers.protocol import Blueprint, Server


async def advance(placement: Placement, blueprint: Blueprint, asked: str | None) -> Poll | None:
    """`asked` is the backup of a VirtualMachineRestore that waits for a server to fill."""
    vm, ctx, server = placement.vm, placement.ctx, placement.server
    under_way = vm.status.recovery if recovery.is_under_way(vm) else None
    if server and server.revision and not server.is_blank:
        if under_way:
            under_way.step = "Restored"
        return None
    first = None if placement.has_had_a_server else vm.spec.from_backup
    own = under_way.backup if under_way else first
    if (name := asked or own) is None:
        if server and server.is_blank:
            await destroy(placement.host, server, ctx)
            placement.server = None
        return None
    try:
        return await _restore(placement, blueprint, name, is_asked=bool(asked))
    except PermanentError as error:  # Its cure is in the store or another object, so it is retried.
        raise ReconcileError(str(error), reason=error.reason) from None


async def _restore(
    placement: Placement, blueprint: Blueprint, name: str, *, is_asked: bool
) -> Poll | None:
    vm, ctx = placement.vm, placement.ctx
    if not recovery.is_under_way(vm):
        placement.require_every_answer()
    backup = await restoring.find(placement, name)
    if recovery.is_under_way(vm) and not is_asked:
        backup = _as_attached_now(backup, vm.spec.disks or [])
    placement.disks_from_a_backup = [each.name for each in backup.disks]
    blank, server = _blank(placement, blueprint, backup), placement.server
    made_as = server and (server.revision, server.disk, server.instance_id)
    if made_as != (blank.revision, blank.disk, blank.instance_id):
        if not recovery.is_under_way(vm):
            await recovery.drop_an_unproven_origin(placement)
            await _look_for_the_original(placement, backup)
        if isinstance(made := await making.make(placement, blank), Poll):
            return made
        placement.server = made
    await devices.follow(placement)
    doing = f"restoring the backup {backup.address.id}"
    if is_asked:
        report.phase(vm, ctx, "Creating", "Restoring", doing)
        return steps.UNDER_WAY
    assert placement.server is not None
    kept = [x.name for x in placement.server.data_disks or () if await _has_data(placement, x.id)]
    disks = [each.name for each in backup.disks if each.name not in kept]
    token = f"first {backup.address.id} {','.join(disks)}"
    progress = await restoring.fetch(placement, token, backup, disks)
    if not progress.is_complete:
        percent = 20 * progress.done // progress.total * 5 if progress.total else 0
        report.phase(vm, ctx, "Creating", "Restoring", f"{doing}: {percent}%")
        return steps.UNDER_WAY
    placement.server = await placement.hosts.use_received(placement.host, placement.server, token)
    ctx.event("Restored", f"Restored {', '.join(disks)} from the backup {backup.address.id}")
    for each in (each for each in backup.disks if each.name in kept):
        ctx.event("DiskKept", f"The disk {each.name} has data, and keeps it", warning=True)
    return Poll(after=0, pending=True)


async def _look_for_the_original(placement: Placement, backup: Description) -> None:
    """A guest can outlive its cluster. It then has newer data, and the same MAC address."""
    vm, ctx, running = placement.vm, placement.ctx, None
    if backup.vm != vm.metadata.name:
        return
    for host, servers in (await placement.hosts.namesakes(placement.owner)).items():
        for server in (each for each in servers if _is_the_original(each, backup)):
            made_for = server.owner
            cluster = None if made_for.cluster == await ctx.cluster_id() else made_for.cluster
            kept = KeptServer(host=host, id=server.id, uid=made_for.uid, cluster=cluster)
            if kept not in (known := vm.status.kept_servers or []):
                vm.status.kept_servers = [*known, kept]
                await ctx.save()  # `wakeline kept` goes by this, and an error would undo it.
            if copies.is_live(server):
                running = f"{host}/{server.id[:12]}"
    if running:
        raise ReconcileError(
            f"the backup's guest still runs as {running}, with newer data. To go on with that, run "
            f"`wakeline kept give-back {running}`. To restore the backup, shut it down",
            reason="StillRuns",
        )


def _is_the_original(server: Server, backup: Description) -> bool:
    has_its_mac = backup.mac is not None and server.mac == backup.mac
    return has_its_mac or server.owner.uid == backup.server_uid


def _as_attached_now(backup: Description, wanted: list[Attachment]) -> Description:
    """Each disk's data goes back to its own object, whichever name the VM has given that since."""
    names = {each.disk_name: each.name for each in wanted}
    root = [each for each in backup.disks if each.name == ROOT]
    data = [
        each.model_copy(update={"name": names[each.disk_name]})
        for each in backup.disks
        if each.disk_name in names
    ]
    return backup.model_copy(update={"disks": root + data})


def _blank(placement: Placement, blueprint: Blueprint, backup: Description) -> Blueprint:
    """Under its own name it is the same machine, and under another it is a clone."""
    size = next(each.size for each in backup.disks if each.name == ROOT)
    blank = replace(blueprint, image="", disk=blueprint.disk or size)
    if (blueprint.firmware == "uefi") != (backup.spec.get("firmware") == "uefi"):
        why = (
            f"the backup's guest boots by {backup.spec.get('firmware', 'bios')}: set spec.firmware"
        )
        raise PermanentError(why, reason="Invalid")
    if backup.vm != placement.vm.metadata.name:
        return blank
    return replace(blank, mac=blank.mac or backup.mac, instance_id=backup.instance_id)


async def _has_data(placement: Placement, id: str) -> bool:
    """Only a VirtualMachineRestore may overwrite that."""
    found = await placement.hosts.find_disk(placement.host, id)
    return bool(found and not found.is_empty)
