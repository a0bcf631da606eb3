"""Making, replacing and removing a VM's server."""

import base64
from dataclasses import replace

from wakeline import Context, Poll, ReconcileError
from wakeline._internal import rules
from wakeline.controllers.vm import migrating, plan, power, report, requests, resizing
from wakeline.controllers.vm.model import VirtualMachine
from wakeline.controllers.vm.operations import Operations
from wakeline.controllers.vm.placement import Placement, destroy
from wakeline.drivers.abilities import Progress
from wakeline.drivers.protocol import Blueprint, CloudInit, HostUnreachable, Server
from wakeline.kinds import Secret

_PULL_POLL = 1
_ROOM_POLL = 5
_REFUSED = (
    "this change needs a new server, and the old one's data would be lost: "
    "set spec.allowReplace, or undo the change"
)


async def converge(vm: VirtualMachine, ctx: Context) -> Poll | None:
    placement = await migrating.survey(vm, ctx)
    if not rules.know_guest_operations():
        return await _follow_spec(placement)
    operations = await Operations.of(placement)
    # One thing at a time: nothing is started, stopped or resized under a copy of its disk.
    if poll := await operations.advance():
        return poll
    return _sooner(await _follow_spec(placement), operations.next_look)


async def dismantle(vm: VirtualMachine, ctx: Context) -> Poll | None:
    placement = await migrating.survey(vm, ctx)
    if poll := await migrating.abandon(placement):
        return poll
    if placement.server:
        if vm.status.phase != "Terminating":
            report.phase(vm, ctx, "Terminating", "Terminating")
            await ctx.save()
        await destroy(placement.host, placement.server, ctx)
    if ctx.settings["placing"]:
        await placement.hosts.release(ctx.installation, placement.owner.uid)
    if rules.know_guest_operations():
        await requests.fail_all(vm, ctx)
    vm.status.server = None
    report.phase(vm, ctx, "Terminating", "Terminating")
    return None


async def _follow_spec(placement: Placement) -> Poll | None:
    vm, ctx, server = placement.vm, placement.ctx, placement.server
    blueprint = plan.blueprint(vm.spec, ctx.settings["default_image"])
    outdated = server is not None and not (
        plan.is_made_from(server, blueprint) or plan.lacks_only_disk(server, vm.spec, blueprint)
    )
    refused = bool(server and outdated and server.state != "created" and not vm.spec.allow_replace)
    report.caveat(vm, ctx, "ChangeRefused", _REFUSED if refused else None)
    if server is None or (outdated and not refused):
        if server is None and not _may_make_one(placement):
            return None
        if isinstance(made := await _make(placement, blueprint), Poll):
            return made
        server = made
    vm.status.host, ctx.state["server"] = placement.host, server.id
    server, is_waiting = await resizing.resize(placement, server, blueprint)
    return _sooner(await power.follow_policy(placement, server), _ROOM_POLL if is_waiting else None)


def _sooner(poll: Poll | None, after: float | None) -> Poll | None:
    if after is None:
        return poll
    return Poll(after=min(after, poll.after), pending=poll.pending) if poll else Poll(after=after)


def _may_make_one(placement: Placement) -> bool:
    vm, ctx = placement.vm, placement.ctx
    if vm.status.host and not placement.host:
        raise HostUnreachable(f"its host {vm.status.host} is not among the configured ones")
    if vm.status.server and vm.status.server.id and vm.status.host is None:
        raise ReconcileError(
            "controller101 made its server: run `wakeline adopt`", reason="NotAdopted"
        )
    if vm.status.server and vm.spec.run_policy == "Once" and not power.is_asked_to_start(vm):
        vm.status.server.state, vm.status.server.usage = "gone", None
        report.phase(vm, ctx, "Failed", "ServerLost", "the server is gone, and it runs once only")
        return False
    return True


async def _make(placement: Placement, blueprint: Blueprint) -> Server | Poll:
    vm, ctx = placement.vm, placement.ctx
    plan.check_limits(blueprint, ctx.settings["limits"])
    placed = await placement.reserve(blueprint)
    if placed.host is None:
        if not (placement.server or vm.status.server):
            vm.status.host = None  # It holds nothing there yet, so it is free to go elsewhere.
        report.phase(vm, ctx, "Creating", "Unschedulable", f"it fits on no host: {placed.why_not}")
        return Poll(after=_ROOM_POLL, pending=True)
    if ctx.settings["placing"] and vm.status.host != placed.host:
        vm.status.host = placement.host = placed.host
        await ctx.save()  # First, so that no later reconcile can make it again elsewhere.
    if blueprint.image in ctx.settings["catalogue"]:
        progress = await placement.hosts.fetch(placement.host, blueprint.image)
        if not progress.is_complete:
            return _wait_for_image(
                vm, ctx, f"{blueprint.image}: {_how_far(progress)}", is_coming=progress.done > 0
            )
    needs = placement.needs(blueprint)
    if not await placement.hosts.prepare(placement.host, blueprint.image, needs):
        return _wait_for_image(vm, ctx, blueprint.image)
    if vm.spec.cloud_init:
        blueprint = replace(
            blueprint, cloud_init=await _cloud_init(vm.spec.cloud_init.secret_name, ctx)
        )
    if placement.server:
        if blueprint.disk:  # While the old server is still there to fall back on.
            await placement.hosts.check_disk(placement.host, blueprint.image, blueprint.disk)
        await destroy(placement.host, placement.server, ctx)
        ctx.event("Replaced", f"Removed {placement.server.id[:12]} to make way for a new one")
    elif "server" in ctx.state:
        ctx.event("ServerLost", f"The server {ctx.state['server'][:12]} is gone", warning=True)
    ctx.state.clear()
    server = await placement.hosts.create(placement.host, placement.owner, blueprint)
    if server.revision != blueprint.revision:
        raise ReconcileError("another worker is still making its server", reason="Busy")
    ctx.event("Created", f"Created the server {server.id[:12]} from {blueprint.image}")
    ctx.log(f"created {server.id[:12]} from {blueprint.image}")
    return server


async def _cloud_init(name: str, ctx: Context) -> CloudInit:
    if (secret := await ctx.get(Secret, name)) is None:
        raise ReconcileError(f"this namespace has no Secret {name}", reason="NoSecret")
    try:
        parts = (base64.b64decode(secret.data.get(key, "")) for key in ("userData", "sshKeys"))
        data = CloudInit(*(each.decode() for each in parts))
    except ValueError:
        raise ReconcileError(f"the Secret {name} must hold text", reason="BadSecret") from None
    if data == CloudInit():
        raise ReconcileError(f"the Secret {name} has no userData or sshKeys", reason="BadSecret")
    return data


def _wait_for_image(
    vm: VirtualMachine, ctx: Context, what: str, *, is_coming: bool = False
) -> Poll:
    """While a failed pull is tried again, its cause stays in the status."""
    is_retry = (
        vm.status.phase == "Failed" and vm.status.observed_generation == vm.metadata.generation
    )
    if is_coming or not is_retry:
        report.phase(vm, ctx, "Creating", "PullingImage", f"pulling {what}")
    if ctx.changed:
        ctx.log(f"pulling {what}")
    return Poll(after=_PULL_POLL, pending=True)


def _how_far(progress: Progress) -> str:
    """In coarse steps, since each costs a write for every VM that waits."""
    if progress.total == progress.done:
        return "checking its checksum"
    if progress.total:
        return f"{20 * progress.done // progress.total * 5}% of {progress.total / 2**20:.0f} MiB"
    return f"{progress.done // 2**25 * 32} MiB so far"
