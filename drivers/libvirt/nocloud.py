"""The disk from which cloud-init reads its data."""

import io
import json

import pycdlib

from wakeline.drivers.protocol import CloudInit, Owner


def disk(owner: Owner, data: CloudInit) -> bytes:
    keys = [line.strip() for line in data.ssh_keys.splitlines() if line.strip()]
    about = {"instance-id": owner.uid, "local-hostname": owner.name[:63], "public-keys": keys}
    image, output = pycdlib.PyCdlib(), io.BytesIO()
    image.new(vol_ident="cidata", rock_ridge="1.09", joliet=3)
    for name, content in (("user-data", data.user_data), ("meta-data", json.dumps(about))):
        raw, short = content.encode(), f"/{name.replace('-', '').upper()}.;1"
        image.add_fp(io.BytesIO(raw), len(raw), short, rr_name=name, joliet_path=f"/{name}")
    image.write_fp(output)
    return output.getvalue()
