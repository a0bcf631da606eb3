"""What a running guest tells: through its agent, or by its traffic."""

import xml.etree.ElementTree as ET
from contextlib import suppress
from ipaddress import ip_address
from typing import Any

import libvirt

from wakeline_drivers.libvirt.connection import unless
from wakeline_drivers.libvirt.definitions import AGENT

_AGENT_ANSWERS_WITHIN = 15
"""By default libvirt waits for ever, so a guest could hold up the daemon's threads."""
_MAX_ADDRESSES = 16


def agent_answers(domain: Any) -> bool:
    with suppress(libvirt.libvirtError):
        return _has_agent(domain) and bool(domain.getTime())
    return False


def freeze(domain: Any) -> bool:
    """Returns whether it has worked. Either way, `thaw` must follow."""
    with suppress(libvirt.libvirtError):
        return bool(domain.fsFreeze())
    return False


def thaw(domain: Any) -> None:
    if _has_agent(domain):
        # That is how an agent refuses a command that its owner has switched off.
        unless(libvirt.VIR_ERR_INTERNAL_ERROR, domain.fsThaw)


def addresses_seen_by_host(domain: Any) -> list[str]:
    leased = _addresses(domain, libvirt.VIR_DOMAIN_INTERFACE_ADDRESSES_SRC_LEASE)
    return leased or _addresses(domain, libvirt.VIR_DOMAIN_INTERFACE_ADDRESSES_SRC_ARP)


def addresses_told_by_agent(domain: Any) -> list[str]:
    if not _has_agent(domain):
        return []
    return _addresses(domain, libvirt.VIR_DOMAIN_INTERFACE_ADDRESSES_SRC_AGENT)


def _has_agent(domain: Any) -> bool:
    connected = f"devices/channel/target[@name='{AGENT}'][@state='connected']"
    if ET.fromstring(domain.XMLDesc()).find(connected) is None:
        return False
    domain.agentSetResponseTimeout(_AGENT_ANSWERS_WITHIN)
    return True


def _addresses(domain: Any, source: int) -> list[str]:
    """Those of the domain's own interfaces, and not of a bridge or a tunnel within the guest."""
    cards = ET.fromstring(domain.XMLDesc()).findall("devices/interface/mac")
    try:
        interfaces = domain.interfaceAddresses(source).values() if cards else ()
    except libvirt.libvirtError:
        return []
    own = {each.get("address") for each in cards}
    found = []
    for entry in (x for card in interfaces if card["hwaddr"] in own for x in card["addrs"] or ()):
        with suppress(ValueError):
            address = ip_address(entry["addr"])
            if not (address.is_link_local or address.is_loopback):
                found.append(str(address))
    return found[:_MAX_ADDRESSES]
