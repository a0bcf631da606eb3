"""Taking, restoring and deleting a VM's snapshots. A snapshot's id is its object's first UID."""

from wakeline import ApiError, Metadata, PermanentError, Poll, ReconcileError, describe
from wakeline.controllers.vm import copies, identity, power, requests, steps
from wakeline.controllers.vm.placement import Placement
from wakeline.controllers.vm.request_models import (
    ONE_SOURCE,
    RequestSpec,
    SnapshotStatus,
    VirtualMachineRestore,
    VirtualMachineSnapshot,
)

_LOST = "its copy is no longer on the VM's host"


async def take(placement: Placement, snapshot: VirtualMachineSnapshot) -> Poll | None:
    ctx, server, id = placement.ctx, placement.server, _id(snapshot)
    assert server is not None
    held, most = server.snapshots or [], ctx.settings["limits"].get("snapshots")
    if id not in held and id != snapshot.metadata.uid:
        # Its manifest was restored. A copy of today's disk would pass for the old one.
        raise PermanentError(_LOST, reason="NoSnapshot")
    if id not in held and most is not None and len(held) >= most:
        why = f"the operator allows a VM {most} snapshots: delete one"
        raise PermanentError(why, reason="Forbidden")
    if snapshot.status.phase != "Running":
        await requests.report(snapshot, ctx, "Running", "copying the disk")
    taken = await placement.hosts.take_snapshot(placement.host, server, id)
    if not taken.progress.is_complete:
        await requests.report(snapshot, ctx, "Running", "copying the disk", taken.progress)
        return steps.UNDER_WAY
    await requests.report(
        snapshot, ctx, "Succeeded", frozen=taken.frozen, size=taken.progress.total
    )
    ctx.event("SnapshotTaken", f"Took the snapshot {snapshot.metadata.name}")
    return None


async def restore(placement: Placement, request: VirtualMachineRestore) -> Poll | None:
    """It leaves the server stopped. The run policy starts it again."""
    ctx, server, name = placement.ctx, placement.server, request.spec.snapshot_name
    assert server is not None
    if name is None or request.spec.backup_name:
        raise PermanentError(ONE_SOURCE, reason="Invalid")
    id, token = "", request.metadata.uid
    if token not in (server.restored_by, *(server.restored_earlier_by or ())):
        id = await _id_of(placement, name)  # Before the guest is stopped for nothing.
        if server.data_disks:
            progress = await placement.hosts.prepare_restore(placement.host, server, id, token)
            if not progress.is_complete:
                await requests.report(request, ctx, "Running", "copying the data disks", progress)
                return steps.UNDER_WAY
        await requests.report(request, ctx, "Running", "stopping the VM")
        await power.stop_on_request(placement, f"it is restored from {name}")
    # Even if it is done: a worker may have died before it deleted the old disk.
    placement.server = await placement.hosts.restore(placement.host, server, id, token)
    await requests.report(request, ctx, "Succeeded")
    ctx.event("Restored", f"Restored the disk from the snapshot {name}")
    return None


async def tidy(placement: Placement, snapshots: list[VirtualMachineSnapshot]) -> bool:
    """Make the host and the objects agree. Returns whether they do."""
    try:
        placement.require_every_answer()
        if _disagree(placement, snapshots):
            # A cache may lag, and this deletes data and creates objects.
            snapshots = await _as_they_are_now(placement)
            await _delete_unwanted(placement, snapshots)
            await _give_each_copy_an_object(placement, snapshots)
        await _report_what_is_held(placement, snapshots)
    except ReconcileError as error:
        if isinstance(error, ApiError) and (error.transient or error.status == 409):
            raise
        placement.ctx.log(f"cannot yet bring the snapshots up to date: {describe(error)}")
        return False
    return True


async def remaining(placement: Placement) -> list[str]:
    """For a VM that is being deleted: the snapshots that its server still has, by name."""
    snapshots = await _as_they_are_now(placement)
    if not (snapshots or _held(placement)):
        return []
    is_tidy = await tidy(placement, snapshots)
    snapshots = await _as_they_are_now(placement)
    names = {_id(each): each.metadata.name for each in snapshots}
    kept = [names.get(id, f"the one with the id {id}") for id in _held(placement)]
    unreleased = [] if is_tidy else [x.metadata.name for x in snapshots if _is_deleted(x)]
    return sorted({*kept, *unreleased})


def _disagree(placement: Placement, snapshots: list[VirtualMachineSnapshot]) -> bool:
    wanted = {_id(each) for each in snapshots if _wants_its_copy(each)}
    return any(map(_is_deleted, snapshots)) or not wanted.issuperset(_held(placement))


async def _delete_unwanted(placement: Placement, snapshots: list[VirtualMachineSnapshot]) -> None:
    """Those whose object was deleted, and what a snapshot that never succeeded has left."""
    ctx, wanted = placement.ctx, {_id(each) for each in snapshots if _wants_its_copy(each)}
    for each in snapshots:
        if placement.server and (id := _id(each)) in _held(placement) and id not in wanted:
            await placement.hosts.delete_snapshot(placement.host, placement.server, id)
            ctx.log(f"deleted the snapshot {each.metadata.name}")
            placement.server = await placement.hosts.find(placement.host, placement.owner)
        if _is_deleted(each):
            await requests.release(each, ctx)


async def _give_each_copy_an_object(
    placement: Placement, snapshots: list[VirtualMachineSnapshot]
) -> None:
    """An object that is merely missing may have been lost with the cluster, so its copy stays."""
    vm, ctx, known = placement.vm.metadata, placement.ctx, set(map(_id, snapshots))
    for id in (each for each in _held(placement) if each not in known):
        names = Metadata(name=f"{vm.name[:200].rstrip('.-')}-kept-{id}", namespace=vm.namespace)
        names.annotations[identity.ANNOTATION] = identity.mark(names, id)
        names.finalizers.append(requests.FINALIZER)
        spec, status = RequestSpec(vm_name=vm.name), SnapshotStatus()
        await ctx.create(VirtualMachineSnapshot(metadata=names, spec=spec, status=status))
        why = f"Its server has a snapshot that had no object. It is now {names.name}"
        ctx.event("SnapshotKept", why, warning=True)


async def _report_what_is_held(
    placement: Placement, snapshots: list[VirtualMachineSnapshot]
) -> None:
    for each in (each for each in snapshots if not _is_deleted(each)):
        is_held = _id(each) in _held(placement)
        if each.status.phase == "Succeeded" and not is_held:
            await steps.fail(each, placement.ctx, _LOST)
        elif each.status.phase == "Failed" and is_held and _wants_its_copy(each):
            await requests.report(each, placement.ctx, "Pending", "its copy is back")


def _wants_its_copy(snapshot: VirtualMachineSnapshot) -> bool:
    status = snapshot.status
    was_complete = status.frozen is not None or _id(snapshot) != snapshot.metadata.uid
    return not _is_deleted(snapshot) and (status.phase != "Failed" or was_complete)


def _is_deleted(snapshot: VirtualMachineSnapshot) -> bool:
    return snapshot.metadata.deletion_timestamp is not None


def _id(snapshot: VirtualMachineSnapshot) -> str:
    return identity.first_uid(snapshot.metadata)


def _held(placement: Placement) -> list[str]:
    server = placement.server
    return (server.snapshots or []) if server and copies.holds_the_guest(server) else []


async def _as_they_are_now(placement: Placement) -> list[VirtualMachineSnapshot]:
    found = await requests.of(placement.vm, placement.ctx, fresh=True)
    return [each for each in found if isinstance(each, VirtualMachineSnapshot)]


async def _id_of(placement: Placement, name: str) -> str:
    snapshot = await placement.ctx.get(VirtualMachineSnapshot, name, fresh=True)
    if snapshot is None:
        problem = "does not exist"
    elif snapshot.spec.vm_name != placement.vm.metadata.name:
        problem = f"is of another VM, {snapshot.spec.vm_name}"
    elif snapshot.status.phase != "Succeeded":
        problem = "has not succeeded"
    else:
        return _id(snapshot)
    raise PermanentError(f"the snapshot {name} {problem}", reason="NoSnapshot")
