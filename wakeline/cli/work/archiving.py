"""`wakeline backups`. It reads the store itself, so it also serves a cluster that is new."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import click

from wakeline._internal.objects.documents import Json, field_of
from wakeline._internal.support.terminal import echo, printable
from wakeline.cli.work import status_screen, vm_lookup
from wakeline.controllers.vm import (
    VirtualMachine,
    VirtualMachineBackup,
    VirtualMachineDisk,
    hosts_file,
    sizes,
)
from wakeline.controllers.vm.backup_calls import NO_STORE, bucket_of
from wakeline.controllers.vm.backup_names import NAME, STAMP
from wakeline.controllers.vm.backups.archive import Archive
from wakeline.controllers.vm.backups.buckets import Bucket
from wakeline.controllers.vm.backups.descriptions import Address, Description, Listed
from wakeline.drivers.abilities import ROOT
from wakeline.errors import ApiError, NotServed, ReconcileError, SetupError, describe
from wakeline.kube.cluster import Cluster
from wakeline.resource import Resource
from wakeline.runtime.options import ClusterOptions


@contextmanager
def store(file: Path) -> Iterator[Bucket]:
    if (bucket := bucket_of(hosts_file.read(file).backups)) is None:
        raise SetupError(NO_STORE)
    try:
        yield bucket
    except NotServed:
        raise SetupError("the cluster lacks a CRD of Wakeline's: run `wakeline install`") from None
    except ApiError:
        raise
    except ReconcileError as error:
        raise SetupError(describe(error)) from None


def age(taken: datetime) -> str:
    minutes, seconds = divmod(max(0, int((datetime.now(UTC) - taken).total_seconds())), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days or hours:
        return f"{days}d{hours}h" if days else f"{hours}h{minutes}m"
    return f"{minutes}m" if minutes else f"{seconds}s"


def show(file: Path, only: str | None) -> bool:
    """Returns whether none is damaged."""
    with store(file) as bucket:
        found = [
            (namespace, each)
            for namespace in bucket.folders("")
            if only in (None, "", namespace)
            for vm in bucket.folders(namespace)
            for each in Archive(bucket, namespace, vm).listed()
        ]
    rows = (_row(*each) for each in found)
    for line in status_screen.table("BACKUP AGE FROZEN MADE DISKS STATE", rows):
        echo(line)
    if not found:
        echo(f"The store has no backup{f' of the namespace {only}' if only else ''}.")
    return not any(each.damage for _, each in found)


def restore(file: Path, where: ClusterOptions, given: str, name: str | None) -> None:
    async def create(bucket: Bucket) -> None:
        backup = _good(bucket, given)
        namespace, vm = backup.namespace, name or backup.vm
        async with vm_lookup.one_cluster(where) as cluster:
            if await cluster.get(vm_lookup.VMS, namespace, vm):
                raise SetupError(
                    f"the namespace {namespace} has a VM {vm}: pass --as for a clone, or restore "
                    f"that VM with a VirtualMachineRestore whose backupName is {backup.address.id}"
                )
            with _admitted(Archive(bucket, namespace, backup.vm), await cluster.identity()):
                for kind, names, spec in _manifests(backup, vm):
                    await _create(cluster, kind, namespace, names, spec)
        if secret := field_of(backup.spec, "cloudInit", "secretName"):
            echo(f"It needs the Secret {secret}, which no backup holds.")
        echo(f"To follow the restore: kubectl get vm {vm} --namespace {namespace} --watch")

    with store(file) as bucket:
        asyncio.run(create(bucket))


def allow(file: Path, where: ClusterOptions, given: str) -> None:
    async def identity() -> str:
        async with vm_lookup.one_cluster(where) as cluster:
            return await cluster.identity()

    with store(file) as bucket:
        backup = _good(bucket, given)
        Archive(bucket, backup.namespace, backup.vm).admit(asyncio.run(identity()))
    echo(f"This cluster's namespace {backup.namespace} may restore the backups of {backup.vm}")


def remove(file: Path, where: ClusterOptions, names: Sequence[str], *, is_confirmed: bool) -> None:
    async def remove_all(bucket: Bucket, addresses: list[Address]) -> None:
        async with vm_lookup.one_cluster(where) as cluster:
            for each in addresses:
                await _forget(cluster, each)  # First: no status may name a backup that is gone.
                Archive(bucket, each.namespace, each.vm).remove(each.stamp)
                echo(f"removed {'/'.join(each)}")

    with store(file) as bucket:
        addresses = [_existing(bucket, each) for each in dict.fromkeys(names)]
        for vm in _left_without(bucket, addresses):
            echo(f"This leaves {vm} without a good backup.")
        if not is_confirmed:
            question = f"Remove {', '.join('/'.join(each) for each in addresses)} for good?"
            click.confirm(printable(question), abort=True, err=True)
        asyncio.run(remove_all(bucket, addresses))
        for namespace, vm in sorted({each[:2] for each in addresses}):
            if not Archive(bucket, namespace, vm).collect(datetime.now(UTC)):
                echo(
                    f"The room that they took is not free yet: another backup of {namespace}/{vm} "
                    "is under way."
                )


@contextmanager
def _admitted(archive: Archive, cluster: str) -> Iterator[None]:
    """A command that fails, as in the wrong cluster, must grant nothing."""
    was_admitted = archive.admits(cluster)
    archive.admit(cluster)
    try:
        yield
    except BaseException:
        if not was_admitted:
            archive.dismiss(cluster)
        raise


def _left_without(bucket: Bucket, removed: list[Address]) -> Iterator[str]:
    """The VMs whose last good backup is among these."""
    for namespace, vm in sorted({each[:2] for each in removed}):
        good = [x for x in Archive(bucket, namespace, vm).listed() if not x.damage]
        if good and all(Address.of(namespace, each.id) in removed for each in good):
            yield f"{namespace}/{vm}"


def _row(namespace: str, listed: Listed) -> tuple[str, ...]:
    state, about = f"damaged: {listed.damage}" if listed.damage else "verified", listed.description
    if about is None:
        return (f"{namespace}/{listed.id}", "", "", "", "", state)
    made = "by schedule" if about.is_scheduled else "by request"
    disks = ",".join(each.name for each in about.disks)
    frozen = str(about.frozen).lower()
    return (f"{namespace}/{listed.id}", age(about.taken), frozen, made, disks, state)


def _parsed(bucket: Bucket, given: str) -> Address:
    """A status has the id without its namespace."""
    if short := Address.of("", given.strip()):
        homes = [x for x in bucket.folders("") if Archive(bucket, x, short.vm).find(short.stamp)]
        if len(homes) > 1:
            raise SetupError(f"write {' or '.join(f'{each}/{short.id}' for each in homes)}")
        if not homes:
            raise _no_backup(given)
        return short._replace(namespace=homes[0])
    if not (found := re.fullmatch(f"({NAME})/({NAME})(?:/({STAMP}))?", given.strip())):
        raise SetupError(f"write {given} as `wakeline backups list` does, or as NAMESPACE/VM")
    return Address(found[1], found[2], found[3] or "")


def _existing(bucket: Bucket, given: str) -> Address:
    namespace, vm, stamp = address = _parsed(bucket, given)
    if not stamp:
        raise SetupError(f"{given} is a VM: name each backup as `wakeline backups list` does")
    if not Archive(bucket, namespace, vm).find(stamp):
        raise _no_backup(given)
    return address


def _no_backup(given: str) -> SetupError:
    return SetupError(f"the store has no backup {given}: see `wakeline backups list`")


def _good(bucket: Bucket, given: str) -> Description:
    namespace, vm, stamp = _parsed(bucket, given)
    found = [x for x in Archive(bucket, namespace, vm).listed() if x.id.endswith(stamp)]
    if not found:
        raise _no_backup(given)
    if not (good := [x.description for x in found if x.description and not x.damage]):
        raise SetupError(f"{namespace}/{found[-1].id} is damaged: {found[-1].damage}")
    return good[-1]


def _manifests(backup: Description, vm: str) -> Iterator[tuple[type[Resource], str, Json]]:
    """The disks first. A clone gets disks of its own."""
    attached = []
    for disk in (each for each in backup.disks if each.name != ROOT):
        name = (vm == backup.vm and disk.disk_name) or f"{vm[:230]}-{disk.name}".rstrip("-")
        attached.append({"name": disk.name, "diskName": name})
        yield VirtualMachineDisk, name, {"size": sizes.spelled(disk.size)}
    spec = {name: value for name, value in backup.spec.items() if name != "disks"}
    yield (
        VirtualMachine,
        vm,
        spec | {"fromBackup": backup.address.id} | ({"disks": attached} if attached else {}),
    )


async def _create(
    cluster: Cluster, resource: type[Resource], namespace: str, name: str, spec: Json
) -> None:
    kind = resource.__kind__
    if await cluster.get(kind.path, namespace, name):
        echo(f"{kind.name.lower()}/{name} exists. It is restored only if it is empty.")
        return
    body = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}}
    try:
        await cluster.create(kind.path, namespace, body | {"spec": spec})
    except ApiError as error:
        if error.status == 404 and not isinstance(error, NotServed):
            raise SetupError(f"the cluster has no namespace {namespace}: create it") from None
        raise
    echo(f"{kind.name.lower()}/{name} created")


async def _forget(cluster: Cluster, address: Address) -> None:
    """A VM that has lost its last good backup makes another at once, if it has a schedule."""
    namespace, path = address.namespace, VirtualMachineBackup.__kind__.path
    with suppress(NotServed):
        for each in await cluster.list_objects(path, namespace, ""):
            if field_of(each, "status", "id") == address.id:
                names = each["metadata"]
                await cluster.delete(path, namespace, names["name"], names["uid"])
        vm = await cluster.get(vm_lookup.VMS, namespace, address.vm)
        if field_of(vm, "status", "backups", "lastGood") == address.id:
            patch = {"status": {"backups": {"lastGood": None, "lastGoodAt": None}}}
            await cluster.patch_status(vm_lookup.VMS, namespace, address.vm, patch)
