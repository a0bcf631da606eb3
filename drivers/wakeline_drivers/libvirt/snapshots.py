"""Restoring a guest's disks from a snapshot.

The root disk is laid over the snapshot's own volume. A data disk outlives the server and its
snapshots, so it gets a copy first.
"""

from typing import Any

import libvirt

from wakeline import PermanentError
from wakeline.drivers.abilities import COMPLETE, Progress
from wakeline.drivers.protocol import Server
from wakeline_drivers.libvirt import receiving, space, volumes
from wakeline_drivers.libvirt.connection import Connection
from wakeline_drivers.libvirt.copying import STILL_BEING_COPIED
from wakeline_drivers.libvirt.definitions import Notes
from wakeline_drivers.libvirt.host import Host, notes_of
from wakeline_drivers.libvirt.jobs import Job
from wakeline_drivers.libvirt.storage import Pool


class Restores:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._clones: dict[str, Job] = {}

    def prepare(self, host: Host, server: Server, id: str, token: str) -> Progress:
        domain = host.require(server)
        received = receiving.incoming(domain, token)
        for disk, original in _data_disks(server, _entry(host, domain, id)).items():
            if disk in received["complete"]:
                continue
            place, volume = receiving.Place(server, token, disk), received["volumes"].get(disk)
            if (clone := self._clones.get(volume)) is None:
                self._begin(host, place, original)
                return Progress()
            if clone.is_running:
                return Progress(host.pool.length(volume) or 0, host.pool.length(original))
            del self._clones[volume]
            if clone.error:
                raise clone.error
            receiving.finish(host, place, volume)
        return COMPLETE

    def _begin(self, host: Host, place: receiving.Place, original: str) -> None:
        try:
            volume = receiving.announce(host, place)
        except libvirt.libvirtError as error:
            if error.get_error_code() != STILL_BEING_COPIED:
                raise
            return
        space.require(host.pool, host.pool.length(original) or 0)

        def clone() -> None:
            with self._connection.apart() as link:
                pool = Pool.named(link, host.machine.pool)
                pool.clone_disk(original, volume, pool.require(original).info()[1])

        self._clones[volume] = Job(clone)


def restore(host: Host, server: Server, id: str, token: str) -> Server | None:
    domain = host.require(server)
    if token in receiving.restores(domain):
        return receiving.restore(host, server, token)
    return receiving.restore(host, server, token, _entry(host, domain, id)["volume"])


def _entry(host: Host, domain: Any, id: str) -> Notes:
    entry: Notes = notes_of(domain).get("snapshots", {}).get(id, {})
    is_complete = entry.get("state") == "complete"
    if not (is_complete and all(map(host.pool.length, volumes.of_entry(entry).values()))):
        raise PermanentError("its host does not have that snapshot", reason="NoSnapshot")
    return entry


def _data_disks(server: Server, entry: Notes) -> dict[str, str]:
    """The snapshot's volume of each data disk that the server has now, under whichever name."""
    by_id = {each["id"]: each["volume"] for each in entry.get("data", {}).values()}
    return {each.name: by_id[each.id] for each in server.data_disks or () if each.id in by_id}
