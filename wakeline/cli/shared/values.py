"""The types of option values."""

import re
import shlex
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import click

from wakeline.runtime.options import LABEL_RULE, is_label

_SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_BYTES = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
_BYTES |= {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}


def _scaled(text: str, units: dict[str, Any], example: str) -> float:
    found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?)([A-Za-z]*)", str(text))
    if not found or found[2] not in units:
        raise click.BadParameter(f"{text!r} is not like {example}")
    return float(found[1]) * float(units[found[2]])


def duration(text: str) -> float:
    return _scaled(text, _SECONDS, "30, 500ms, 90s, 5m, 24h or 7d")


def positive_duration(text: str) -> float:
    if not (seconds := duration(text)):
        raise click.BadParameter("it must be above zero")
    return seconds


def moment(text: str) -> float:
    """So long ago, or a time with its zone."""
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return datetime.now(UTC).timestamp() - _scaled(text, _SECONDS, "2h or 2026-01-31T09:00:00Z")
    if time.tzinfo is None:
        raise click.BadParameter("add the zone to the time: Z, or an offset such as +02:00")
    return time.timestamp()


def size(text: str) -> int:
    if (count := int(_scaled(text, _BYTES, "512Mi or 10G"))) < 4096:
        raise click.BadParameter("it must be 4Ki or more")
    return count


def label(text: str) -> str:
    if text and not is_label(text):
        raise click.BadParameter(LABEL_RULE)
    return text


def name(text: str) -> str:
    if not text:
        raise click.BadParameter("it cannot be empty")
    return label(text)


def dotted_name(text: str) -> str:
    return ".".join(map(name, text.split(".")))


def project_name(text: str) -> str:
    if not re.fullmatch(r"[a-z]([a-z0-9-]{0,38}[a-z0-9])?", text):
        raise click.BadParameter("use up to 40 lower-case letters, digits and hyphens, like my-app")
    return text


def kind_name(text: str) -> str:
    if not re.fullmatch(r"[A-Z][A-Za-z0-9]{0,39}", text):
        raise click.BadParameter("use up to 40 letters and digits, with a capital first: WebSite")
    return text


def api_group(text: str) -> str:
    if "." not in dotted_name(text) or text.endswith((".k8s.io", ".kubernetes.io")):
        raise click.BadParameter("use a domain of your own, like apps.example.com")
    return text


def https_url(text: str) -> str:
    if not re.fullmatch(r"https://[^/?#@\s]+(/[^?#\s]*)?", text):
        raise click.BadParameter("write it like https://192.0.2.1:9443")
    return text


def address(text: str) -> tuple[str | None, int]:
    """The host `*` is every address, of IPv4 and IPv6 alike."""
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise click.BadParameter(f"{text!r} is not like 8080, 127.0.0.1:8080 or *:8080")
    return None if host == "*" else host.strip("[]") or "127.0.0.1", int(port)


def verbosity(text: str) -> int:
    """Go's flags allow `-v=3`, which reaches us with its equals sign."""
    if not (level := str(text).removeprefix("=")).isdecimal():
        raise click.BadParameter(f"{text!r} is not a number")
    return int(level)


class Target(NamedTuple):
    kind: str
    namespace: str | None
    name: str


def target(text: str) -> Target:
    kind, *place = text.split("/")
    if not (kind and all(place) and len(place) in (1, 2)):
        raise click.BadParameter("write it like vm/test-vm, or with a namespace: vm/shop/web")
    return Target(kind, place[0] if place[1:] else None, place[-1])


def vm_target(text: str) -> Target:
    found = target(text)
    if found.kind.lower().partition(".")[0].removesuffix("s") not in ("vm", "virtualmachine"):
        raise click.BadParameter(f"this command is for VMs: write vm/{found.name}")
    return found


def host(text: str) -> str:
    if not 0 < len(text) <= 253:
        raise click.BadParameter("name a host of the hosts file")
    return text


class Words(click.types.StringParamType):
    """Several in one variable are split as a shell would, so that a path can hold a space."""

    def split_envvar_value(self, rv: str) -> Sequence[str]:
        try:
            return shlex.split(rv)
        except ValueError:
            return rv.split()


def token(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{16,256}", text):
        raise click.BadParameter("use 16 to 256 letters, digits, hyphens and underscores")
    return text
