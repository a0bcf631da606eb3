"""A domain's XML: its devices, its files, and our notes in its metadata. No I/O."""

import hashlib
import string
import xml.etree.ElementTree as ET
from dataclasses import asdict, dataclass
from pathlib import PurePosixPath
from typing import Any

import orjson

from wakeline import PermanentError
from wakeline.drivers.abilities import ROOT
from wakeline.drivers.protocol import Blueprint, DataDisk, Owner
from wakeline_drivers.libvirt import sizes
from wakeline_drivers.libvirt.trees import add, child, drop

DISK = ".qcow2"
SEED = ".seed.iso"
SERIAL_LOG = ".serial.log"
"""Each of these ends the name of a volume, which begins with its server's."""

ROOT_DEVICE = "vda"
AGENT = "org.qemu.guest_agent.0"

_NOTES = "{urn:wakeline:server:1}server"
_ARM = "aarch64"
_DIRECT_BOOT = ("kernel", "initrd", "cmdline")

Notes = dict[str, Any]
"""What we know of a domain. docs/reference/formats.md lists the keys."""


@dataclass(frozen=True)
class Machine:
    """What the operator has chosen for every guest of a host."""

    pool: str
    network: str | None
    kernel: str | None
    initrd: str | None
    cmdline: str | None
    networks: tuple[str, ...] = ()
    """Those that a VM may choose instead of `network`."""


@dataclass(frozen=True)
class Platform:
    """What a host turns out to be."""

    hypervisor: str
    architecture: str
    folder: str
    log_folder: str


def new(name: str, blueprint: Blueprint, machine: Machine, platform: Platform) -> ET.Element:
    root = ET.Element("domain", type=platform.hypervisor)
    add(root, "name", name)
    _add_boot(root, blueprint, machine, platform)
    _add_processor(root, platform)
    devices = add(root, "devices")
    for suffix, form, target in ((DISK, "qcow2", ROOT_DEVICE), (SEED, "raw", "vdb")):
        disk = add(devices, "disk", device="disk")
        add(disk, "driver", name="qemu", type=form)
        add(disk, "target", dev=target, bus="virtio")
        _set_file(disk, platform.folder, name + suffix)
        if suffix == SEED:
            add(disk, "readonly")
    set_network(root, blueprint.network or machine.network, blueprint.mac)
    add(add(devices, "memballoon", model="virtio"), "stats", period="5")
    _add_guest_devices(root, platform)
    add_panic_device(root, platform)
    sizes.configure(root, blueprint.size, blueprint.max_size)
    return root


def is_outdated(root: ET.Element) -> bool:
    """Whether it is from a release that had no console, no agent and no screen."""
    return root.find("devices/serial[@type='file']") is not None


def upgrade(root: ET.Element, platform: Platform) -> None:
    devices = child(root, "devices")
    for disk in devices.findall("disk"):
        _set_file(disk, platform.folder, _volume_of(disk))
    drop(devices, "serial", "console")
    _add_guest_devices(root, platform)


def add_panic_device(root: ET.Element, platform: Platform) -> None:
    """Through it, a kernel that panics ends its guest as crashed. Arm has no ISA bus for one."""
    if platform.architecture == "x86_64" and root.find("devices/panic") is None:
        add(child(root, "devices"), "panic", model="isa")


def drop_agent(root: ET.Element) -> None:
    drop(child(root, "devices"), f"channel/target[@name='{AGENT}']/..")


def relocate(root: ET.Element, machine: Machine, platform: Platform) -> None:
    """Make it refer to another host's files and network. The guest sees no difference."""
    log = f"{platform.log_folder}/{root.findtext('name')}{SERIAL_LOG}"
    for disk in root.findall("devices/disk"):
        _set_file(disk, platform.folder, _volume_of(disk))
    for element in root.findall("devices/*/log"):
        element.set("file", log)
    for tag in ("serial", "console"):
        for element in root.findall(f"devices/{tag}[@type='file']/source"):
            element.set("path", log)
    chosen = notes_in(root).get("network")
    if chosen and chosen not in machine.networks:
        raise PermanentError(f"the host has no network {chosen}", reason="Unsupported")
    for source in root.findall("devices/interface[@type='network']/source"):
        if (network := chosen or machine.network) is None:
            raise PermanentError("the target host has no network", reason="Unsupported")
        source.attrib = {"network": network}
    for part in ("kernel", "initrd"):
        for element in root.findall(f"os/{part}"):
            element.text = getattr(machine, part) or element.text


def set_network(root: ET.Element, network: str | None, mac: str | None) -> None:
    """A card that is there stays in its slot, since the guest names it after that."""
    devices = child(root, "devices")
    if network is None:
        drop(devices, "interface")
        return
    if (interface := devices.find("interface")) is None:
        interface = add(devices, "interface", type="network")
        add(interface, "mac", address=mac or _own_mac(root.findtext("name", "")))
        add(interface, "model", type="virtio")
    child(interface, "source").attrib = {"network": network}


def mac_of(root: ET.Element) -> str | None:
    element = root.find("devices/interface/mac")
    return None if element is None else element.get("address")


def disk_of(root: ET.Element) -> str:
    """The name of the root disk's volume."""
    return _volume_of(_disks(root)[ROOT])


def volumes_of(root: ET.Element) -> dict[str, str]:
    """Those that the guest writes to, by the name of each disk."""
    return {name: _volume_of(disk) for name, disk in _disks(root).items()}


def devices_of(root: ET.Element) -> dict[str, str]:
    """What libvirt calls each disk."""
    return {name: child(disk, "target").get("dev", "") for name, disk in _disks(root).items()}


def data_disks_of(root: ET.Element) -> list[DataDisk]:
    return [DataDisk(**each) for each in notes_in(root).get("dataDisks", ())]


def set_disk(root: ET.Element, folder: str, volume: str, name: str = ROOT) -> None:
    _set_file(_disks(root)[name], folder, volume)


def attach(root: ET.Element, folder: str, volume: str, name: str) -> None:
    taken = {each.get("dev") for each in root.findall("devices/disk/target")}
    device = next(f"vd{x}" for x in string.ascii_lowercase if f"vd{x}" not in taken)
    disk = add(child(root, "devices"), "disk", device="disk")
    add(disk, "driver", name="qemu", type="qcow2")
    add(disk, "target", dev=device, bus="virtio")
    add(disk, "serial", name)
    _set_file(disk, folder, volume)


def detach(root: ET.Element, name: str) -> None:
    child(root, "devices").remove(_disks(root)[name])


def first_notes(owner: Owner, blueprint: Blueprint) -> Notes:
    return {
        "owner": asdict(owner),
        "size": asdict(blueprint.size),
        "maxSize": asdict(blueprint.max_size) if blueprint.max_size else None,
        "network": blueprint.network,
        "instanceId": blueprint.instance_id,
    }


def set_notes(root: ET.Element, notes: Notes) -> None:
    kept = {name: value for name, value in notes.items() if value is not None}
    child(child(root, "metadata"), _NOTES).text = orjson.dumps(kept).decode()


def notes_in(root: ET.Element) -> Notes:
    return dict(orjson.loads(root.findtext(f"metadata/{_NOTES}") or "{}"))


def _add_boot(root: ET.Element, blueprint: Blueprint, machine: Machine, platform: Platform) -> None:
    is_arm = platform.architecture == _ARM
    if is_arm and blueprint.firmware == "bios":
        raise PermanentError("an Arm host has no BIOS: use uefi", reason="Unsupported")
    boot = add(root, "os")
    system = add(boot, "type", "hvm", **({"machine": "virt"} if is_arm else {}))
    is_uefi = is_arm or blueprint.firmware == "uefi"
    if is_uefi:
        boot.set("firmware", "efi")
        # Without this, libvirt may choose a firmware that refuses unsigned boot loaders.
        add(add(boot, "firmware"), "feature", name="secure-boot", enabled="no")
    if is_uefi and not is_arm:
        system.set("machine", "q35")  # RHEL has no UEFI firmware for the older board.
    for part in _DIRECT_BOOT:
        if value := getattr(machine, part):
            add(boot, part, value)
    add(add(root, "features"), "acpi")


def _add_processor(root: ET.Element, platform: Platform) -> None:
    is_arm = platform.architecture == _ARM
    if platform.hypervisor == "kvm":
        add(root, "cpu", mode="host-passthrough" if is_arm else "host-model")
    elif is_arm:
        add(add(root, "cpu", mode="custom"), "model", "cortex-a57")  # The default has 32 bits.


def _add_guest_devices(root: ET.Element, platform: Platform) -> None:
    devices = child(root, "devices")
    log = f"{platform.log_folder}/{root.findtext('name')}{SERIAL_LOG}"
    add(add(devices, "serial", type="pty"), "log", file=log, append="on")
    add(add(devices, "channel", type="unix"), "target", type="virtio", name=AGENT)
    add(add(devices, "rng", model="virtio"), "backend", "/dev/urandom", model="random")
    # Nobody looks at it, but the boot loader of Debian's cloud images is reported to need one.
    screen = "virtio" if platform.architecture == _ARM else "vga"
    add(add(devices, "video"), "model", type=screen)


def _own_mac(server_name: str) -> str:
    """With 40 bits of its own. libvirt draws 24, and two of 5,000 guests would likely clash."""
    return "52:" + hashlib.sha256(server_name.encode()).digest()[:5].hex(":")


def _disks(root: ET.Element) -> dict[str, ET.Element]:
    """Neither the cloud-init disk, nor one that an operator has attached."""
    ours, found = {each.name for each in data_disks_of(root)}, {}
    for disk in root.findall("devices/disk"):
        if child(disk, "target").get("dev") == ROOT_DEVICE:
            found[ROOT] = disk
        elif (serial := disk.findtext("serial", "")) in ours:
            found[serial] = disk
    return found


def _volume_of(disk: ET.Element) -> str:
    source = child(disk, "source")
    return source.get("volume") or PurePosixPath(source.get("file", "")).name


def _set_file(disk: ET.Element, folder: str, volume: str) -> None:
    """By its path: libvirt's AppArmor helper grants nothing for a disk of the type `volume`."""
    disk.set("type", "file")
    drop(disk, "source", "backingStore")
    add(disk, "source", file=f"{folder}/{volume}")
