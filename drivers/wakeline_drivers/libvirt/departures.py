"""What goes to a migration's target through the worker, and how the target takes it in.

That is the cloud-init disk and the snapshots. For a stopped guest it is also a copy of each disk.
"""

import xml.etree.ElementTree as ET
from dataclasses import dataclass, replace
from typing import Any

from wakeline import PermanentError
from wakeline.drivers.abilities import ROOT, Progress
from wakeline.drivers.protocol import Owner
from wakeline_drivers.libvirt import definitions, receiving, volumes
from wakeline_drivers.libvirt.connection import Connection
from wakeline_drivers.libvirt.copying import Copier
from wakeline_drivers.libvirt.definitions import Notes, Platform
from wakeline_drivers.libvirt.host import Host, configuration, notes_of
from wakeline_drivers.libvirt.jobs import Job
from wakeline_drivers.libvirt.storage import Pool

_LOG_TO_KEEP = 2**20
_LIVE = "live"
_MOVE = "move as of "


@dataclass(frozen=True)
class Departure:
    """What the target needs to know of the guest."""

    root: ET.Element
    sizes: dict[str, int]
    """Of each disk, by its name."""
    copy: str | None
    """For a stopped guest, the id of the copy of its disks."""
    files: dict[str, int]
    """The volumes that libvirt does not copy, with their lengths."""
    log: bytes


class Shipment:
    """Copies files from one pool to another, and reads them back. It goes on from their ends."""

    def __init__(self, files: dict[str, int], *ends: tuple[Connection, str]) -> None:
        self.files, self._done = files, 0
        self.job = Job(lambda: self._run(*ends))

    @property
    def progress(self) -> Progress:
        return Progress(self._done, 2 * sum(self.files.values()))

    def _run(self, source: tuple[Connection, str], target: tuple[Connection, str]) -> None:
        with source[0].apart() as ours, target[0].apart() as theirs:
            here, there = Pool.named(ours, source[1]), Pool.named(theirs, target[1])
            for name, length in self.files.items():
                self._done += (offset := there.length(name) or 0)
                if offset < length:
                    there.write(name, offset, map(self._counted, here.read(name, offset, length)))
                pairs = zip(here.read(name, 0, length), there.read(name, 0, length), strict=True)
                if any(self._counted(original) != copy for original, copy in pairs):
                    why = f"the target has stored other bytes than it got, in {name}"
                    raise PermanentError(why, reason="MigrationFailed")

    def _counted(self, chunk: bytes) -> bytes:
        self._done += len(chunk)
        return chunk


def of(host: Host, owner: Owner, outgoing: Copier) -> Departure | Progress:
    """Or how far the copy of a stopped guest's disks has got."""
    server = host.find(owner)
    if server is None or server.state == "paused":
        raise _cannot("its guest is paused, or gone")
    domain, copy = host.require(server), None
    if server.state != "running":
        if domain.hasManagedSaveImage():
            raise _cannot("its host has saved its memory, which would be lost: start it first")
        taken = outgoing.take_only(host, server, copy := _id_of_its_copy(host, domain))
        if not taken.progress.is_complete:
            return replace(taken.progress, total=None)
    root = configuration(domain)
    notes = definitions.notes_in(root)
    entries = [*notes.get("snapshots", {}).values(), *([notes["outgoing"][copy]] if copy else [])]
    names = [owner.server_name + definitions.SEED]
    names += (volume for each in entries for volume in volumes.of_entry(each).values())
    lengths = {name: host.pool.length(name) for name in names}
    log = owner.server_name + definitions.SERIAL_LOG
    end = host.log_pool.length(log) or 0
    return Departure(
        root,
        {name: host.capacity(domain, name) for name in definitions.volumes_of(root)},
        copy,
        {name: length for name, length in lengths.items() if length is not None},
        b"".join(host.log_pool.read(log, max(0, end - _LOG_TO_KEEP), end)),
    )


def receive(host: Host, owner: Owner, departure: Departure) -> None:
    """Every file is made here, so that a late copy can leak none."""
    if (present := host.find(owner)) is None:
        _define(host, owner, departure)
    elif present.revision or present.is_forgotten:
        raise PermanentError("the target already has a server of this VM", reason="NameTaken")
    _waiting(host, owner, departure.copy or _LIVE)
    for name, volume in definitions.volumes_of(departure.root).items():
        if not departure.copy and host.pool.find(volume) is None:
            host.pool.create_disk(volume, departure.sizes[name])
    if host.log_pool.create_file(log := owner.server_name + definitions.SERIAL_LOG):
        host.log_pool.write(log, 0, [departure.log])
    for name in departure.files:
        host.pool.create_file(name)


def expect_live(host: Host, owner: Owner) -> Platform:
    _flush(host, _waiting(host, owner, _LIVE))
    return host.platform


def last_look(host: Host, owner: Owner) -> Notes:
    """The notes of a stopped guest, if its copy is still of its disks as they are."""
    server = host.find(owner)
    if server is None or (domain := host.require(server)).isActive():
        raise _cannot("its guest is paused, or gone")
    if server.copied_for != _id_of_its_copy(host, domain):
        raise _has_changed()
    return notes_of(domain)


def arrive_stopped(host: Host, owner: Owner, notes: Notes) -> None:
    [(copy, entry)] = notes["outgoing"].items()
    lasting = {name: notes.get(name) for name in ("revision", "started", "snapshots")}
    domain = host.note(_waiting(host, owner, copy), disk=notes.get("disk") or entry["sizes"][ROOT])
    if not all(map(host.pool.length, (bases := volumes.of_entry(entry)).values())):
        raise _has_changed()
    _flush(host, domain)
    receiving.swap(host, domain, bases, arriving=None, outgoing=None, **lasting)


def note_the_move(host: Host, owner: Owner) -> None:
    """So that it never starts here. libvirt itself tells that of a guest that left running."""
    server = host.find(owner)
    if server and (copy := server.copied_for or "").startswith(_MOVE):
        host.note(host.require(server), movedAsOf=float(copy.removeprefix(_MOVE)))


def _define(host: Host, owner: Owner, departure: Departure) -> None:
    root = departure.root
    for disk in definitions.data_disks_of(root):
        if host.pool.names(volumes.prefix_of_data_disk(disk.id)):
            raise _cannot(
                f"the target already has a copy of its disk {disk.name}. If `wakeline kept list` "
                "shows a server with it, remove that first"
            )
    host.delete_remains(owner.server_name)
    definitions.relocate(root, host.machine, host.platform)
    not_yet = dict.fromkeys(("started", "snapshots", "movedAsOf"))
    host.redefine(root, revision="", arriving=departure.copy or _LIVE, **not_yet)


def _flush(host: Host, domain: Any) -> None:
    """What it has got through the worker, before the source's copy can go."""
    for prefix in volumes.prefixes(configuration(domain)).values():
        for name in host.pool.names(prefix):
            if name.endswith(definitions.DISK) and not volumes.is_a_disk(name):
                host.pool.flush(name)


def _waiting(host: Host, owner: Owner, expected: str) -> Any:
    if (server := host.find(owner)) is None:
        raise _cannot("the target is not prepared")
    if notes_of(domain := host.require(server)).get("arriving", _LIVE) != expected:
        raise _has_changed()
    return domain


def _id_of_its_copy(host: Host, domain: Any) -> str:
    """Any write makes it another, so no copy can outlast what it is of."""
    return f"{_MOVE}{host.last_write(configuration(domain))!r}"


def _has_changed() -> PermanentError:
    return _cannot("its guest was started or stopped meanwhile")


def _cannot(why: str) -> PermanentError:
    return PermanentError(why, reason="MigrationFailed")
