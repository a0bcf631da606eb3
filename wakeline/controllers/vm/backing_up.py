"""Making a backup, and pruning the older ones.

The host first copies the disks at one instant. The guest may be started and stopped while that copy
is sent, which can take hours.
"""

import hashlib

from wakeline import ApiError, PermanentError, Poll, ReconcileError, describe
from wakeline.controllers.vm import disk_ids, requests, schedule, steps
from wakeline.controllers.vm.backup_names import TIME_IN_A_STAMP
from wakeline.controllers.vm.backups.descriptions import Address, Description, Listed, StoredDisk
from wakeline.controllers.vm.model import BackupStanding
from wakeline.controllers.vm.placement import Placement
from wakeline.controllers.vm.request_models import VirtualMachineBackup
from wakeline.drivers.abilities import Copy
from wakeline.drivers.protocol import Server

_COPYING = "copying the disks on the host"
_PRUNING_ERRORS = "pruningErrors"
_NOT_FOR_A_NEW_VM = {"env", "fromBackup", "allowReplace", "restartedAt"}


def address_of(backup: VirtualMachineBackup) -> Address:
    names = backup.metadata
    assert names.creation_timestamp is not None
    mark = hashlib.sha256(names.uid.encode()).hexdigest()[:6]
    stamp = f"{names.creation_timestamp.strftime(TIME_IN_A_STAMP)}-{mark}"
    return Address(names.namespace, backup.spec.vm_name, stamp)


async def take(placement: Placement, backup: VirtualMachineBackup) -> Poll | None:
    ctx, hosts, host, server = placement.ctx, placement.hosts, placement.host, placement.server
    assert server is not None
    address = address_of(backup)
    # The host is asked before the store: a worker may have died while the guest was frozen.
    copy = await _copy(placement, backup) if server.copied_for == address.id else None
    if copy and not copy.progress.is_complete:
        return steps.UNDER_WAY
    placement.may_follow_run_policy = True
    if backup.status.phase is None:  # A store that hangs takes half a minute to fail.
        await requests.report(backup, ctx, "Pending", "it waits for the backup store")
    if await hosts.backup(address) is None:
        if copy is None:
            if backup.status.phase != "Running":
                await requests.report(backup, ctx, "Running", _COPYING)
            await _copy(placement, backup)
            return steps.UNDER_WAY
        progress = await hosts.send_backup(host, server, await _draft(placement, backup, copy))
        if not progress.is_complete:
            doing = steps.doing("sending and verifying the disks", progress)
            await requests.report(backup, ctx, "Running", doing, progress)
            return steps.UNDER_WAY
    return await _finish(placement, backup, server)


async def abandon(placement: Placement) -> None:
    """For a copy that no open request needs. The next backup clears up what this cannot."""
    server, hosts, names = placement.server, placement.hosts, placement.vm.metadata
    assert server is not None
    if address := Address.of(names.namespace, server.copied_for or ""):
        try:
            await hosts.clear_up_after(address)
            await hosts.free_unused_pieces(names.namespace, names.name, placement.ctx.now())
        except ApiError:
            raise
        except ReconcileError as error:
            placement.ctx.log(f"cannot yet clear up after the backup: {describe(error)}")
    await hosts.drop_copy(placement.host, server)
    placement.server = await hosts.find(placement.host, placement.owner)


async def take_stock(placement: Placement) -> list[Listed]:
    """Make the VM's status and its VirtualMachineBackups say what the store has."""
    vm, ctx = placement.vm, placement.ctx
    stored = await placement.hosts.backups(vm.metadata.namespace, vm.metadata.name)
    by_id = {each.id: each for each in stored}
    for each in await requests.of(vm, ctx, fresh=True):
        if not (isinstance(each, VirtualMachineBackup) and each.status.id):
            continue
        if (found := by_id.get(each.status.id)) is None and schedule.has_made(each):
            await ctx.delete(each)
        elif (found is None or found.damage) and each.status.phase == "Succeeded":
            why = f"it is damaged: {found.damage}" if found else "the store no longer has it"
            await steps.fail(each, ctx, why)
    ours = [each for each in stored if each.is_of(vm.metadata.uid, placement.owner.uid)]
    good = next((x.description for x in reversed(ours) if not x.damage), None)
    standing = vm.status.backups = vm.status.backups or BackupStanding()
    standing.last_good = good.address.id if good else None
    standing.last_good_at = good.taken.replace(microsecond=0) if good else None
    return ours


async def _copy(placement: Placement, backup: VirtualMachineBackup) -> Copy:
    assert placement.server is not None
    placement.may_follow_run_policy = False  # A start or a stop would undo the host's work.
    copy = await placement.hosts.take_copy(placement.host, placement.server, address_of(backup).id)
    if not copy.progress.is_complete:
        placement.may_follow_run_policy = copy.progress.is_queued
        doing = steps.doing(_COPYING, copy.progress)
        await requests.report(backup, placement.ctx, "Running", doing, copy.progress)
    return copy


async def _draft(placement: Placement, backup: VirtualMachineBackup, copy: Copy) -> Description:
    vm, server, address = placement.vm, placement.server, address_of(backup)
    assert server is not None and copy.taken is not None
    objects = await disk_ids.attached(placement)
    return Description(
        namespace=address.namespace,
        vm=address.vm,
        stamp=address.stamp,
        cluster=await placement.ctx.cluster_id(),
        vm_uid=vm.metadata.uid,
        server_uid=placement.owner.uid,
        is_scheduled=schedule.has_made(backup),
        taken=copy.taken,
        frozen=copy.frozen,
        spec={
            name: x for name, x in vm.spec.to_document().items() if name not in _NOT_FOR_A_NEW_VM
        },
        mac=server.mac,
        instance_id=server.instance_id or placement.owner.uid,
        disks=[
            StoredDisk(name=name, size=size, disk_name=objects.get(name))
            for name, size in copy.sizes.items()
        ],
    )


async def _finish(
    placement: Placement, backup: VirtualMachineBackup, server: Server
) -> Poll | None:
    """The request ends last, so that a worker which dies here leaves none of this undone."""
    ctx, hosts, address = placement.ctx, placement.hosts, address_of(backup)
    if server.copied_for:
        await hosts.drop_copy(placement.host, server)
        placement.server = await hosts.find(placement.host, placement.owner)
    ours = await take_stock(placement)
    await ctx.save()
    made = next((each for each in ours if each.id == address.id and not each.damage), None)
    if made is None or made.description is None:
        await steps.fail(backup, ctx, "the store has lost it, or damaged it")
        return None
    trouble = None
    try:
        if not await _prune(placement, address, ours):
            await requests.report(backup, ctx, "Running", "pruning older backups")
            return steps.UNDER_WAY
    except ApiError:
        raise
    except ReconcileError as error:
        ctx.state[_PRUNING_ERRORS] = ctx.state.get(_PRUNING_ERRORS, 0) + 1
        if ctx.state[_PRUNING_ERRORS] < steps.TRIES and not isinstance(error, PermanentError):
            return steps.AGAIN
        # The backup is good all the same.
        trouble = f"older backups were not pruned: {describe(error)}"
        ctx.event("NotPruned", trouble, warning=True)
    ctx.state.pop(_PRUNING_ERRORS, None)
    about = {"id": made.id, "frozen": made.description.frozen, "sent": made.description.sent}
    await requests.report(backup, ctx, "Succeeded", trouble, None, **about)
    ctx.event("BackedUp", f"Made and verified the backup {made.id}")
    return None


async def _prune(placement: Placement, newest: Address, ours: list[Listed]) -> bool:
    """Returns whether it is done."""
    hosts, ctx = placement.hosts, placement.ctx
    await hosts.clear_up_after(newest)
    if policy := placement.vm.spec.backups:
        expired = schedule.expired(policy, [each for each in ours if each.id <= newest.id])
        for address in expired:
            await hosts.remove_backup(address)
            ctx.log(f"pruned the backup {address.id}")
        if expired:
            await take_stock(placement)
    return (await hosts.free_unused_pieces(newest.namespace, newest.vm, ctx.now())).is_complete
