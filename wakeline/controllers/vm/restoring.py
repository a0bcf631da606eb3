"""Giving a server the disks of a backup. Its own stay untouched until those are all on its host."""

from wakeline import PermanentError, Poll, ReconcileError
from wakeline.controllers.vm import backing_up, disk_ids, power, requests, sizes, steps
from wakeline.controllers.vm.backups.descriptions import Address, Description
from wakeline.controllers.vm.placement import Placement
from wakeline.controllers.vm.request_models import VirtualMachineBackup, VirtualMachineRestore
from wakeline.drivers.abilities import ROOT, Progress
from wakeline.drivers.protocol import Server


async def restore(placement: Placement, request: VirtualMachineRestore) -> Poll | None:
    """It leaves the server stopped. The run policy starts it again."""
    ctx, server, name = placement.ctx, placement.server, request.spec.backup_name
    assert server is not None and name is not None
    done = (server.restored_by, *(server.restored_earlier_by or ()))
    token = next((each for each in done if each and is_for(request, each)), None)
    if token is None:
        placement.may_follow_run_policy = not server.is_blank
        backup = await find(placement, name)
        token = f"{request.metadata.uid} {backup.address.id}"
        await _require_the_same_disks(placement, backup)
        progress = await fetch(placement, token, backup, [each.name for each in backup.disks])
        if not progress.is_complete:
            doing = steps.doing("fetching and verifying the disks", progress)
            await requests.report(request, ctx, "Running", doing, progress)
            return steps.UNDER_WAY
        placement.may_follow_run_policy = False
        await requests.report(request, ctx, "Running", "stopping the VM")
        await power.stop_on_request(placement, f"it is restored from {name}")
    # Even if it is done: a worker may have died before it deleted the old disks.
    placement.server = await placement.hosts.use_received(placement.host, server, token)
    await requests.report(request, ctx, "Succeeded")
    ctx.event("Restored", f"Restored the disks from the backup {name}")
    return None


def is_for(request: VirtualMachineRestore, token: str) -> bool:
    return token.partition(" ")[0] == request.metadata.uid


async def find(placement: Placement, name: str) -> Description:
    """By its id, or by its object's name. Either way, it is of the VM's own namespace."""
    ctx, hosts, namespace = placement.ctx, placement.hosts, placement.vm.metadata.namespace
    if name.count("/") == 2:  # As `wakeline backups list` has it.
        home, _, name = name.partition("/")
        if home != namespace:
            why = f"a VM of the namespace {namespace} cannot restore a backup of {home}"
            raise PermanentError(why, reason="Forbidden")
    if (address := Address.of(namespace, name)) is None:
        asked = await ctx.get(VirtualMachineBackup, name, fresh=True)
        if asked is None:
            raise _no_backup(f"this namespace has no VirtualMachineBackup {name}")
        if asked.status.phase == "Failed":
            raise _no_backup(f"the backup {name} has failed: {asked.status.reason}")
        if asked.status.phase != "Succeeded":
            raise ReconcileError(f"the backup {name} is not complete yet", reason="NoBackup")
        address = backing_up.address_of(asked)
    if (found := await hosts.backup(address)) is None:
        raise _no_backup(f"the store has no backup {address.id} in the namespace {namespace}")
    if found.damage or found.description is None:
        why = f"the backup {address.id} is damaged: {found.damage}"
        raise PermanentError(why, reason="BackupDamaged")
    cluster = await ctx.cluster_id()
    # A namespace of the same name may be somebody else's there.
    if found.description.cluster != cluster and not await hosts.may_restore(address, cluster):
        raise PermanentError(
            f"the backup {address.id} was made in another cluster: an operator must first run "
            f"`wakeline backups allow {namespace}/{address.vm}`",
            reason="Forbidden",
        )
    return found.description


async def fetch(
    placement: Placement, token: str, backup: Description, chosen: list[str]
) -> Progress:
    server = placement.server
    assert server is not None
    await _require_room(placement, server, backup)
    try:
        return await placement.hosts.fetch_backup(placement.host, server, token, backup, chosen)
    except PermanentError as error:
        if error.reason == "BackupDamaged" and backup.vm == placement.vm.metadata.name:
            await backing_up.take_stock(placement)
        raise


async def _require_room(placement: Placement, server: Server, backup: Description) -> None:
    room = {ROOT: server.disk or 0} | {each.name: each.size for each in server.data_disks or ()}
    for disk in backup.disks:
        if disk.name not in room:
            raise PermanentError(
                f"the backup has a disk {disk.name}: create a VirtualMachineDisk of "
                f"{sizes.spelled(disk.size)}, and attach it under that name in spec.disks",
                reason="NoDisk",
            )
        if disk.size >= room[disk.name] + sizes.ROUNDED_UP_TO:
            name = (await disk_ids.attached(placement)).get(disk.name)
            what = f"the size of the VirtualMachineDisk {name}" if name else "spec.disk"
            why = f"the backup's disk is larger: set {what} to at least {sizes.spelled(disk.size)}"
            raise PermanentError(why, reason="Invalid")


async def _require_the_same_disks(placement: Placement, backup: Description) -> None:
    """Whoever rolls a VM back does not mean to overwrite a disk that it did not have then."""
    if backup.vm != placement.vm.metadata.name:
        return
    now = await disk_ids.attached(placement)
    for disk in backup.disks:
        if disk.disk_name and (other := now.get(disk.name, disk.disk_name)) != disk.disk_name:
            raise PermanentError(
                f"its disk {disk.name} was {disk.disk_name} then, and {other or 'another'} would "
                "be overwritten: attach the former and restart, or restore the backup as a new VM",
                reason="NoDisk",
            )


def _no_backup(why: str) -> PermanentError:
    return PermanentError(why, reason="NoBackup")
