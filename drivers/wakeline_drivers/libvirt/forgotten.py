"""Servers whose volumes are in the pool, and whose domain the host has forgotten."""

import uuid
import xml.etree.ElementTree as ET
from datetime import UTC, datetime

from wakeline.drivers.protocol import UNKNOWN, Blueprint, Owner, Server, Size
from wakeline_drivers.libvirt import definitions, endings, saved_definitions, volumes
from wakeline_drivers.libvirt.definitions import Machine, Notes, Platform
from wakeline_drivers.libvirt.storage import Pool
from wakeline_drivers.libvirt.trees import add, child, drop


def disks(pool: Pool, server_name: str) -> list[str]:
    """The volumes that hold a guest's data: its disk, and its snapshots."""
    return [each for each in pool.names(f"{server_name}.") if each.endswith(definitions.DISK)]


def server(pool: Pool, server_name: str, owner: Owner | None = None) -> Server | None:
    """Without a saved definition, only the caller can say who its `owner` is."""
    if not disks(pool, server_name):
        return None
    if (root := saved_definitions.load(pool, server_name)) is None:
        if owner is None:
            return None
        return Server(
            _id(server_name),
            owner,
            "stopped",
            Size(0, 0),
            UNKNOWN,
            ending=endings.FORGOTTEN,
            is_forgotten=True,
        )
    notes = definitions.notes_in(root)
    ending = endings.stored(root, notes.get("started", ""))
    return Server(
        id=root.findtext("uuid", ""),
        owner=Owner(**notes["owner"]),
        state="stopped",  # Never "created": it may have run since this was saved.
        size=Size(**notes["size"]),
        revision=notes["revision"],
        started=datetime.fromisoformat(notes["started"]) if "started" in notes else None,
        ending=ending or endings.FORGOTTEN,
        snapshots=list(notes.get("snapshots", ())) or None,
        has_moved=ending == endings.MOVED or None,
        is_forgotten=True,
    )


def definition(
    pool: Pool, owner: Owner, blueprint: Blueprint, machine: Machine, platform: Platform
) -> ET.Element:
    """A domain over the volumes that are there. Its notes account for each, so that none goes."""
    name = owner.server_name
    if (root := saved_definitions.load(pool, name)) is not None:
        drop(child(root, "devices"), "emulator")  # A new system may have it elsewhere.
        definitions.relocate(root, machine, platform)
    else:
        root = definitions.new(name, blueprint, machine, platform)
        add(root, "uuid", _id(name))
        notes = definitions.first_notes(owner, blueprint)
        definitions.set_notes(root, notes | {"revision": blueprint.revision})
    notes = definitions.notes_in(root)
    present = [each for each in disks(pool, name) if not volumes.is_a_copy(each)]
    if definitions.disk_of(root) not in present:  # A restore has given it another.
        candidates = [each for each in present if not each.startswith(f"{name}.snapshot-")]
        if candidates:
            disk = max(candidates, key=pool.modified)
            definitions.set_disk(root, pool.folder, disk)
            notes["base"] = pool.base_of(disk)
    snapshots: Notes = notes.get("snapshots", {})
    known = {volume for each in snapshots.values() for volume in volumes.of_entry(each).values()}
    known.add(definitions.disk_of(root))
    for volume in sorted(set(present) - known):
        snapshots[_id(volume)] = {"volume": volume, "state": "complete"}
    notes.setdefault("started", datetime.now(UTC).isoformat())
    definitions.set_notes(root, notes | {"snapshots": snapshots or None})
    return root


def _id(name: str) -> str:
    """The same on every worker."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, name))
