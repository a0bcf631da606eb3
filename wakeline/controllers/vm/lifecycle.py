"""A VM's reconcile, and its deletion."""

from dataclasses import replace

from wakeline import ApiError, Context, PermanentError, Poll, ReconcileError
from wakeline.controllers.vm import (
    backing_up,
    consent,
    copies,
    devices,
    disks,
    making,
    migrating,
    plan,
    power,
    recovery,
    report,
    requests,
    resizing,
    reviving,
    scheduling,
    snapshotting,
)
from wakeline.controllers.vm.model import VirtualMachine
from wakeline.controllers.vm.operations import Operations
from wakeline.controllers.vm.placement import Placement, destroy
from wakeline.drivers.protocol import Blueprint

_SNAPSHOTS_POLL = 5
_POLICY_AGAIN_AT = "policyAgainAt"
_POLICY_AGAIN_AFTER = 10


async def converge(vm: VirtualMachine, ctx: Context) -> Poll | None:
    await recovery.give_back(vm, ctx)
    await recovery.leave_the_lost_host(vm, ctx)
    placement = await migrating.survey(vm, ctx)
    if placement.server and placement.server.is_forgotten:
        await recovery.define_again(placement, (await _wanted(placement))[0])
    operations = await Operations.of(placement)
    under_way = await operations.advance()
    next_backup = await scheduling.follow(placement, operations.found)
    # One thing at a time: nothing is replaced or resized under a copy of its disks.
    if under_way:
        await _follow_policy_meanwhile(placement)
        return _sooner(under_way, next_backup)
    before = placement.server
    try:
        poll = await _follow_spec(placement, operations.backup_to_restore)
    except PermanentError as error:
        if not (vm.spec.backups and placement.server):
            raise
        # A VM that was given up on would miss its next backup.
        raise ReconcileError(str(error), reason=error.reason) from None
    if placement.server and not (before and before.id == placement.server.id):
        next_backup = await scheduling.follow(placement, operations.found)
    return _sooner(_sooner(poll, operations.next_look), next_backup)


async def _follow_policy_meanwhile(placement: Placement) -> None:
    """An error is only reported. With a backoff, nobody would tend the transfer."""
    ctx = placement.ctx
    if not (placement.server and placement.may_follow_run_policy):
        return
    if ctx.now().timestamp() < ctx.state.get(_POLICY_AGAIN_AT, 0):
        return
    ctx.state.pop(_POLICY_AGAIN_AT, None)
    try:
        await power.follow_policy(placement, placement.server)
    except ApiError:
        raise
    except ReconcileError as error:
        await report.failure(placement.vm, error, ctx)
        ctx.state[_POLICY_AGAIN_AT] = ctx.now().timestamp() + _POLICY_AGAIN_AFTER


async def failure(vm: VirtualMachine, error: Exception, ctx: Context) -> None:
    scheduling.judge(vm, ctx, is_under_way=False)
    await report.failure(vm, error, ctx)


async def dismantle(vm: VirtualMachine, ctx: Context) -> Poll | None:
    try:
        placement = await migrating.survey(vm, ctx)
    except ReconcileError as error:
        placement = await Placement.unknown(vm, ctx)
        if error.reason != "NoPool" or placement.has_had_a_server:
            raise
    if poll := await migrating.abandon(placement):
        return poll
    if not placement.host:  # Anywhere else, a server that is missed now is kept as an orphan.
        placement.require_every_answer()
    if why := await _awaited_snapshots(placement):
        report.phase(vm, ctx, "Terminating", "HasSnapshots", why)
        return Poll(after=_SNAPSHOTS_POLL, pending=True)
    if placement.server:
        if vm.status.phase != "Terminating":
            report.phase(vm, ctx, "Terminating", "Terminating")
            await ctx.save()
        server = placement.server
        if server.copied_for and not server.is_forgotten:
            await backing_up.abandon(placement)
        await destroy(placement.host, server, ctx)
    await disks.release(placement)
    if ctx.settings["placing"]:
        await placement.hosts.release(ctx.installation, placement.owner.uid)
    await requests.fail_all(vm, ctx)
    vm.status.server = None
    report.phase(vm, ctx, "Terminating", "Terminating")
    return None


async def _awaited_snapshots(placement: Placement) -> str | None:
    """They would go with the server, and nobody has asked for that."""
    vm, server = placement.vm, placement.server
    if server and server.is_forgotten and server.snapshots and "spec" in vm.model_fields_set:
        await recovery.define_again(placement, (await _wanted(placement))[0])
    if names := await snapshotting.remaining(placement):
        return f"it waits until its snapshots are deleted: {', '.join(names)}"
    return None


async def _wanted(placement: Placement) -> tuple[Blueprint, plan.Fit]:
    spec, server = placement.vm.spec, placement.server
    recipe = plan.recipe(spec)
    if any(recipe.env_values):  # The record hides them, so a replay could not hash them.
        fit = await placement.hosts.fit(recipe, server)
    else:
        fit = plan.fit(recipe, server)
    blueprint = plan.blueprint(spec, placement.ctx.settings["default_image"], fit.revision)
    mac = placement.vm.status.mac_address or (server and server.mac)
    return replace(blueprint, mac=mac) if mac else blueprint, fit


async def _follow_spec(placement: Placement, backup_to_restore: str | None) -> Poll | None:
    vm, ctx = placement.vm, placement.ctx
    blueprint, fit = await _wanted(placement)
    if poll := await reviving.advance(placement, blueprint, backup_to_restore):
        return poll
    server = placement.server
    placement.require_every_answer()
    await recovery.report_the_past(placement)
    is_lost = recovery.is_lost(placement)
    if is_lost and (poll := await recovery.wait_unless_replaceable(placement)):
        return poll
    is_outdated = not (is_lost or fit.is_made_from_it or fit.lacks_only_disk)
    is_refused = bool(
        server and is_outdated and not (copies.holds_no_data(server) or consent.is_given(placement))
    )
    was_refused = report.has(vm, "ChangeRefused")
    report.caveat(vm, ctx, "ChangeRefused", _refusal(placement) if is_refused else None)
    if was_refused and is_outdated and not is_refused:
        await ctx.save()  # The new server may fail, and the status would go on asking for consent.
    is_new = server is None or is_lost or (is_outdated and not is_refused)
    if server is None or is_new:
        if isinstance(made := await making.make(placement, blueprint), Poll):
            return made
        server = placement.server = made
    elif poll := await recovery.take_up(placement, server, blueprint):
        return poll
    vm.status.host, ctx.state["server"] = placement.host, server.id
    await consent.settle(placement)
    placement.server, is_waiting = await resizing.resize(
        placement, server, blueprint, grows_disk=fit.lacks_only_disk and not is_new
    )
    is_waiting |= await devices.follow(placement)
    poll = await power.follow_policy(placement, placement.server)
    return _sooner(poll, making.ROOM_POLL if is_waiting else None)


def _refusal(placement: Placement) -> str:
    return (
        "this change needs a new server, and the old one's data and snapshots would be lost: "
        f"{consent.how_to_give(placement)}, or undo the change"
    )


def _sooner(poll: Poll | None, after: float | None) -> Poll | None:
    if after is None:
        return poll
    return Poll(after=min(after, poll.after), pending=poll.pending) if poll else Poll(after=after)
