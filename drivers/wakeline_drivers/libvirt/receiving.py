"""New contents for a server's disks, and the one step in which they replace the old.

Each arrives in a volume that the note `incoming` announces. A new, empty disk is then laid over it.
"""

from typing import Any, NamedTuple

from wakeline import PermanentError, ReconcileError
from wakeline.drivers.abilities import ROOT
from wakeline.drivers.protocol import Server
from wakeline_drivers.libvirt import definitions, space, volumes
from wakeline_drivers.libvirt.definitions import Notes
from wakeline_drivers.libvirt.host import Host, configuration, notes_of

_RESTORES_REMEMBERED = 100
"""A cluster that is restored from a backup may ask for one of them again."""


class Place(NamedTuple):
    server: Server
    token: str
    disk: str


def incoming(domain: Any, token: str) -> Notes:
    """What it has for this token: the `volumes` by disk, and which disks are `complete`."""
    entry: Notes = notes_of(domain).get("incoming", {})
    return entry if entry.get("token") == token else {"token": token, "volumes": {}, "complete": []}


def announce(host: Host, place: Place) -> str:
    """The name of a new volume, which takes the place of any earlier one for that disk."""
    domain = host.require(place.server)
    entry = incoming(domain, place.token)
    volume = volumes.new_name(volumes.prefixes(configuration(domain))[place.disk], "copy")
    entry["volumes"][place.disk] = volume
    entry["complete"] = [each for each in entry["complete"] if each != place.disk]
    host.delete_unused(host.note(domain, incoming=entry))
    return volume


def file_for(host: Host, place: Place, length: int) -> str:
    """An empty file to write to, or the one that has been begun."""
    volume = incoming(host.require(place.server), place.token)["volumes"].get(place.disk)
    space.require(host.pool, length - ((volume and host.pool.length(volume)) or 0))
    host.pool.create_file(volume := volume or announce(host, place))
    return volume


def finish(host: Host, place: Place, volume: str) -> None:
    host.pool.flush(volume)
    domain = host.require(place.server)
    entry = incoming(domain, place.token)
    if entry["volumes"].get(place.disk) != volume:
        raise ReconcileError("another worker has begun the disk again", reason="Busy")
    host.note(domain, incoming=entry | {"complete": sorted({*entry["complete"], place.disk})})


def drop(host: Host, server: Server) -> None:
    domain = host.domain(server)
    if token := domain and notes_of(domain).get("incoming", {}).get("token"):
        # The note stays until the volumes have gone, so that a failure is tried again.
        emptied = {"token": token, "volumes": {}, "complete": []}
        host.delete_unused(host.note(domain, incoming=emptied, nextDisks=None))
        host.note(domain, incoming=None)


def restores(domain: Any) -> list[str]:
    notes = notes_of(domain)
    return list(filter(None, [*notes.get("restoredEarlierBy", ()), notes.get("restoredBy")]))


def restore(host: Host, server: Server, token: str, root_disk: str | None = None) -> Server | None:
    """From what it has received. `root_disk` is a snapshot's volume, which needs no copy."""
    domain = host.require(server)
    if token not in (earlier := restores(domain)):
        entry = incoming(domain, token)
        bases = entry["volumes"] | ({ROOT: root_disk} if root_disk else {})
        if ROOT not in bases or set(entry["complete"]) != set(entry["volumes"]):
            raise PermanentError("its host has not received all the disks", reason="CopyFailed")
        earlier = earlier[-_RESTORES_REMEMBERED:]
        domain = swap(host, domain, bases, restoredBy=token, restoredEarlierBy=earlier or None)
    host.delete_unused(domain)
    return host.describe(domain)


def swap(host: Host, domain: Any, bases: dict[str, str], **notes: object) -> Any:
    """`bases` has a volume for each disk that is replaced. The old disks are unused afterwards."""
    if domain.isActive():
        raise ReconcileError("the guest is still running", reason="Busy")
    root = configuration(domain)
    prefixes = volumes.prefixes(root)
    sizes = {each.name: each.size for each in definitions.data_disks_of(root)}
    sizes[ROOT] = host.root_size(domain) or 0
    disks = {name: volumes.new_name(prefixes[name], "disk") for name in bases}
    domain = host.note(domain, nextDisks=list(disks.values()))
    for name, volume in disks.items():
        base = host.pool.require(bases[name])
        host.pool.create_disk(volume, sizes[name] or base.info()[1], base)
    if domain.hasManagedSaveImage():  # That memory belongs with the old disks.
        domain.managedSaveRemove()
    root = configuration(domain)
    for name, volume in disks.items():
        definitions.set_disk(root, host.pool.folder, volume, name)
    over = {"nextDisks": None, "incoming": None, "blank": None}
    return host.redefine(root, base=bases[ROOT], **over, **notes)
