"""CPUs and memory in a domain's XML. No I/O.

Memory above what a guest boots with comes from a virtio-mem device. A balloon would hand the
guest its maximum at boot, and rely on it to give the rest back.
"""

import math
import xml.etree.ElementTree as ET

from wakeline.drivers.protocol import Size
from wakeline_drivers.libvirt.trees import add, child, drop, text

_MIB = 2**20
_BLOCK = 2 * _MIB
_GUESTS_ROUNDING = 4 * _MIB
_DEVICE = "memory[@model='virtio-mem']"


def cpus(size: Size) -> int:
    return math.ceil(size.millicores / 1000)


def configure(root: ET.Element, size: Size, maximum: Size | None) -> None:
    """For the next start."""
    maximum = maximum or size
    most_cpus = max(cpus(size), cpus(maximum))
    memory = _rounded(size.memory, _MIB)
    drop(root, "maxMemory", "memory", "currentMemory", "vcpu", "vcpus")
    drop(child(root, "devices"), _DEVICE)
    for processor in root.findall("cpu"):
        drop(processor, "numa")
    add(root, "vcpu", most_cpus, current=str(cpus(size)))
    if maximum.memory <= memory:
        add(root, "memory", memory, unit="b")
        return
    headroom = _rounded(maximum.memory - memory, _BLOCK)
    add(root, "memory", memory + headroom, unit="b")
    add(root, "maxMemory", memory + headroom, unit="b", slots="1")
    nodes = add(child(root, "cpu"), "numa")
    add(nodes, "cell", id="0", cpus=f"0-{most_cpus - 1}", memory=str(memory), unit="b")
    target = add(add(child(root, "devices"), "memory", model="virtio-mem"), "target")
    add(target, "node", 0)
    for tag, amount in (("size", headroom), ("block", _BLOCK), ("requested", 0)):
        add(target, tag, amount, unit="b")


def most_cpus(live: ET.Element) -> int:
    return int(live.findtext("vcpu", "1"))


def memory_request(live: ET.Element, memory: int) -> str | None:
    """The device as it is with so much memory in all. `None` if the running guest cannot."""
    if (device := live.find(f"devices/{_DEVICE}")) is None:
        return None
    wanted = _rounded(_rounded(memory, _MIB) - _boot_memory(live), _BLOCK)
    if not 0 <= wanted <= _bytes(device, "target/size"):
        return None
    child(device, "target/requested").text = str(wanted // 1024)
    return text(device)


def running(live: ET.Element, wanted: Size) -> Size:
    """What the guest has taken. A part that differs from `wanted` by rounding alone is `wanted`."""
    count = int(child(live, "vcpu").get("current") or most_cpus(live))
    memory = _boot_memory(live) + _bytes(live, f"devices/{_DEVICE}/target/current")
    return Size(
        wanted.millicores if count == cpus(wanted) else count * 1000,
        wanted.memory if abs(memory - wanted.memory) <= _GUESTS_ROUNDING else memory,
    )


def _boot_memory(live: ET.Element) -> int:
    return _bytes(live, "memory") - _bytes(live, f"devices/{_DEVICE}/target/size")


def _bytes(parent: ET.Element, path: str) -> int:
    """libvirt gives each amount back in KiB."""
    return int(parent.findtext(path, "0")) * 1024


def _rounded(amount: int, step: int) -> int:
    return -(-amount // step) * step
