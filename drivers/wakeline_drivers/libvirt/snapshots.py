"""Snapshots of a guest's disk. Each is a full copy in a volume of its own, so none needs another.

A running guest is copied by a backup job, which keeps the disk as it was at the job's start. A
restore lays a new, empty disk over the copy, and puts that in the old disk's place.

The domain's notes have an entry for each snapshot, written before its volume is made:

state       meaning
freezing    the guest may be frozen, and a backup job may have begun
starting    a backup job may have begun
copying     a backup job has begun, and the guest is thawed
cloning     some worker is copying the disk of a stopped guest
complete    the volume is whole
"""

import secrets
import xml.etree.ElementTree as ET
from typing import Any

import libvirt

from wakeline import PermanentError, ReconcileError
from wakeline.drivers.abilities import Progress, Snapshot
from wakeline.drivers.protocol import Server
from wakeline_drivers.libvirt import definitions, guest
from wakeline_drivers.libvirt.connection import Connection, unless
from wakeline_drivers.libvirt.definitions import Notes
from wakeline_drivers.libvirt.host import Host, configuration, notes_of
from wakeline_drivers.libvirt.jobs import Job
from wakeline_drivers.libvirt.storage import Pool
from wakeline_drivers.libvirt.trees import add, text

_NOT_RUNNING = libvirt.VIR_ERR_OPERATION_INVALID
_STILL_BEING_COPIED = libvirt.VIR_ERR_OPERATION_INVALID
_RESTORES_REMEMBERED = 100
"""A cluster that is restored from a backup may ask for one of them again."""
_LAST_JOB = libvirt.VIR_DOMAIN_JOB_STATS_COMPLETED | libvirt.VIR_DOMAIN_JOB_STATS_KEEP_COMPLETED


class Snapshots:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._clones: dict[str, Job] = {}
        """By volume. Each try has a volume of its own, so no job can vouch for another's."""

    def take(self, host: Host, server: Server, id: str) -> Snapshot:
        domain = host.require(server)
        entry = notes_of(domain).get("snapshots", {}).get(id, {})
        state = entry.get("state")
        if state == "freezing":
            guest.thaw(domain)
        if backup := _backup_job(domain):
            if state != "copying":  # Nobody knows whether the guest was frozen for this one.
                unless(_NOT_RUNNING, domain.abortJob)
            return Snapshot(Progress(backup.get("disk_processed", 0), backup.get("disk_total")))
        if state == "cloning" and (clone := self._clones.get(entry["volume"])):
            if clone.is_running:
                return Snapshot(Progress())
            del self._clones[entry["volume"]]
            if clone.error:
                raise clone.error
        elif state != "complete" and not (state == "copying" and _backup_succeeded(domain)):
            self._begin(host, domain, id)
            return Snapshot(Progress())
        if state != "complete":
            _note(host, domain, id, entry | {"state": "complete"})
        length = host.pool.length(entry["volume"]) or 0
        return Snapshot(Progress(length, length, is_complete=True), entry.get("frozen", False))

    def delete(self, host: Host, server: Server, id: str) -> None:
        if (domain := host.domain(server)) is None:
            return
        if entry := notes_of(domain).get("snapshots", {}).get(id):
            if entry["state"] == "freezing":
                guest.thaw(domain)
            if entry["state"] != "complete" and _backup_job(domain):
                unless(_NOT_RUNNING, domain.abortJob)
            _delete_unused(host, domain, without=id)  # First, so that a failure is tried again.
            self._clones.pop(entry["volume"], None)
            _note(host, domain, id, None)

    def _begin(self, host: Host, domain: Any, id: str) -> None:
        try:
            _delete_unused(host, domain, without=id)
        except libvirt.libvirtError as error:
            if error.get_error_code() != _STILL_BEING_COPIED:
                raise
            return  # The daemon goes on with a dead worker's copy, and tells nobody how it ends.
        volume = _new_volume(domain, "snapshot")
        capacity = host.capacity(domain)
        if domain.isActive():
            _back_up(host, domain, id, volume, capacity)
            return
        _note(host, domain, id, {"volume": volume, "state": "cloning"})
        disk = definitions.disk_of(configuration(domain))

        def clone() -> None:
            with self._connection.apart() as link:
                Pool.named(link, host.machine.pool).clone_disk(disk, volume, capacity)

        self._clones[volume] = Job(clone)


def restore(host: Host, server: Server, id: str, token: str) -> Server | None:
    domain = host.require(server)
    notes = notes_of(domain)
    earlier = list(filter(None, [*notes.get("restoredEarlierBy", ()), notes.get("restoredBy")]))
    if token not in earlier:
        entry = notes.get("snapshots", {}).get(id, {})
        if entry.get("state") != "complete" or not host.pool.length(entry["volume"]):
            raise PermanentError("its host does not have that snapshot", reason="NoSnapshot")
        if domain.isActive():
            raise ReconcileError("the guest is still running", reason="Busy")
        disk = _new_volume(domain, "disk")
        capacity = max(server.disk or 0, host.pool.require(entry["volume"]).info()[1])
        domain = host.note(domain, nextDisk=disk)
        host.pool.create_disk(disk, capacity, base=host.pool.require(entry["volume"]))
        if domain.hasManagedSaveImage():  # That memory belongs with the old disk.
            domain.managedSaveRemove()
        root = configuration(domain)
        definitions.set_disk(root, host.pool.folder, disk)
        domain = host.redefine(
            root,
            restoredBy=token,
            restoredEarlierBy=earlier[-_RESTORES_REMEMBERED:] or None,
            base=entry["volume"],
            nextDisk=None,
        )
    _delete_unused(host, domain)
    return host.describe(domain)


def _back_up(host: Host, domain: Any, id: str, volume: str, capacity: int) -> None:
    has_agent = guest.agent_answers(domain)
    _note(host, domain, id, {"volume": volume, "state": "freezing" if has_agent else "starting"})
    host.pool.create_disk(volume, capacity)
    root = ET.Element("domainbackup")
    disk = add(add(root, "disks"), "disk", name=definitions.ROOT_DEVICE, type="file")
    add(disk, "target", file=f"{host.pool.folder}/{volume}")
    add(disk, "driver", type="qcow2")
    try:
        frozen = has_agent and guest.freeze(domain)
        domain.backupBegin(text(root), None, libvirt.VIR_DOMAIN_BACKUP_BEGIN_REUSE_EXTERNAL)
    finally:
        if has_agent:
            guest.thaw(domain)
    _note(host, domain, id, {"volume": volume, "state": "copying", "frozen": frozen})


def _backup_job(domain: Any) -> Notes | None:
    stats: Notes = unless(_NOT_RUNNING, domain.jobStats) or {}
    return stats if stats.get("operation") == libvirt.VIR_DOMAIN_JOB_OPERATION_BACKUP else None


def _backup_succeeded(domain: Any) -> bool:
    """False if the daemon has forgotten, or the guest has stopped. It is then taken again."""
    stats = unless(_NOT_RUNNING, lambda: domain.jobStats(_LAST_JOB)) or {}
    if stats.get("operation") != libvirt.VIR_DOMAIN_JOB_OPERATION_BACKUP:
        return False
    if stats["type"] == libvirt.VIR_DOMAIN_JOB_FAILED and domain.isActive():
        why = stats.get("errmsg", "libvirt does not say why")
        raise PermanentError(f"the copy failed: {why}", reason="CopyFailed")
    return bool(stats["type"] == libvirt.VIR_DOMAIN_JOB_COMPLETED)


def _new_volume(domain: Any, use: str) -> str:
    return f"{domain.name()}.{use}-{secrets.token_hex(4)}{definitions.DISK}"


def _note(host: Host, domain: Any, id: str, entry: Notes | None) -> None:
    root = configuration(domain)
    entries = definitions.notes_in(root).get("snapshots", {}) | {id: entry}
    host.redefine(root, snapshots={name: each for name, each in entries.items() if each} or None)


def _delete_unused(host: Host, domain: Any, without: str | None = None) -> None:
    """A deleted snapshot's volume stays for as long as the disk is laid over it."""
    volumes = host.pool.names(f"{domain.name()}.")  # Before the notes, which announce each new one.
    root = configuration(domain)
    notes = definitions.notes_in(root)
    used = {definitions.disk_of(root), notes.get("base"), notes.get("nextDisk")}
    used |= {entry["volume"] for id, entry in notes.get("snapshots", {}).items() if id != without}
    host.pool.delete(*(x for x in volumes if x.endswith(definitions.DISK) and x not in used))
