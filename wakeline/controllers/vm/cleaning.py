"""What no VM's reconcile would remove: deleted disks, ended requests and unused images."""

from contextlib import suppress
from datetime import datetime, timedelta

from wakeline import Conflict, Context, ReconcileError, describe
from wakeline.controllers.vm import disks, requests
from wakeline.controllers.vm.disk_model import VirtualMachineDisk
from wakeline.controllers.vm.hosts import Hosts
from wakeline.controllers.vm.request_models import (
    Request,
    VirtualMachineBackup,
    VirtualMachineRestore,
    VirtualMachineSnapshot,
    has_ended,
)
from wakeline.drivers.protocol import HostUnreachable

DISKS_EVERY = 20
THE_REST_EVERY = 3600

_KEPT_FOR = timedelta(days=7)


async def tend_disks(ctx: Context) -> None:
    for disk in await ctx.list(VirtualMachineDisk, namespace=ctx.settings["namespace"]):
        with suppress(Conflict):  # The next round has it as it is now.
            if disk.metadata.deletion_timestamp:
                await _remove(ctx, disk)
                continue
            # Even one that no VM has attached: an earlier object of its name may have left data.
            await disks.add_finalizer(disk, ctx)
            if disk.status.phase is None and disk.status.vm_name is None:
                why = "it is made when a VM first attaches it"
                await disks.set_status(disk, ctx, phase="Pending", reason=why)


async def clean_up(ctx: Context) -> None:
    for each in await requests.listed(ctx, ctx.settings["namespace"]):
        if _has_expired(each, ctx.now()):
            await ctx.delete(each)
    for host in ctx.settings["hosts"]:
        try:
            for name in await ctx.service(Hosts).unused_images(host):
                await ctx.service(Hosts).remove_image(host, name)
                ctx.log(f"removed the unused image {name} from {host}")
        except HostUnreachable:
            continue
        except ReconcileError as error:
            ctx.log(f"cannot remove the unused images of {host}: {describe(error)}")


async def _remove(ctx: Context, cached: VirtualMachineDisk) -> None:
    """A cache may lag, and another disk may have the name by now."""
    names = cached.metadata
    if disk := await ctx.get(VirtualMachineDisk, names.name, namespace=names.namespace, fresh=True):
        await disks.remove_if_deleted(disk, ctx)


def _has_expired(request: Request, now: datetime) -> bool:
    ended = request.status.completion_time
    if not (has_ended(request) and ended and now - ended >= _KEPT_FOR):
        return False
    if isinstance(request, VirtualMachineSnapshot):  # Deleting it would delete its copy.
        return False
    if isinstance(request, VirtualMachineBackup):
        return request.status.phase == "Failed"
    if isinstance(request, VirtualMachineRestore):
        # A tool that keeps applying its manifest would bring it back, and lose a week's writes.
        return bool(request.metadata.generate_name)
    return True
