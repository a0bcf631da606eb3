"""Changing a guest's CPUs, memory and disk: for its next start, and at once where it can."""

import time
import xml.etree.ElementTree as ET
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import libvirt

from wakeline.drivers.abilities import ROOT
from wakeline.drivers.protocol import Server, Size
from wakeline_drivers.libvirt import definitions, sizes
from wakeline_drivers.libvirt.host import Host, configuration

_LIVE = libvirt.VIR_DOMAIN_AFFECT_LIVE
_GUEST_TAKES_MEMORY_WITHIN = 10
_SECTORS = 1024


def resize(host: Host, server: Server, size: Size) -> Server | None:
    domain = host.require(server)
    if domain.isActive():  # First: once the notes have the new size, nobody asks again.
        _resize_live(domain, size)
    root = configuration(domain)
    sizes.configure(root, size, server.max_size)
    return host.describe(host.redefine(root, size=asdict(size)))


def set_max_size(host: Host, server: Server, maximum: Size | None) -> Server | None:
    root = configuration(host.require(server))
    sizes.configure(root, Size(**definitions.notes_in(root)["size"]), maximum)
    return host.describe(host.redefine(root, maxSize=asdict(maximum) if maximum else None))


def grow_disk(host: Host, server: Server, disk: int, revision: str) -> Server | None:
    grow(host, domain := host.require(server), ROOT, disk)
    return host.describe(host.note(domain, disk=disk, revision=revision))


def grow(host: Host, domain: Any, disk: str, size: int) -> None:
    capacity, root = -(-size // _SECTORS) * _SECTORS, configuration(domain)
    if host.capacity(domain, disk) >= capacity:  # Asked, so that none shrinks.
        return
    if domain.isActive():
        in_bytes = libvirt.VIR_DOMAIN_BLOCK_RESIZE_BYTES
        domain.blockResize(definitions.devices_of(root)[disk], capacity, in_bytes)
    else:
        host.pool.require(definitions.volumes_of(root)[disk]).resize(capacity)


def _resize_live(domain: Any, size: Size) -> None:
    """A guest may refuse, and then shows another running size until it is restarted."""
    live = ET.fromstring(domain.XMLDesc())
    running, count = sizes.running(live, size), sizes.cpus(size)
    # None is taken away: after that, QEMU 7.2 under emulation has crashed in a migration.
    if sizes.cpus(running) < count <= sizes.most_cpus(live):
        with suppress(libvirt.libvirtError):
            domain.setVcpusFlags(count, _LIVE | libvirt.VIR_DOMAIN_VCPU_HOTPLUGGABLE)
    if request := sizes.memory_request(live, size.memory):
        domain.updateDeviceFlags(request, _LIVE)
        deadline = time.monotonic() + _GUEST_TAKES_MEMORY_WITHIN
        while _running(domain, size).memory != size.memory and time.monotonic() < deadline:
            time.sleep(0.2)


def _running(domain: Any, wanted: Size) -> Size:
    return sizes.running(ET.fromstring(domain.XMLDesc()), wanted)
