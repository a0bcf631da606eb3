"""Why a guest has stopped. libvirt knows that only until its daemon restarts, so it is stored.

It has a metadata element of its own. Whoever looks at the domain may write it, and must not
overwrite the notes of a reconcile that runs meanwhile.
"""

import xml.etree.ElementTree as ET
from contextlib import suppress
from typing import Any

import libvirt

from wakeline_drivers.libvirt.trees import text

SHUT_DOWN = "shut down"
FORCED_OFF = "was forced off"
MOVED = "has moved to another host"
FORGOTTEN = "stopped for a reason that its host has forgotten"

_NAMESPACE = "urn:wakeline:ending:1"
_BY_REASON = {
    libvirt.VIR_DOMAIN_SHUTOFF_SHUTDOWN: SHUT_DOWN,
    libvirt.VIR_DOMAIN_SHUTOFF_DESTROYED: FORCED_OFF,
    libvirt.VIR_DOMAIN_SHUTOFF_CRASHED: "crashed",
    libvirt.VIR_DOMAIN_SHUTOFF_MIGRATED: MOVED,
}


def stored(root: ET.Element, started: str) -> str | None:
    """That of the run which began at `started`."""
    element = root.find(f"metadata/{{{_NAMESPACE}}}ending")
    return element.text if element is not None and element.get("started") == started else None


def learn(domain: Any, root: ET.Element, started: str, state: int, reason: int) -> str | None:
    """`None` while it runs, if it has never run, or if nobody saw how it ended."""
    known = stored(root, started)
    if state == libvirt.VIR_DOMAIN_CRASHED:
        return _BY_REASON[libvirt.VIR_DOMAIN_SHUTOFF_CRASHED]
    if state != libvirt.VIR_DOMAIN_SHUTOFF:
        if known:  # Someone has started it by hand.
            _store(domain, None)
        return None
    ending = _BY_REASON.get(reason, known)
    if ending != known:
        element = ET.Element("ending", started=started)
        element.text = ending
        _store(domain, text(element))
    return ending


def _store(domain: Any, element: str | None) -> None:
    with suppress(libvirt.libvirtError):  # The next look tries again.
        domain.setMetadata(
            libvirt.VIR_DOMAIN_METADATA_ELEMENT,
            element,
            "ending" if element else None,
            _NAMESPACE,
            libvirt.VIR_DOMAIN_AFFECT_CONFIG,
        )
