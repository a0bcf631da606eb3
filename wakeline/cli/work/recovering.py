"""`wakeline lost-host`. It only writes each VM's request, and the workers do the rest."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import click

from wakeline._internal.objects.documents import Json, field_of
from wakeline._internal.support.terminal import echo, printable
from wakeline.cli.work import archiving, status_screen, vm_lookup
from wakeline.controller import is_paused
from wakeline.controllers.vm import VirtualMachine, VirtualMachineDisk, identity, report
from wakeline.controllers.vm.backups.archive import Archive
from wakeline.controllers.vm.backups.buckets import Bucket
from wakeline.controllers.vm.backups.descriptions import Description
from wakeline.controllers.vm.model import Recovery
from wakeline.errors import SetupError
from wakeline.runtime.options import ClusterOptions

_LOOK_EVERY = 1


@dataclass(frozen=True)
class _Victim:
    vm: VirtualMachine
    uid: str
    backup: Description | None
    obstacle: str | None

    @property
    def name(self) -> str:
        return f"{self.vm.metadata.namespace}/{self.vm.metadata.name}"

    @property
    def row(self) -> tuple[str, ...]:
        if self.obstacle or self.backup is None:
            return (self.name, "", "", f"stays: {self.obstacle}")
        held = {each.disk_name for each in self.backup.disks}
        lacking = [x.disk_name for x in self.vm.spec.disks or () if x.disk_name not in held]
        empty = f", and {', '.join(lacking)} will be empty" if lacking else ""
        age = archiving.age(self.backup.taken)
        return (self.name, self.backup.address.id, age, f"will be restored{empty}")


def declare_lost(
    file: Path, where: ClusterOptions, namespace: str, host: str, *, is_confirmed: bool
) -> bool:
    """Returns whether all that was on the host has been restored."""
    with archiving.store(file) as bucket:
        victims, disks = asyncio.run(_survey(bucket, where, namespace, host))
        for line in status_screen.table("VM BACKUP AGE OUTCOME", (x.row for x in victims)):
            echo(line)
        for each in disks:
            echo(f"The disk {each} is attached to no VM, and stays.")
        if not (chosen := [each for each in victims if not each.obstacle]):
            raise SetupError(f"no VM of {host} can be restored")
        if not is_confirmed:
            question = (
                f"Make sure that {host} is off. Restore {len(chosen)} of its VMs elsewhere, "
                "without what they have written since their backups?"
            )
            click.confirm(printable(question), abort=True, err=True)
        with suppress(KeyboardInterrupt):
            are_restored = asyncio.run(_restore(where, host, chosen))
            return are_restored and len(chosen) == len(victims) and not disks
    raise SetupError("stopped waiting. The restores continue: see `kubectl get vms`")


async def _survey(
    bucket: Bucket, where: ClusterOptions, namespace: str, host: str
) -> tuple[list[_Victim], list[str]]:
    async with vm_lookup.one_cluster(where) as cluster:
        listed = await cluster.list_objects(vm_lookup.VMS, namespace, "")
        disks = await cluster.list_objects(VirtualMachineDisk.__kind__.path, namespace, "")
    vms = [vm_lookup.parsed(each) for each in listed if field_of(each, "status", "host") == host]
    if not vms:
        known = sorted(filter(None, {field_of(each, "status", "host") for each in listed}))
        raise SetupError(f"no VM is on {host}. They are on: {', '.join(known) or 'no host'}")
    if not any(map(_is_lost, vms)):
        raise SetupError(
            f"no VM of {host} is Unknown, so it has answered the workers' last call. "
            f"To move its VMs with all their data, run `wakeline drain {host}`"
        )
    detached = [_name(x) for x in disks if _is_detached_on(x, host)]
    return [_victim(bucket, each) for each in vms], detached


def _victim(bucket: Bucket, vm: VirtualMachine) -> _Victim:
    names, uid = vm.metadata, identity.owner(vm, "", "").uid
    stored = Archive(bucket, names.namespace, names.name).listed()
    good = [x.description for x in stored if x.is_of(names.uid, uid) and not x.damage]
    obstacles = {
        "it is being deleted": names.deletion_timestamp,
        "it is paused": is_paused(vm),
        "it was migrating, and its other host may have it": vm.status.migration,
        f"it is {vm.status.phase}, and not lost": not _is_lost(vm),
        "it has no good backup": not good,
    }
    obstacle = next((why for why, holds in obstacles.items() if holds), None)
    return _Victim(vm, uid, good[-1] if good else None, obstacle)


async def _restore(where: ClusterOptions, host: str, chosen: list[_Victim]) -> bool:
    async with vm_lookup.one_cluster(where) as cluster:
        for each in chosen:
            assert each.backup is not None
            asked = Recovery(host=host, uid=each.uid, backup=each.backup.address.id)
            names, status = each.vm.metadata, {"recovery": asked.to_document() | {"step": None}}
            patch = {"metadata": {"uid": names.uid}, "status": status}
            await cluster.patch_status(vm_lookup.VMS, names.namespace, names.name, patch)
        shown, outcomes = dict[str, str](), dict[str, bool]()
        while len(outcomes) < len(chosen):
            await asyncio.sleep(_LOOK_EVERY)
            for each in (each for each in chosen if each.name not in outcomes):
                names = each.vm.metadata
                news, outcome = _news(await vm_lookup.require(cluster, names.namespace, names.name))
                if shown.get(each.name) != news:
                    echo(f"{each.name}: {news}")
                shown[each.name] = news
                if outcome is not None:
                    outcomes[each.name] = outcome
    echo(f"{sum(outcomes.values())} of {len(chosen)} VMs are restored")
    return all(outcomes.values())


def _news(vm: VirtualMachine) -> tuple[str, bool | None]:
    status = vm.status
    if status.recovery is None:
        return "not restored: its server is not lost after all", False
    if status.recovery.step == "Restored":
        return f"restored on {status.host}", True
    if status.recovery.step is None:
        return "waiting for a worker", None
    if status.phase == "Failed" and report.ready_reason(vm) != report.LOST:
        return f"not restored yet, and the workers keep trying: {status.reason}", False
    return (status.reason or "restoring") if status.phase == "Creating" else "restoring", None


def _is_lost(vm: VirtualMachine) -> bool:
    """The second is a host that was set up again, with empty disks."""
    return report.ready_reason(vm) == "HostUnreachable" or report.ready_reason(vm) == report.LOST


def _is_detached_on(disk: Json, host: str) -> bool:
    return field_of(disk, "status", "host") == host and not field_of(disk, "status", "vmName")


def _name(document: Json) -> str:
    return "{namespace}/{name}".format_map(document["metadata"])
