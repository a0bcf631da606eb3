"""Moving a VM to another host. Each step is in the VM's status before it has any effect.

step          what is done                                  next
Preparing     the target gets a copy that waits for it      Moving, or Cancelling
Moving        the guest and its disk go over                Moved, or Cancelling
Cancelling    the hosts settle where the guest is           Stayed, or Moved after all
Moved         the source's copy is removed                  the end
Stayed        the target's copy is removed                  the end
"""

from contextlib import suppress

from wakeline import ApiError, Context, PermanentError, Poll, ReconcileError, describe
from wakeline.controllers.vm import copies, host_choice, leftovers, plan, requests, steps
from wakeline.controllers.vm.model import MigrationUnderWay, VirtualMachine
from wakeline.controllers.vm.placement import Placement
from wakeline.controllers.vm.request_models import VirtualMachineMigration
from wakeline.drivers.abilities import Progress
from wakeline.drivers.protocol import HostUnreachable

_STALLED_AFTER = 300
_PROGRESS = "progress"
_DOING = {
    "Preparing": "preparing the target",
    "Moving": "copying the disk and the memory",
    "Cancelling": "cancelling",
}


async def survey(vm: VirtualMachine, ctx: Context) -> Placement:
    """A guest that its target holds has moved, even if the source can no longer say so."""
    migration = vm.status.migration
    if migration is None or migration.step not in ("Moving", "Cancelling"):
        return await Placement.survey(vm, ctx)
    try:
        _require_configured(ctx, migration.source)
        return await Placement.survey(vm, ctx)
    except HostUnreachable:
        _require_configured(ctx, migration.target)
        placement = await Placement.unknown(vm, ctx)
        there = await placement.hosts.find(migration.target, placement.owner)
        if not (there and copies.holds_the_guest(there)) or there.state == "paused":
            raise
    await _settle(placement, migration, has_moved=True)
    return placement


async def begin(placement: Placement, request: VirtualMachineMigration) -> Poll | None:
    poll = await steps.tried(placement, request, _reserve(placement, request))
    return await go_on(placement, request) if placement.vm.status.migration else poll


async def go_on(placement: Placement, request: VirtualMachineMigration | None) -> Poll | None:
    """Without a request, that has been deleted."""
    ctx, migration = placement.ctx, placement.vm.status.migration
    assert migration is not None
    if migration.step == "Preparing" and migration.target not in ctx.settings["hosts"]:
        _require_configured(ctx, migration.source)
        migration.failure = f"{migration.target} is no longer among the configured hosts"
        await _settle(placement, migration, has_moved=False)  # Nothing has left the source yet.
    if migration.step in _DOING:
        _require_configured(ctx, migration.source, migration.target)
    if migration.step in ("Preparing", "Moving"):
        request = request or await _unless_deleted(placement, migration)
        if request is None:
            await _cancel_because(placement, migration, "its request was deleted")
        elif poll := await _move(placement, migration, request):
            return poll
    if migration.step == "Cancelling" and (poll := await _cancel(placement, migration, request)):
        return poll
    await _finish(placement, migration, request)
    return None


async def abandon(placement: Placement) -> Poll | None:
    """For a VM that is being deleted. A leftover on a host that is down becomes an orphan."""
    migration = placement.vm.status.migration
    if migration and migration.step in ("Moving", "Cancelling"):
        _require_configured(placement.ctx, migration.source, migration.target)
    if migration and migration.step in _DOING:
        can_ask = {migration.source, migration.target} <= set(placement.ctx.settings["hosts"])
        if can_ask and (poll := await _cancel(placement, migration, None)):
            return poll
    await leftovers.remove(placement)
    return None


async def _reserve(placement: Placement, request: VirtualMachineMigration) -> None:
    vm, ctx, source, drained = placement.vm, placement.ctx, placement.host, request.spec.drain_host
    if source == request.spec.target_host or drained not in (None, source):
        await requests.report(request, ctx, "Succeeded", f"it is on {source} already")
        return
    if drained and not await placement.hosts.is_cordoned(drained):
        raise _cannot(f"{drained} is not cordoned: set its `cordoned: true` in the hosts file")
    target = await _choose(placement, request)
    vm.status.migration = MigrationUnderWay(
        name=request.metadata.name,
        uid=request.metadata.uid,
        source=source,
        target=target,
        step="Preparing",
    )
    await ctx.save()


async def _choose(placement: Placement, request: VirtualMachineMigration) -> str:
    vm, ctx, server, named = placement.vm, placement.ctx, placement.server, request.spec.target_host
    assert server is not None
    if named and named not in ctx.settings["hosts"]:
        raise _cannot(f"the hosts file has no host {named}")
    others = [x for x in ctx.settings["hosts"] if x != placement.host and named in (None, x)]
    size = host_choice.held_by(server)
    needs = plan.needs(vm.spec, plan.blueprint(vm.spec, ctx.settings["default_image"]), ())
    selector, disk = vm.spec.host_selector or {}, host_choice.disks_of(server) or None
    wanted = host_choice.Request(placement.owner.uid, size, selector, needs, disk=disk)
    refusals: list[str] = []
    if server.state == "paused":
        raise _cannot("it is paused: resume it or stop it first")
    while True:
        choice = await placement.hosts.place_elsewhere(
            ctx.installation, wanted, placement.host, others
        )
        if choice.host is None:
            why = "; ".join(filter(None, [*refusals, choice.why_not]))
            raise _cannot(f"no host can take it: {why}" if why else "there is no other host")
        # What is on the target is removed after a failure. So it must hold nothing of this VM's,
        # as it would if it were the source under another name.
        has_copy = await placement.hosts.find(choice.host, placement.owner)
        if not has_copy and choice.host not in (vm.status.leftovers_on or ()):
            return choice.host
        refusals.append(f"{choice.host} already has a server of this VM")
        others.remove(choice.host)


async def _unless_deleted(
    placement: Placement, migration: MigrationUnderWay
) -> VirtualMachineMigration | None:
    """The cache may not have it yet."""
    found = await placement.ctx.get(VirtualMachineMigration, migration.name, fresh=True)
    return found if found and found.metadata.uid == migration.uid else None


async def _move(
    placement: Placement, migration: MigrationUnderWay, request: VirtualMachineMigration
) -> Poll | None:
    ctx, hosts, ends = placement.ctx, placement.hosts, (migration.source, migration.target)
    if request.status.phase != "Running":
        await _report(placement, migration, request)
    try:
        if migration.step == "Preparing":
            progress = await hosts.prepare_migration(*ends, placement.owner)
            if progress.is_complete:
                migration.step = "Moving"
                await ctx.save()
                progress = await hosts.migrate(*ends, placement.owner)
        else:
            progress = await hosts.migrate(*ends, placement.owner)
    except ApiError:
        raise
    except ReconcileError as error:
        if not steps.is_the_end(error, ctx):
            await _report(placement, migration, request, trouble=error)
            return steps.AGAIN
        await _cancel_because(placement, migration, describe(error))
        return None
    steps.went_well(ctx)
    if progress.is_complete:
        await _settle(placement, migration, has_moved=True)
    elif _has_stalled(ctx, migration, progress):
        why = f"nothing was copied for {_STALLED_AFTER // 60} minutes"
        await _cancel_because(placement, migration, why)
    else:
        await _report(placement, migration, request, progress)
        return steps.UNDER_WAY
    return None


def _has_stalled(ctx: Context, migration: MigrationUnderWay, progress: Progress) -> bool:
    mark, now = [migration.uid, migration.step, progress.done], ctx.now().timestamp()
    seen, since = ctx.state.get(_PROGRESS, (None, now))
    if progress.is_queued:
        ctx.state.pop(_PROGRESS, None)
        return False
    if seen != mark:
        ctx.state[_PROGRESS] = [mark, now]
    return bool(seen == mark and now - since >= _STALLED_AFTER)


async def _cancel_because(placement: Placement, migration: MigrationUnderWay, why: str) -> None:
    migration.step, migration.failure = "Cancelling", why
    steps.went_well(placement.ctx)
    await placement.ctx.save()


async def _cancel(
    placement: Placement, migration: MigrationUnderWay, request: VirtualMachineMigration | None
) -> Poll | None:
    """An error here is the VM's: nobody knows where its guest is."""
    ends = (migration.source, migration.target)
    if (outcome := await placement.hosts.cancel_migration(*ends, placement.owner)) is None:
        if request:
            await _report(placement, migration, request)
        return steps.UNDER_WAY
    await _settle(placement, migration, has_moved=outcome == "moved")
    return None


async def _settle(placement: Placement, migration: MigrationUnderWay, *, has_moved: bool) -> None:
    status = placement.vm.status
    home, other = (migration.target, migration.source)
    if not has_moved:
        home, other = other, home
    migration.step = "Moved" if has_moved else "Stayed"
    status.host = home
    status.leftovers_on = [*(status.leftovers_on or ()), other]
    await placement.ctx.save()  # Before the other copy goes.
    await placement.locate()


async def _finish(
    placement: Placement, migration: MigrationUnderWay, request: VirtualMachineMigration | None
) -> None:
    ctx = placement.ctx
    await leftovers.remove(placement)
    ends = {"source_host": migration.source, "target_host": migration.target}
    if migration.step == "Moved":
        ctx.event("Migrated", f"Moved from {migration.source} to {migration.target}")
        if request:
            await requests.report(request, ctx, "Succeeded", None, None, **ends)
    else:
        with suppress(ReconcileError):  # It runs out by itself, too.
            await placement.hosts.release(ctx.installation, placement.owner.uid)
        if request:
            await steps.fail(request, ctx, f"it stays on {migration.source}: {migration.failure}")
    ctx.state.pop(_PROGRESS, None)
    placement.vm.status.migration = None
    await ctx.save()  # What follows may fail, which would drop this.


async def _report(
    placement: Placement,
    migration: MigrationUnderWay,
    request: VirtualMachineMigration,
    progress: Progress | None = None,
    trouble: Exception | None = None,
) -> None:
    is_stopped = placement.server and not copies.is_live(placement.server)
    is_copying = is_stopped and migration.step != "Cancelling"
    doing = "copying the disks" if is_copying else _DOING[migration.step]
    doing = steps.doing(doing, progress)
    await requests.report(
        request,
        placement.ctx,
        "Running",
        f"{doing} is tried again: {describe(trouble)}" if trouble else doing,
        progress,
        source_host=migration.source,
        target_host=migration.target,
    )


def _require_configured(ctx: Context, *hosts: str) -> None:
    """Another worker's file may have the host, so its absence settles nothing."""
    for host in hosts:
        if host not in ctx.settings["hosts"]:
            raise HostUnreachable(f"it is migrating, and {host} is not among the configured hosts")


def _cannot(why: str) -> PermanentError:
    return PermanentError(why, reason="CannotMove")
