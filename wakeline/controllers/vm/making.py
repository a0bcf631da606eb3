"""Making a VM's server, in the place of the one that it has, if any."""

from dataclasses import replace

from wakeline import Context, Poll, ReconcileError
from wakeline.controllers.vm import copies, devices, plan, report
from wakeline.controllers.vm.model import VirtualMachine
from wakeline.controllers.vm.placement import Placement, destroy
from wakeline.drivers.abilities import Progress
from wakeline.drivers.protocol import Blueprint, CloudInit, Server
from wakeline.kinds import Secret

ROOM_POLL = 5

_PULL_POLL = 1


async def make(placement: Placement, blueprint: Blueprint) -> Server | Poll:
    """The caller has the user's consent, or knows that the old server holds no data."""
    vm, ctx = placement.vm, placement.ctx
    plan.check_limits(blueprint, ctx.settings["limits"])
    home, new_disks = await devices.needs(placement)
    if home and not placement.server:
        placement.host = home
    freed = (placement.server and placement.server.disk) or 0
    placed = await placement.reserve(blueprint, max(0, (blueprint.disk or 0) - freed) + new_disks)
    if placed.host is None:
        if not (placement.server or vm.status.server):
            vm.status.host = None  # It holds nothing there yet, so it is free to go elsewhere.
        report.phase(vm, ctx, "Creating", "Unschedulable", f"it fits on no host: {placed.why_not}")
        return Poll(after=ROOM_POLL, pending=True)
    if ctx.settings["placing"] and vm.status.host != placed.host:
        vm.status.host = placement.host = placed.host
        await ctx.save()  # First, so that no later reconcile can make it again elsewhere.
    if blueprint.image and (poll := await _get_the_image(placement, blueprint)):
        return poll
    blueprint = await _with_secrets(blueprint, vm, ctx)
    if old := placement.server:
        if (
            blueprint.disk and blueprint.image
        ):  # While the old server is still there to fall back on.
            await placement.hosts.check_disk(placement.host, blueprint.image, blueprint.disk)
        if vm.status.server and copies.holds_no_data(old) and not old.is_blank:
            vm.status.server = None
            await ctx.save()  # First, so that no later reconcile can take it for lost.
        await destroy(placement.host, old, ctx)
        ctx.event("Replaced", f"Removed {old.id[:12]} to make way for a new one")
    ctx.state.clear()
    server = await placement.hosts.create(placement.host, placement.owner, blueprint)
    if server.revision != blueprint.revision:
        raise ReconcileError("another worker is still making its server", reason="Busy")
    source = blueprint.image or "a backup"
    ctx.event("Created", f"Created the server {server.id[:12]} from {source}")
    ctx.log(f"created {server.id[:12]} from {source}")
    return server


async def _get_the_image(placement: Placement, blueprint: Blueprint) -> Poll | None:
    vm, ctx, image = placement.vm, placement.ctx, blueprint.image
    if image in ctx.settings["catalogue"]:
        progress = await placement.hosts.fetch(placement.host, image)
        if not progress.is_complete:
            what = f"{image}: {_how_far(progress)}"
            return _wait_for_image(vm, ctx, what, is_coming=progress.done > 0)
    if not await placement.hosts.prepare(placement.host, image, placement.needs(blueprint)):
        return _wait_for_image(vm, ctx, image)
    return None


async def _with_secrets(blueprint: Blueprint, vm: VirtualMachine, ctx: Context) -> Blueprint:
    for variable, name, key in plan.recipe(vm.spec).env_from:
        if (value := _entry(await _secret(name, ctx), key)) is None:
            raise ReconcileError(f"the Secret {name} has no entry {key}", reason="BadSecret")
        blueprint = replace(blueprint, env=blueprint.env | {variable: value})
    if vm.spec.cloud_init:
        secret = await _secret(name := vm.spec.cloud_init.secret_name, ctx)
        data = CloudInit(_entry(secret, "userData") or "", _entry(secret, "sshKeys") or "")
        if data == CloudInit():
            why = f"the Secret {name} has no userData or sshKeys"
            raise ReconcileError(why, reason="BadSecret")
        blueprint = replace(blueprint, cloud_init=data)
    return blueprint


async def _secret(name: str, ctx: Context) -> Secret:
    if (secret := await ctx.get(Secret, name)) is None:
        raise ReconcileError(f"this namespace has no Secret {name}", reason="NoSecret")
    return secret


def _entry(secret: Secret, key: str) -> str | None:
    try:
        return secret.text(key)
    except ValueError:
        why = f"the Secret {secret.metadata.name} must hold text"
        raise ReconcileError(why, reason="BadSecret") from None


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
