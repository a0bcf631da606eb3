"""Disks that outlive a server: finding, attaching, growing and removing them."""

import xml.etree.ElementTree as ET
from dataclasses import asdict, replace

import libvirt

from wakeline import ReconcileError
from wakeline.drivers.abilities import DiskOnHost
from wakeline.drivers.protocol import DataDisk, Owner, Server
from wakeline_drivers.libvirt import definitions, qcow2, resizing, volumes
from wakeline_drivers.libvirt.connection import unless
from wakeline_drivers.libvirt.host import Host, configuration


def find(host: Host, id: str) -> DiskOnHost | None:
    host.pool.refresh()  # A pool that was just mounted does not list its files yet.
    if not (found := _volumes(host, id)):
        return None
    sizes = {each: host.pool.require(each).info()[1] for each in found}
    is_empty = all(
        not host.pool.base_of(each) and (host.pool.length(each) or 0) <= qcow2.length_when_new(size)
        for each, size in sizes.items()
    )
    return DiskOnHost(max(sizes.values()), is_empty, _user_of(host, id))


def set_disks(host: Host, server: Server, wanted: list[DataDisk]) -> Server | None:
    domain = host.require(server)
    root = configuration(domain)
    before = {(each.name, each.id): each for each in definitions.data_disks_of(root)}
    after = {(each.name, each.id): each for each in wanted}
    if before.keys() != after.keys():
        if domain.isActive() or domain.hasManagedSaveImage():
            raise ReconcileError("its disks can change only while it is shut off", reason="Busy")
        host.delete_unused(domain)  # Once a disk is detached, nothing says which volume is its own.
        for name, _ in before.keys() - after.keys():
            definitions.detach(root, name)
        for disk in (each for key, each in after.items() if key not in before):
            definitions.attach(root, host.pool.folder, _volume_for(host, server, disk), disk.name)
        # With no size yet, so that the disks are grown if this is cut short.
        attached = [asdict(before.get(key, replace(x, size=0))) for key, x in after.items()]
        domain = host.redefine(root, dataDisks=attached or None)
    for disk in wanted:
        resizing.grow(host, domain, disk.name, disk.size)
    return host.describe(host.note(domain, dataDisks=[*map(asdict, wanted)] or None))


def remove(host: Host, id: str) -> None:
    if user := _user_of(host, id):
        raise _in_use(user)
    host.pool.refresh()
    host.delete_data_disk(id)


def _volume_for(host: Host, server: Server, disk: DataDisk) -> str:
    if (user := _user_of(host, disk.id)) not in (None, server.owner):
        raise _in_use(user)
    match _volumes(host, disk.id):
        case [volume]:
            return volume
        case []:
            volume = volumes.new_name(volumes.prefix_of_data_disk(disk.id), "disk")
            host.pool.create_disk(volume, disk.size)
            return volume
        case several:
            raise ReconcileError(
                f"the disk {disk.name} has several volumes, and only one is its own: move the "
                f"others out of the pool. They are {', '.join(several)}",
                reason="SeveralVolumes",
            )


def _volumes(host: Host, id: str) -> list[str]:
    return sorted(filter(volumes.is_a_disk, host.pool.names(volumes.prefix_of_data_disk(id))))


def _user_of(host: Host, id: str) -> Owner | None:
    for domain in (each for each in host.link.listAllDomains() if each.name().startswith("wl-")):
        root: ET.Element | None = unless(libvirt.VIR_ERR_NO_DOMAIN, lambda: configuration(domain))  # noqa: B023
        if root is not None and any(each.id == id for each in definitions.data_disks_of(root)):
            return Owner(**definitions.notes_in(root)["owner"])
    return None


def _in_use(user: Owner | None) -> ReconcileError:
    assert user is not None
    return ReconcileError(
        f"the disk is attached to a server of {user.namespace}/{user.name}: if no VM uses that, "
        "remove it with `wakeline kept remove`",
        reason="DiskInUse",
    )
