"""Choosing a host. No I/O.

A host's load is what its servers hold, plus the reservations of those that it does not show yet.
So a lost store overbooks nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wakeline.controllers.vm.hosts_file import HostEntry
from wakeline.drivers.protocol import Server, Size

Held = tuple[str, int, int]
"""A host, millicores and bytes."""


@dataclass(frozen=True)
class Request:
    uid: str
    size: Size
    selector: dict[str, str]
    needs: list[str]
    only: str | None = None
    """The host that it is on already, where it needs nothing but room."""


@dataclass(frozen=True)
class HostChoice:
    host: str | None
    why_not: str = ""


def objection(request: Request, entry: HostEntry, features: frozenset[str]) -> str | None:
    if request.only:
        return None
    if not request.selector.items() <= entry.labels.items():
        return "does not match spec.hostSelector"
    if lacking := [need for need in request.needs if need not in features]:
        return f"cannot do spec.{lacking[0]}"
    return "is cordoned" if entry.cordoned else None


def choose(
    request: Request,
    candidates: Mapping[str, tuple[Size | None, Sequence[Server]]],
    reserved: Mapping[str, Held],
) -> str | None:
    """Of those with room, the host that has its server or its reservation, else the emptiest."""
    ranks = {}
    for name, (capacity, servers) in candidates.items():
        held = _held(name, servers, reserved)
        own = held.pop(request.uid, None)
        cores = request.size.millicores + sum(each.millicores for each in held.values())
        memory = request.size.memory + sum(each.memory for each in held.values())
        fullness = max(cores / capacity.millicores, memory / capacity.memory) if capacity else 0
        shrinks = (
            own
            and _larger(own, request.size) == own
            and any(s.owner.uid == request.uid for s in servers)
        )
        if fullness <= 1 or shrinks:
            ranks[name] = (own is None, fullness, len(held), name)
    return min(ranks, key=ranks.__getitem__, default=None)


def as_kept(host: str, uid: str) -> str:
    """An empty reservation under this key says that the server is kept, and takes no room."""
    return f"{uid} kept on {host}"


def held_by(server: Server) -> Size:
    return _larger(server.size, server.running_size or server.size)


def _held(host: str, servers: Sequence[Server], reserved: Mapping[str, Held]) -> dict[str, Size]:
    here = {uid: Size(*amounts) for uid, (where, *amounts) in reserved.items() if where == host}
    held = {uid: size for uid, size in here.items() if size.memory}
    for server in servers:
        if server.state == "stopped" and as_kept(host, server.owner.uid) in here:
            continue
        size = held_by(server)
        held[server.owner.uid] = _larger(size, held.get(server.owner.uid, size))
    return held


def _larger(one: Size, other: Size) -> Size:
    return Size(max(one.millicores, other.millicores), max(one.memory, other.memory))
