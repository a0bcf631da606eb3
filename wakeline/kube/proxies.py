"""Which proxy leads to a server, by the variables as Go, and so kubectl, reads them. No I/O.

Python's own reading differs: it knows no ranges, ports or wildcards in NO_PROXY.
"""

import ipaddress
from collections.abc import Mapping
from contextlib import suppress

from yarl import URL

from wakeline.errors import SetupError

_SCHEMES = ("http", "https", "socks5", "socks5h")


def proxy_for(server: URL, configured: str | None, environment: Mapping[str, str]) -> URL | None:
    """`configured` is the kubeconfig's `proxy-url`, which no variable overrides."""
    if configured:
        return _parsed(configured, "the kubeconfig's proxy-url")
    name = f"{server.scheme.upper()}_PROXY"
    address = _variable(environment, name)
    exceptions = _variable(environment, "NO_PROXY").lower().split(",")
    if not address or _is_loopback(server) or any(_matches(x.strip(), server) for x in exceptions):
        return None
    return _parsed(address if "://" in address else f"http://{address}", name)


def _variable(environment: Mapping[str, str], name: str) -> str:
    return environment.get(name) or environment.get(name.lower(), "")


def _parsed(address: str, source: str) -> URL:
    with suppress(ValueError):
        if (url := URL(address)).scheme in _SCHEMES and url.host:
            return url
    # Not quoted: it may hold a password.
    raise SetupError(f"{source} is not like http://host:port, https://... or socks5://...")


def _is_loopback(server: URL) -> bool:
    address = _ip(server.host or "")
    return address.is_loopback if address else server.host == "localhost"


def _matches(entry: str, server: URL) -> bool:
    host, address = server.raw_host or "", _ip(server.host or "")
    if entry == "*":
        return True
    with suppress(ValueError):  # A range, or an address without a port.
        network = ipaddress.ip_network(entry, strict=False)
        return address is not None and address in network
    name, _, port = entry.rpartition(":") if ":" in entry else (entry, "", "")
    if not name or port not in ("", str(server.port)):
        return False
    if address:
        return _ip(name.strip("[]")) == address
    if name.startswith((".", "*.")):  # Its subdomains only.
        return host.endswith(name.removeprefix("*"))
    return host == name or host.endswith(f".{name}")


def _ip(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
