"""Taking, restoring and deleting a VM's snapshots. A snapshot's id is its object's UID."""

from wakeline import ApiError, PermanentError, Poll, ReconcileError, describe
from wakeline.controllers.vm import report, requests, steps
from wakeline.controllers.vm.placement import Placement
from wakeline.controllers.vm.request_models import VirtualMachineRestore, VirtualMachineSnapshot


async def take(placement: Placement, snapshot: VirtualMachineSnapshot) -> Poll | None:
    ctx, server, id = placement.ctx, placement.server, snapshot.metadata.uid
    assert server is not None
    held, most = server.snapshots or [], ctx.settings["limits"].get("snapshots")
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


async def restore(placement: Placement, request: VirtualMachineRestore) -> None:
    """It leaves the server stopped. The run policy starts it again."""
    vm, ctx, server, name = (
        placement.vm,
        placement.ctx,
        placement.server,
        request.spec.snapshot_name,
    )
    assert server is not None
    id, token = "", request.metadata.uid
    if server.restored_by != token:
        id = await _id_of(placement, name)  # Before the guest is stopped for nothing.
        await requests.report(request, ctx, "Running", "stopping the VM")
        if server.state in ("running", "paused"):
            report.phase(vm, ctx, "Stopped", report.BY_REQUEST, f"it is restored from {name}")
            await ctx.save()  # First, so that no later reconcile can take this stop for a crash.
            await placement.hosts.stop(placement.host, server)
            placement.server = await placement.hosts.find(placement.host, placement.owner)
    # Even if it is done: a worker may have died before it deleted the old disk.
    placement.server = await placement.hosts.restore(placement.host, server, id, token)
    await requests.report(request, ctx, "Succeeded")
    ctx.event("Restored", f"Restored the disk from the snapshot {name}")


async def tidy(placement: Placement, snapshots: list[VirtualMachineSnapshot]) -> bool:
    """Make the host and the objects agree. Returns whether they do."""
    ctx, server = placement.ctx, placement.server
    held = (server and server.snapshots) or []
    for each in snapshots:
        is_lost = requests.is_held_snapshot(each) and each.metadata.uid not in held
        if is_lost and placement.host:
            await steps.fail(each, ctx, "it was lost with the server that it was taken of")
    failed = {each.metadata.uid for each in snapshots if each.status.phase == "Failed"}
    unwanted = set(held) - {each.metadata.uid for each in snapshots} | (set(held) & failed)
    if not (server and unwanted):
        return True
    try:
        # A cache may lag. Deleting data needs the API server's own word.
        names = await ctx.list_metadata(VirtualMachineSnapshot, namespace=server.owner.namespace)
        for id in sorted(unwanted - ({each.uid for each in names} - failed)):
            await placement.hosts.delete_snapshot(placement.host, server, id)
            ctx.log(f"deleted the snapshot {id}")
    except ReconcileError as error:
        if isinstance(error, ApiError) and error.transient:
            raise
        ctx.log(f"cannot delete a snapshot yet: {describe(error)}")
        return False
    placement.server = await placement.hosts.find(placement.host, placement.owner)
    return True


async def _id_of(placement: Placement, name: str) -> str:
    snapshot = await placement.ctx.get(VirtualMachineSnapshot, name, fresh=True)
    if snapshot is None:
        problem = "does not exist"
    elif snapshot.spec.vm_name != placement.vm.metadata.name:
        problem = f"is of another VM, {snapshot.spec.vm_name}"
    elif snapshot.status.phase != "Succeeded":
        problem = "has not succeeded"
    else:
        return snapshot.metadata.uid
    raise PermanentError(f"the snapshot {name} {problem}", reason="NoSnapshot")
