"""Giving a server the CPUs, the memory and the disk that its spec asks for."""

from wakeline import ApiError, ReconcileError
from wakeline.controllers.vm import plan, report
from wakeline.controllers.vm.placement import Placement
from wakeline.drivers.protocol import Blueprint, HostUnreachable, Server


async def resize(
    placement: Placement, server: Server, blueprint: Blueprint, *, grows_disk: bool
) -> tuple[Server, bool]:
    """A size that cannot be had leaves the server running as it is. Says whether that is so."""
    vm, ctx, hosts, host = placement.vm, placement.ctx, placement.hosts, placement.host
    obstacle = None
    try:
        if grows_disk or server.size != blueprint.size or server.max_size != blueprint.max_size:
            plan.check_size(blueprint, ctx.settings["limits"])
        if grows_disk and blueprint.disk:
            if why := await hosts.lack_of_space(host, blueprint.disk - (server.disk or 0)):
                raise ReconcileError(f"{host} {why}")
            server = await hosts.grow_disk(host, server, blueprint.disk, blueprint.revision)
            ctx.event("Resized", f"Grew the disk of the server {server.id[:12]}")
        if server.size != blueprint.size:
            obstacle = (await placement.reserve(blueprint)).why_not
            if not obstacle:
                server = await hosts.resize(host, server, blueprint.size)
                ctx.event("Resized", f"Resized the server {server.id[:12]}")
        if server.max_size != blueprint.max_size:
            server = await hosts.set_max_size(host, server, blueprint.max_size)
    except (HostUnreachable, ApiError):
        raise
    except ReconcileError as error:
        obstacle = str(error)
    report.caveat(vm, ctx, "ResizePending", obstacle)
    return server, bool(obstacle)
