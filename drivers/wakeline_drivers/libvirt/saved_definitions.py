"""A copy of each domain's XML in the pool, beside its disk. A reinstalled host has only the pool.

libvirt cannot rename a volume. So each copy is named after its own hash, which also shows whether
it is whole, and the older ones go once it is written.
"""

import hashlib
import xml.etree.ElementTree as ET

from wakeline_drivers.libvirt.storage import Pool
from wakeline_drivers.libvirt.trees import text


def save(pool: Pool, server_name: str, root: ET.Element) -> None:
    content = text(root).encode()
    name = _name(server_name, content)
    if pool.length(name) == len(content):
        return
    pool.create_file(name)
    pool.write(name, 0, [content])
    pool.delete(*(each for each in pool.names(_prefix(server_name)) if each != name))


def load(pool: Pool, server_name: str) -> ET.Element | None:
    """The newest one that is whole."""
    for name in sorted(pool.names(_prefix(server_name)), key=pool.modified, reverse=True):
        content = b"".join(pool.read(name, 0, pool.length(name) or 0))
        if name == _name(server_name, content):
            return ET.fromstring(content)
    return None


def _prefix(server_name: str) -> str:
    return f"{server_name}.domain-"


def _name(server_name: str, content: bytes) -> str:
    return f"{_prefix(server_name)}{hashlib.sha256(content).hexdigest()[:12]}.xml"
