"""The disk from which cloud-init reads its data."""

import io

import orjson
import pycdlib

from wakeline.drivers.protocol import CloudInit, Owner

# Debian leaves a CPU or memory that is added offline. As vendor data, this runs at each boot, and
# beside whatever the user data asks. 0x0018 is virtio-mem. Movable memory can be taken back.
_USE_WHAT_IS_ADDED = """#cloud-boothook
#!/bin/sh
mkdir -p /run/udev/rules.d
echo 'SUBSYSTEM=="cpu", ACTION=="add", ATTR{online}=="0", ATTR{online}="1"' \\
    > /run/udev/rules.d/80-wakeline-cpus.rules
policy=/sys/devices/system/memory/auto_online_blocks
if grep -qsx 0x0018 /sys/bus/virtio/devices/*/device && grep -qsx offline $policy; then
    echo auto-movable > /sys/module/memory_hotplug/parameters/online_policy
    echo online > $policy
fi
exit 0
"""


def disk(owner: Owner, data: CloudInit, instance_id: str | None, mac: str | None) -> bytes:
    keys = [line.strip() for line in data.ssh_keys.splitlines() if line.strip()]
    names = {"instance-id": instance_id or owner.uid, "local-hostname": owner.name[:63]}
    about = names | {"public-keys": keys}
    image, output = pycdlib.PyCdlib(), io.BytesIO()
    image.new(vol_ident="cidata", rock_ridge="1.09", joliet=3)
    files = {
        "user-data": data.user_data,
        "meta-data": orjson.dumps(about).decode(),
        "vendor-data": _USE_WHAT_IS_ADDED,
    }
    if mac:
        files["network-config"] = orjson.dumps(_network(mac)).decode()
    for name, content in files.items():
        raw, short = content.encode(), f"/{name.replace('-', '').upper()[:8]}.;1"
        image.add_fp(io.BytesIO(raw), len(raw), short, rr_name=name, joliet_path=f"/{name}")
    image.write_fp(output)
    return output.getvalue()


def _network(mac: str) -> dict[str, object]:
    """By default, netplan's DHCP goes by /etc/machine-id: a clone would take the original's lease.

    The card keeps its own name. Without netplan, cloud-init ignores `dhcp-identifier`.
    """
    card = {"match": {"macaddress": mac}, "dhcp4": True, "dhcp-identifier": "mac"}
    return {"version": 2, "ethernets": {"eth0": card}}
