"""Which volumes are a server's or a data disk's, and which of them are no longer needed.

name                          what it is
<server>.qcow2                the root disk, as it was created
<prefix>.disk-<id>.qcow2      a data disk, or a root disk that has been restored or moved
<server>.snapshot-<id>.qcow2  one disk of a snapshot
<prefix>.copy-<id>.qcow2      a copy that is leaving or arriving, or that a disk is laid over

The prefix is the server's name for a root disk, and `wl-disk-<id>` for a data disk. So nothing that
a data disk needs goes with a server.
"""

import secrets
import xml.etree.ElementTree as ET
from collections.abc import Callable
from typing import Literal

from wakeline.drivers.abilities import ROOT
from wakeline_drivers.libvirt import definitions
from wakeline_drivers.libvirt.definitions import Notes
from wakeline_drivers.libvirt.storage import Pool

Use = Literal["disk", "snapshot", "copy"]


def prefix_of_data_disk(id: str) -> str:
    return f"wl-disk-{id}."


def prefixes(root: ET.Element) -> dict[str, str]:
    """By the name of each disk."""
    data = {each.name: prefix_of_data_disk(each.id) for each in definitions.data_disks_of(root)}
    return {ROOT: f"{root.findtext('name')}."} | data


def new_name(prefix: str, use: Use) -> str:
    """Each try has a volume of its own, so that a late write cannot reach another's."""
    return f"{prefix}{use}-{secrets.token_hex(4)}{definitions.DISK}"


def is_a_copy(name: str) -> bool:
    return ".copy-" in name


def is_a_disk(name: str) -> bool:
    """Whether a guest may write to it."""
    return name.endswith(definitions.DISK) and not (is_a_copy(name) or ".snapshot-" in name)


def of_entry(entry: Notes) -> dict[str, str]:
    """Those of a snapshot or a copy, by the name of each disk."""
    data = {name: each["volume"] for name, each in entry.get("data", {}).items()}
    return {ROOT: entry["volume"]} | data


def delete_unused(pool: Pool, read: Callable[[], ET.Element], without: str | None = None) -> None:
    """`read` gives the domain's definition. `without` is the id of a snapshot or a copy.

    A deleted snapshot's volume stays for as long as the disk is laid over it.
    """
    present = pool.names("wl-")  # Before the notes, which announce each new one.
    root = read()
    notes, disks = definitions.notes_in(root), definitions.volumes_of(root)
    used = {notes.get("base"), *disks.values(), *notes.get("nextDisks", ())}
    used |= {*notes.get("incoming", {}).get("volumes", {}).values()}
    for id, entry in (notes.get("snapshots", {}) | notes.get("outgoing", {})).items():
        if id != without:
            used |= {*of_entry(entry).values()}
    for name, prefix in prefixes(root).items():
        if disks.get(name) in present:
            used.add(pool.base_of(disks[name]))
        elif name != ROOT and not notes.get("arriving"):
            continue  # What is left of a data disk that has lost its volume may be all there is.
        ours = (x for x in present if x.startswith(prefix) and x.endswith(definitions.DISK))
        pool.delete(*(each for each in ours if each not in used))
