"""Choosing a host. No I/O.

A host's load is what its servers hold, plus the reservations of those that it does not show yet.
So a lost store overbooks nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wakeline.controllers.vm.hosts_file import HostEntry
from wakeline.drivers.abilities import Space
from wakeline.drivers.protocol import Server, Size

Held = tuple[str, int, int] | tuple[str, int, int, int]
"""A host, millicores, bytes of memory, and any bytes of disk."""


@dataclass(frozen=True)
class Request:
    uid: str
    size: Size
    selector: dict[str, str]
    needs: list[str]
    only: str | None = None
    """The host that it is on already, where it needs nothing but room."""
    disk: int | None = None
    """The bytes that it would add to those of the host's disks."""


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


def room_for_disks(entry: HostEntry, space: Space) -> int:
    allowed = entry.capacity and entry.capacity.disk
    return int(allowed) - space.promised if allowed else space.free


def disks_to_come(
    host: str, servers: Sequence[Server], reserved: Mapping[str, Held], without: str
) -> int:
    """The bytes that are reserved for the servers that the host does not show yet."""
    shown = {without, *(each.owner.uid for each in servers if each.revision)}
    return sum(sum(x[3:]) for uid, x in reserved.items() if x[0] == host and uid not in shown)


def lack_of_space(needed: int, room: int) -> str | None:
    if needed <= room:
        return None
    return f"has room for {max(0, room) / 2**30:,.2f}Gi more of disks, not {needed / 2**30:,.2f}Gi"


def disks_of(server: Server) -> int:
    return (server.disk or 0) + sum(each.size for each in server.data_disks or ())


def as_kept(host: str, uid: str) -> str:
    """An empty reservation under this key says that the server is kept, and takes no room."""
    return f"{uid} kept on {host}"


def held_by(server: Server) -> Size:
    return _larger(server.size, server.running_size or server.size)


def _held(host: str, servers: Sequence[Server], reserved: Mapping[str, Held]) -> dict[str, Size]:
    here = {uid: Size(each[1], each[2]) for uid, each in reserved.items() if each[0] == host}
    held = {uid: size for uid, size in here.items() if size.memory}
    for server in servers:
        if server.state == "stopped" and as_kept(host, server.owner.uid) in here:
            continue
        size = held_by(server)
        held[server.owner.uid] = _larger(size, held.get(server.owner.uid, size))
    return held


def _larger(one: Size, other: Size) -> Size:
    return Size(max(one.millicores, other.millicores), max(one.memory, other.memory))
