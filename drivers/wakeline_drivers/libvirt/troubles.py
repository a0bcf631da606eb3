"""What is wrong with a guest, beyond its state."""

import xml.etree.ElementTree as ET
from typing import Any, Literal

import libvirt

from wakeline_drivers.libvirt import definitions
from wakeline_drivers.libvirt.storage import Pool

_PAUSED_BY_A_FULL_DISK = [libvirt.VIR_DOMAIN_PAUSED, libvirt.VIR_DOMAIN_PAUSED_IOERROR]
"""QEMU reports any other error of a disk to the guest."""
_LAST_WORDS = b"---[ end Kernel panic"
_TAIL = 512


def lacks_room(domain: Any) -> bool:
    return bool(domain.state() == _PAUSED_BY_A_FULL_DISK)


def trouble(
    domain: Any, root: ET.Element, pool: Pool, log_pool: Pool
) -> Literal["NoRoom", "NoDisk", "Panic"] | None:
    if lacks_room(domain):
        return "NoRoom"
    if root.find("devices/disk") is not None and pool.length(definitions.disk_of(root)) is None:
        return "NoDisk"
    return "Panic" if domain.isActive() and _has_panicked(domain, root, log_pool) else None


def _has_panicked(domain: Any, root: ET.Element, log_pool: Pool) -> bool:
    """For a guest with no driver for the panic device. With one, it ends as crashed."""
    log = domain.name() + definitions.SERIAL_LOG
    end = log_pool.length(log)
    if not end or end == definitions.notes_in(root).get("logAt"):
        return False
    tail = b"".join(log_pool.read(log, max(0, end - _TAIL), end))
    return _LAST_WORDS in tail.rstrip().rpartition(b"\n")[2]
