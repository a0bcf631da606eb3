"""libvirt's XML, and the NoCloud disk. XML is built as a tree, so that text stays text."""

import io
import json
import math
import xml.etree.ElementTree as ET
from dataclasses import dataclass

import pycdlib

from wakeline.drivers.protocol import CloudInit, Owner, Size

METADATA_URI = "urn:wakeline:server:1"
VOLUMES = DISK, SEED, SERIAL_LOG = ".qcow2", ".seed.iso", ".serial.log"
"""What follows a server's name in those of its volumes."""


@dataclass(frozen=True)
class Machine:
    """What the operator has chosen for every guest of a host."""

    pool: str
    network: str | None
    kernel: str | None
    initrd: str | None
    cmdline: str | None


def domain(name: str, size: Size, machine: Machine, kind: str, folder: str) -> ET.Element:
    root = ET.Element("domain", type=kind)
    _add(root, "name", name)
    set_size(root, size)
    boot = _add(root, "os")
    _add(boot, "type", "hvm")
    for part in ("kernel", "initrd", "cmdline"):
        if value := getattr(machine, part):
            _add(boot, part, value)
    _add(_add(root, "features"), "acpi")
    if kind == "kvm":
        _add(root, "cpu", mode="host-model")
    devices = _add(root, "devices")
    for suffix, form, target in ((DISK, "qcow2", "vda"), (SEED, "raw", "vdb")):
        disk = _add(devices, "disk", type="volume", device="disk")
        _add(disk, "driver", name="qemu", type=form)
        _add(disk, "source", pool=machine.pool, volume=name + suffix)
        _add(disk, "target", dev=target, bus="virtio")
        if suffix == SEED:
            _add(disk, "readonly")
    if machine.network:
        interface = _add(devices, "interface", type="network")
        _add(interface, "source", network=machine.network)
        _add(interface, "model", type="virtio")
    serial = _add(devices, "serial", type="file")
    _add(serial, "source", path=f"{folder}/{name}{SERIAL_LOG}", append="on")
    _add(_add(devices, "memballoon", model="virtio"), "stats", period="5")
    return root


def set_size(root: ET.Element, size: Size) -> None:
    for name in ("memory", "currentMemory", "vcpu"):
        for stale in root.findall(name):
            root.remove(stale)
    _add(root, "memory", str(math.ceil(size.memory / 2**20)), unit="MiB")
    _add(root, "vcpu", str(math.ceil(size.millicores / 1000)))


def set_notes(root: ET.Element, notes: dict[str, object]) -> None:
    """What we know of a domain, as JSON in its metadata."""
    if (metadata := root.find("metadata")) is None:
        metadata = _add(root, "metadata")
    for stale in metadata.findall(tag := f"{{{METADATA_URI}}}server"):
        metadata.remove(stale)
    _add(metadata, tag, json.dumps(notes))


def notes_in(root: ET.Element) -> dict[str, object]:
    return dict(json.loads(root.findtext(f"metadata/{{{METADATA_URI}}}server") or "{}"))


def volume(name: str, capacity: int, base: ET.Element | None = None) -> str:
    root = ET.Element("volume")
    _add(root, "name", name)
    _add(root, "capacity", str(capacity))
    _add(_add(root, "target"), "format", type="raw" if base is None else "qcow2")
    if base is not None:
        backing, form = _add(root, "backingStore"), base.find("target/format")
        _add(backing, "path", base.findtext("target/path"))
        _add(backing, "format", type="raw" if form is None else form.get("type", "raw"))
    return text(root)


def nocloud_disk(owner: Owner, data: CloudInit) -> bytes:
    keys = [line.strip() for line in data.ssh_keys.splitlines() if line.strip()]
    about = {"instance-id": owner.uid, "local-hostname": owner.name[:63], "public-keys": keys}
    image, output = pycdlib.PyCdlib(), io.BytesIO()
    image.new(vol_ident="cidata", rock_ridge="1.09", joliet=3)
    for name, content in (("user-data", data.user_data), ("meta-data", json.dumps(about))):
        raw, short = content.encode(), f"/{name.replace('-', '').upper()}.;1"
        image.add_fp(io.BytesIO(raw), len(raw), short, rr_name=name, joliet_path=f"/{name}")
    image.write_fp(output)
    return output.getvalue()


def text(root: ET.Element) -> str:
    return ET.tostring(root, encoding="unicode")


def _add(
    parent: ET.Element, tag: str, content: str | None = None, /, **attributes: str
) -> ET.Element:
    element = ET.SubElement(parent, tag, attributes)
    element.text = content
    return element
