"""Which VM a VirtualMachineDisk is for, and which host has its data."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

from wakeline import ApiError, Context, ReconcileError, describe
from wakeline.controllers.vm import disk_ids, plan, statuses
from wakeline.controllers.vm.disk_model import VirtualMachineDisk
from wakeline.controllers.vm.hosts import Hosts
from wakeline.controllers.vm.model import VirtualMachine
from wakeline.controllers.vm.placement import Placement
from wakeline.drivers.abilities import ROOT
from wakeline.drivers.protocol import DataDisk, HostUnreachable

FINALIZER = "cloudnative.tw/disk"

_IS_NEW = "cloudnative.tw/new"


class Claimed(NamedTuple):
    resource: VirtualMachineDisk
    disk: DataDisk
    cluster: str
    """The one that its id is made from."""


def vm_of(disk: VirtualMachineDisk) -> list[str]:
    return [disk.status.vm_name] if disk.status.vm_name else []


async def claim(placement: Placement) -> list[Claimed]:
    """Those of the spec. It raises unless the VM can have them all."""
    vm, ctx, claimed = placement.vm, placement.ctx, []
    wanted = vm.spec.disks or []
    names = [each.disk_name for each in wanted]
    if len(set(names)) < len(names) or any(each.name == ROOT for each in wanted):
        raise ReconcileError("spec.disks has a disk twice, or one named root", reason="Invalid")
    if not set(names) <= set(vm.status.disks or ()):
        vm.status.disks = sorted({*names, *(vm.status.disks or ())})
        await ctx.save()  # First, so that no claim is forgotten.
    for each in wanted:
        resource = await _claim(vm, ctx, each.disk_name)
        cluster = await disk_ids.cluster_of(placement, each.disk_name, resource)
        id = disk_ids.id_for(placement, cluster, each.disk_name)
        disk = DataDisk(each.name, id, math.ceil(resource.spec.size))
        claimed.append(Claimed(resource, disk, cluster))
    return claimed


def check_limit(claimed: Claimed, ctx: Context) -> None:
    try:
        plan.check_data_disk(claimed.disk.size, ctx.settings["limits"])
    except ReconcileError as error:  # Its cure is an edit of the disk, so it is retried.
        why = f"the disk {claimed.resource.metadata.name}: {error}"
        raise ReconcileError(why, reason=error.reason) from None


async def home_of(placement: Placement, claimed: Claimed) -> str | None:
    """`None` for a disk that is yet to be made. The status only says where to look first."""
    is_refilled = claimed.disk.name in placement.disks_from_a_backup
    name, shown = claimed.resource.metadata.name, claimed.resource.status.host
    known, recovery = placement.ctx.settings["hosts"], placement.vm.status.recovery
    if shown and shown not in known:
        raise HostUnreachable(f"its disk {name} is on {shown}, which is not a configured host")
    if shown and await placement.hosts.find_disk(shown, claimed.disk.id):
        return shown
    found, unasked = list[str](), dict[str, str]()
    for host in (each for each in known if each != shown):
        try:
            there = await placement.hosts.find_disk(host, claimed.disk.id)
        except ApiError:
            raise
        except ReconcileError as error:
            unasked[host] = describe(error)
            continue
        user = there.attached_to if there else None
        is_on_the_lost_host = recovery and user and user.uid == recovery.uid
        found += [host] if there and not is_on_the_lost_host else []
    # An object that was lost and made again looks like a new one.
    is_new = claimed.resource.metadata.annotations.get(_IS_NEW) == "true"
    is_given_up = recovery is not None and recovery.step == "Restoring"
    if unasked and (shown or not (found or is_new or is_given_up or is_refilled)):
        host, cause = next(iter(unasked.items()))
        remedy = "" if shown else f". If it has no data yet, annotate it with {_IS_NEW}=true"
        raise HostUnreachable(f"its disk {name} may be on {host}: {cause}{remedy}")
    if placement.host in found or len(found) == 1:
        return placement.host if placement.host in found else found[0]
    if found:
        why = f"its disk {name} is on {' and '.join(found)}: set the disk's status.host to one"
        raise ReconcileError(why, reason="SeveralVolumes")
    if shown and not is_refilled:
        why = f"its disk {name} is on no host. For an empty one, delete that and create it again"
        raise ReconcileError(why, reason="DiskLost")
    return None


async def report(placement: Placement, claimed: list[Claimed], obstacles: dict[str, str]) -> None:
    """`obstacles` are to their sizes, by id. It lets go of those that the VM no longer needs."""
    vm, ctx = placement.vm, placement.ctx
    held = set((await disk_ids.attached(placement)).values())
    for each in (each for each in claimed if each.resource.metadata.name in held):
        is_foreign = each.cluster != await ctx.cluster_id()
        now = {"host": placement.host, "cluster": each.cluster if is_foreign else None}
        if not each.resource.metadata.deletion_timestamp:
            now |= {"phase": "Attached", "reason": obstacles.get(each.disk.id)}
        await set_status(each.resource, ctx, **now)
    needed = held | {each.disk_name for each in vm.spec.disks or ()}
    await release(placement, keep=[each for each in vm.status.disks or () if each in needed])


async def release(placement: Placement, keep: Collection[str] = ()) -> None:
    vm, ctx = placement.vm, placement.ctx
    for name in (each for each in vm.status.disks or () if each not in keep):
        disk = await ctx.get(VirtualMachineDisk, name, fresh=True)
        if disk and disk.status.vm_name == vm.metadata.name:
            phase = "Detached" if disk.status.host else "Pending"
            await set_status(disk, ctx, phase=phase, vm_name=None)
    vm.status.disks = list(keep) or None


async def forget_host(vm: VirtualMachine, ctx: Context, host: str) -> None:
    """For a host that was declared lost. The VM's disks are then made anew."""
    for name in vm.status.disks or ():
        disk = await ctx.get(VirtualMachineDisk, name, fresh=True)
        if disk and (disk.status.vm_name, disk.status.host) == (vm.metadata.name, host):
            await set_status(disk, ctx, phase="Pending", host=None)


async def set_status(disk: VirtualMachineDisk, ctx: Context, **fields: Any) -> None:
    """It is refused if the object has changed meanwhile, so two VMs cannot both claim it."""
    changed = disk.status.model_copy(update=fields)
    await statuses.write(disk, ctx, disk.status.to_document(), changed.to_document())
    disk.status = changed


async def add_finalizer(disk: VirtualMachineDisk, ctx: Context) -> None:
    if FINALIZER not in disk.metadata.finalizers:
        await _set_finalizers(disk, ctx, [*disk.metadata.finalizers, FINALIZER])


async def remove_if_deleted(disk: VirtualMachineDisk, ctx: Context) -> None:
    names, status, hosts = disk.metadata, disk.status, ctx.service(Hosts)
    if not (names.deletion_timestamp and FINALIZER in names.finalizers):
        return
    try:
        if status.vm_name and await _is_claimed(disk, ctx):
            raise ReconcileError(f"it waits until the VM {status.vm_name} has let go of it")
        if status.host and status.host not in ctx.settings["hosts"]:
            raise ReconcileError(f"its host {status.host} is not among the configured ones")
        cluster = status.cluster or await ctx.cluster_id()
        id = disk_ids.id_of(ctx.installation, cluster, names.namespace, names.name)
        # Any host may have it: its status can be old, and a host that was lost has a copy.
        for host in ctx.settings["hosts"]:
            try:
                if await hosts.find_disk(host, id):
                    await hosts.remove_disk(host, id)
                    ctx.log(f"removed the disk {names.namespace}/{names.name} from {host}")
            except ApiError:
                raise
            except ReconcileError as error:
                raise ReconcileError(f"{host}: {describe(error)}") from None
    except ApiError:
        raise
    except ReconcileError as error:
        await set_status(disk, ctx, phase="Terminating", reason=str(error))
        return
    await _set_finalizers(disk, ctx, [each for each in names.finalizers if each != FINALIZER])


async def _claim(vm: VirtualMachine, ctx: Context, name: str) -> VirtualMachineDisk:
    disk = await ctx.get(VirtualMachineDisk, name)
    if disk and disk.status.vm_name == vm.metadata.name and disk.status.phase == "Attached":
        return disk
    if (disk := await ctx.get(VirtualMachineDisk, name, fresh=True)) is None:
        raise ReconcileError(f"this namespace has no VirtualMachineDisk {name}", reason="NoDisk")
    if (holder := disk.status.vm_name) == vm.metadata.name:
        return disk
    if holder and await _is_claimed(disk, ctx):
        raise ReconcileError(f"the VM {holder} has the disk {name}", reason="DiskInUse")
    if disk.metadata.deletion_timestamp:
        raise ReconcileError(f"the disk {name} is being deleted", reason="NoDisk")
    await add_finalizer(disk, ctx)
    await set_status(disk, ctx, vm_name=vm.metadata.name, reason=None)
    return disk


async def _is_claimed(disk: VirtualMachineDisk, ctx: Context) -> bool:
    """A VM whose finalizer was taken off could not let go."""
    name, namespace = disk.status.vm_name or "", disk.metadata.namespace
    return await ctx.get(VirtualMachine, name, namespace=namespace, fresh=True) is not None


async def _set_finalizers(disk: VirtualMachineDisk, ctx: Context, finalizers: list[str]) -> None:
    changes = {"resourceVersion": disk.metadata.resource_version, "finalizers": finalizers}
    disk.metadata = (await ctx.patch(disk, {"metadata": changes})).metadata
