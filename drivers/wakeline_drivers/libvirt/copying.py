"""Copies of all of a guest's disks at one instant. Each disk's is a volume that needs no other.

A running guest is copied by a backup job, which keeps the disks as they were at the job's start.

The domain's notes have an entry for each copy, written before its volumes are made:

state       meaning
freezing    the guest may be frozen, and a backup job may have begun
starting    a backup job may have begun
copying     a backup job has begun, and the guest is thawed
cloning     some worker is copying the disks of a stopped guest
complete    the volumes are whole
"""

import xml.etree.ElementTree as ET
from datetime import UTC, datetime
from typing import Any, Literal

import libvirt

from wakeline import PermanentError
from wakeline.drivers.abilities import QUEUED, ROOT, Copy, Progress
from wakeline.drivers.protocol import Server
from wakeline_drivers.libvirt import definitions, guest, space, volumes
from wakeline_drivers.libvirt.connection import Connection, unless
from wakeline_drivers.libvirt.definitions import Notes
from wakeline_drivers.libvirt.host import Host, configuration, notes_of
from wakeline_drivers.libvirt.jobs import Job
from wakeline_drivers.libvirt.storage import Pool
from wakeline_drivers.libvirt.trees import add, text

STILL_BEING_COPIED = libvirt.VIR_ERR_OPERATION_INVALID

_NOT_RUNNING = libvirt.VIR_ERR_OPERATION_INVALID
_LAST_JOB = libvirt.VIR_DOMAIN_JOB_STATS_COMPLETED | libvirt.VIR_DOMAIN_JOB_STATS_KEEP_COMPLETED


class Copier:
    """`note` says which copies: the snapshots, or the one that is to leave the host."""

    def __init__(self, connection: Connection, note: Literal["snapshots", "outgoing"]) -> None:
        self._connection, self._note_name = connection, note
        self._clones: dict[str, Job] = {}
        """By volume. Each try has a volume of its own, so no job can vouch for another's."""

    def entries(self, domain: Any) -> Notes:
        return dict(notes_of(domain).get(self._note_name, {}))

    def take(self, host: Host, server: Server, id: str) -> Copy:
        domain = host.require(server)
        entry = self.entries(domain).get(id, {})
        state = entry.get("state")
        if state == "freezing":
            guest.thaw(domain)
        if backup := _backup_job(domain):
            if state != "copying":  # Nobody knows whether the guest was frozen for this one.
                unless(_NOT_RUNNING, domain.abortJob)
            return Copy(Progress(backup.get("disk_processed", 0), backup.get("disk_total")))
        if state == "cloning" and (clone := self._clones.get(entry["volume"])):
            if clone.is_running:
                return Copy(Progress(_length(host, entry)))
            del self._clones[entry["volume"]]
            if clone.error:
                raise clone.error
        elif state != "complete" and not (state == "copying" and _backup_succeeded(domain)):
            # Many schedules name the same minute. One at a time, each sees the room left.
            if self._note_name == "outgoing" and _is_copying_another(host):
                return Copy(QUEUED)
            self._begin(host, domain, id)
            return Copy(Progress())
        if state != "complete":
            self._note(host, domain, id, entry | {"state": "complete"})
        length = _length(host, entry)
        return Copy(
            Progress(length, length, is_complete=True),
            entry.get("frozen", False),
            datetime.fromisoformat(entry["taken"]) if "taken" in entry else None,
            entry.get("sizes", {}),
        )

    def take_only(self, host: Host, server: Server, id: str) -> Copy:
        """As `take`, in the place of any other copy."""
        for other in self.entries(host.require(server)).keys() - {id}:
            self.delete(host, server, other)
        return self.take(host, server, id)

    def delete(self, host: Host, server: Server, id: str) -> None:
        if (domain := host.domain(server)) is None:
            return
        if entry := self.entries(domain).get(id):
            if entry["state"] == "freezing":
                guest.thaw(domain)
            if entry["state"] != "complete" and _backup_job(domain):
                unless(_NOT_RUNNING, domain.abortJob)
            host.delete_unused(domain, without=id)  # First, so that a failure is tried again.
            self._clones.pop(entry["volume"], None)
            self._note(host, domain, id, None)

    def _begin(self, host: Host, domain: Any, id: str) -> None:
        try:
            host.delete_unused(domain, without=id)
        except libvirt.libvirtError as error:
            if error.get_error_code() != STILL_BEING_COPIED:
                raise
            return  # The daemon goes on with a dead worker's copy, and tells nobody how it ends.
        disks = definitions.volumes_of(configuration(domain))
        space.require(host.pool, sum(space.size_of_a_copy(host.pool, x) for x in disks.values()))
        entry = self._new_entry(host, domain)
        if domain.isActive():
            self._back_up(host, domain, id, entry)
            return
        self._note(host, domain, id, entry | {"state": "cloning"})

        def clone() -> None:
            with self._connection.apart() as link:
                pool = Pool.named(link, host.machine.pool)
                for name, volume in volumes.of_entry(entry).items():
                    pool.clone_disk(disks[name], volume, entry["sizes"][name])

        self._clones[entry["volume"]] = Job(clone)

    def _new_entry(self, host: Host, domain: Any) -> Notes:
        root = configuration(domain)
        prefixes = volumes.prefixes(root)

        def new_volume(disk: str) -> str:
            if self._note_name == "snapshots":  # They go with the server, whichever disk it is.
                return volumes.new_name(prefixes[ROOT], "snapshot")
            return volumes.new_name(prefixes[disk], "copy")

        data = definitions.data_disks_of(root)
        return {
            "volume": new_volume(ROOT),
            "data": {x.name: {"volume": new_volume(x.name), "id": x.id} for x in data},
            "sizes": {name: host.capacity(domain, name) for name in prefixes},
            "taken": datetime.now(UTC).isoformat(),
        }

    def _back_up(self, host: Host, domain: Any, id: str, entry: Notes) -> None:
        has_agent = guest.agent_answers(domain)
        self._note(host, domain, id, entry | {"state": "freezing" if has_agent else "starting"})
        devices = definitions.devices_of(configuration(domain))
        listed = add(root := ET.Element("domainbackup"), "disks")
        for name, volume in volumes.of_entry(entry).items():
            host.pool.create_disk(volume, entry["sizes"][name])
            disk = add(listed, "disk", name=devices[name], type="file")
            add(disk, "target", file=f"{host.pool.folder}/{volume}")
            add(disk, "driver", type="qcow2")
        try:
            frozen = has_agent and guest.freeze(domain)
            domain.backupBegin(text(root), None, libvirt.VIR_DOMAIN_BACKUP_BEGIN_REUSE_EXTERNAL)
        finally:
            if has_agent:
                guest.thaw(domain)
        self._note(host, domain, id, entry | {"state": "copying", "frozen": frozen})

    def _note(self, host: Host, domain: Any, id: str, entry: Notes | None) -> None:
        entries = {name: x for name, x in (self.entries(domain) | {id: entry}).items() if x}
        host.note(domain, **{self._note_name: entries or None})


def _length(host: Host, entry: Notes) -> int:
    return sum(host.pool.length(each) or 0 for each in volumes.of_entry(entry).values())


def _is_copying_another(host: Host) -> bool:
    running = host.link.listAllDomains(libvirt.VIR_CONNECT_LIST_DOMAINS_ACTIVE)
    ours = (each for each in running if each.name().startswith("wl-"))
    return any(notes_of(each).get("outgoing") and _backup_job(each) for each in ours)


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
