"""Giving a server the data disks and the network that its spec asks for.

They change only while it is off, since taking a disk from a running guest loses its writes. A disk
can grow at any time.
"""

from dataclasses import replace

from wakeline import ApiError, ReconcileError
from wakeline.controllers.vm import copies, disk_ids, disks, report, sizes
from wakeline.controllers.vm.disks import Claimed
from wakeline.controllers.vm.placement import Placement
from wakeline.drivers.protocol import DataDisk, HostUnreachable, Server

PENDING = "DevicesPending"

_RESTART = "its new disks or network take effect at the next start: change spec.restartedAt"


async def follow(placement: Placement) -> bool:
    """Says whether something is yet to be done. It raises for a server that must not start so."""
    vm, ctx, server = placement.vm, placement.ctx, placement.server
    assert server is not None
    vm.status.mac_address = vm.status.mac_address or server.mac
    has_disks = vm.spec.disks or vm.status.disks or server.data_disks
    if not has_disks and vm.spec.network == server.network:
        report.caveat(vm, ctx, PENDING, None)
        return False
    is_fixed = copies.is_live(server) or bool(server.copied_for or server.receives_for)
    try:
        pending = await _change(placement, server, is_fixed=is_fixed)
    except (HostUnreachable, ApiError):
        raise
    except ReconcileError as error:
        if not is_fixed:
            raise
        pending = str(error)
    report.caveat(vm, ctx, PENDING, pending)
    return pending not in (None, _RESTART)


async def are_held_back(placement: Placement, server: Server) -> bool:
    """Whether a backup or a restore keeps it from getting those that its spec asks for."""
    if not (placement.may_follow_run_policy or server.copied_for or server.receives_for):
        return False
    spec = placement.vm.spec
    wanted = {each.name: each.disk_name for each in spec.disks or ()}
    return spec.network != server.network or wanted != await disk_ids.attached(placement)


async def needs(placement: Placement) -> tuple[str | None, int]:
    """For a server that is to be made: the host that has its disks, and the bytes of the others."""
    homes, new = set[str](), 0
    for each in await disks.claim(placement) if placement.vm.spec.disks else ():
        if home := await disks.home_of(placement, each):
            homes.add(home)
        else:
            disks.check_limit(each, placement.ctx)
            new += each.disk.size
    if len(homes) > 1:
        why = f"its disks are on {' and '.join(sorted(homes))}, and must be on one host"
        raise ReconcileError(why, reason="DiskElsewhere")
    return next(iter(homes), None), new


async def _change(placement: Placement, server: Server, *, is_fixed: bool) -> str | None:
    """Returns what is yet to be done."""
    vm, hosts, host = placement.vm, placement.hosts, placement.host
    claimed = await disks.claim(placement)
    had = {each.id: each for each in server.data_disks or ()}
    wanted, obstacles = list[DataDisk](), dict[str, str]()
    for each in claimed:
        id = each.disk.id
        present = had[id].size if id in had else await _size_at_hand(placement, each)
        if obstacle := await _obstacle_to_its_size(placement, each, present):
            obstacles[id] = obstacle
        wanted.append(replace(each.disk, size=present) if obstacle else each.disk)
    pending = None
    if is_fixed:
        grown = {each.id: each.size for each in wanted}
        differs = (
            _places(wanted) != _places(list(had.values())) or vm.spec.network != server.network
        )
        pending = _RESTART if differs else None
        wanted = [replace(each, size=grown.get(id, each.size)) for id, each in had.items()]
    if set(wanted) != set(had.values()) and not (server.copied_for or server.receives_for):
        server = placement.server = await hosts.set_disks(host, server, wanted)
    await disks.report(placement, claimed, obstacles)
    if vm.spec.network != server.network:
        await hosts.check_network(host, vm.spec.network)
        if not is_fixed:
            placement.server = await hosts.set_network(host, server, vm.spec.network)
    return next(iter(obstacles.values()), pending)


async def _size_at_hand(placement: Placement, claimed: Claimed) -> int:
    """Of a disk that is to be attached. It raises unless this host has it, or can make it."""
    name, names, disk = claimed.resource.metadata.name, placement.vm.metadata, claimed.disk
    if (home := await disks.home_of(placement, claimed)) is None:
        await _require_room(placement, claimed, disk.size)
        return disk.size
    if home != placement.host:
        command = f"wakeline migrate vm/{names.namespace}/{names.name} --to {home}"
        raise ReconcileError(
            f"its disk {name} is on {home}: run `{command}`", reason="DiskElsewhere"
        )
    found = await placement.hosts.find_disk(home, disk.id)
    if found is None or 0 <= found.size - disk.size < sizes.ROUNDED_UP_TO:
        return disk.size
    return found.size


async def _obstacle_to_its_size(placement: Placement, claimed: Claimed, present: int) -> str | None:
    """A disk that cannot have its new size keeps the old, and the guest may start with that."""
    name, asked = claimed.resource.metadata.name, claimed.disk.size
    if asked < present:
        return f"the disk {name} cannot shrink: set its size back to {sizes.spelled(present)}"
    try:
        if asked > present:
            await _require_room(placement, claimed, asked - present)
    except (HostUnreachable, ApiError):
        raise
    except ReconcileError as error:
        return f"{error}. It stays at {sizes.spelled(present)}"
    return None


async def _require_room(placement: Placement, claimed: Claimed, needed: int) -> None:
    disks.check_limit(claimed, placement.ctx)
    if why := await placement.hosts.lack_of_space(placement.host, needed):
        why = f"the disk {claimed.resource.metadata.name} does not fit: {placement.host} {why}"
        raise ReconcileError(why, reason="Unschedulable")


def _places(found: list[DataDisk]) -> set[tuple[str, str]]:
    return {(each.name, each.id) for each in found}
