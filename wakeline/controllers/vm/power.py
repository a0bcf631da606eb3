"""Starting and stopping a server, by its VM's run policy."""

from datetime import timedelta

from wakeline import Context, Poll, ReconcileError
from wakeline.controllers.vm import copies, devices, plan, report
from wakeline.controllers.vm.model import VirtualMachine
from wakeline.controllers.vm.placement import Placement
from wakeline.drivers.protocol import Server

_FIRST_USAGE_AFTER = 3
_UNMEASURED_POLL = 1800
"""With no usage to sample, a look only stands behind the driver's events."""
_STEADY_AFTER = 5
_PROBE_EVERY = 2
_RESUME_EVERY = 5
_BOOTS_WITHIN = timedelta(minutes=5)
_HELD_BACK = "it starts with its new disks or network once its backup or restore has ended"
_TROUBLES = {
    "NoRoom": ("PoolFull", "its host's pool is full, so it is paused until there is room"),
    "NoDisk": (
        "DiskDeleted",
        "its disk was deleted on its host: copy its data out before it stops",
    ),
    "Panic": ("KernelPanic", "its kernel has panicked: change spec.restartedAt to restart it"),
}


def is_asked_to_start(vm: VirtualMachine) -> bool:
    return _is_asked_to_restart(vm) or report.was_stopped_by_request(vm)


def is_about_to_start(vm: VirtualMachine, server: Server) -> bool:
    policy = vm.spec.run_policy or "Always"
    if policy == "Stopped" or copies.is_live(server):
        return False
    return server.state == "created" or is_asked_to_start(vm) or not _stays_down(server, policy)


async def follow_policy(placement: Placement, server: Server) -> Poll:
    vm, ctx, policy = placement.vm, placement.ctx, placement.vm.spec.run_policy or "Always"
    if policy == "Stopped":
        return await _keep_stopped(placement, server)
    # A failure or a conflict drops the status's changes, and must not bring a second restart.
    # After a crash it is the state that is behind, so that counts only for the present request.
    if vm.spec.restarted_at is not None and ctx.state.get("restarted") == vm.spec.restarted_at:
        vm.status.restarted_at = vm.spec.restarted_at
    if _is_asked_to_restart(vm) and copies.is_live(server):
        if await devices.are_held_back(placement, server):
            report.caveat(vm, ctx, devices.PENDING, _HELD_BACK)
            return await _keep_running(placement, server)
        if await placement.stop():
            await devices.follow(placement)
        server = await _start(placement, server)
    elif server.state == "created" or (server.state == "stopped" and is_asked_to_start(vm)):
        server = await _start(placement, server)
    elif server.state == "stopped":
        if _stays_down(server, policy):
            return _stay_down(placement, server, policy)
        _fail_once_per_exit(server, ctx)
        server = await _start(placement, server)
    report.caveat(vm, ctx, report.BY_REQUEST, None)
    if vm.spec.restarted_at is not None:
        ctx.state["restarted"] = vm.status.restarted_at = vm.spec.restarted_at
    if server.state == "stopped" or _on_probation(server, ctx):
        report.server(vm, ctx, server, None)
        if report.ready_reason(vm) == report.BY_REQUEST:
            report.phase(vm, ctx, "Creating", "Starting")
        return Poll(after=1 if server.state == "stopped" else _STEADY_AFTER, pending=True)
    ctx.state.pop("exited", None)
    return await _keep_running(placement, server)


def _stays_down(server: Server, policy: str) -> bool:
    return policy == "Once" or (policy == "OnFailure" and server.ended_well)


def _is_asked_to_restart(vm: VirtualMachine) -> bool:
    return vm.spec.restarted_at not in (None, vm.status.restarted_at)


async def _start(placement: Placement, server: Server) -> Server:
    if await devices.are_held_back(placement, server):
        raise ReconcileError(_HELD_BACK, reason=devices.PENDING)
    placement.ctx.log(f"started {server.id[:12]}")
    return await placement.hosts.start(placement.host, server)


async def stop_on_request(placement: Placement, why: str) -> None:
    vm, ctx = placement.vm, placement.ctx
    if placement.server and copies.is_live(placement.server):
        report.phase(vm, ctx, "Stopping", report.BY_REQUEST, why)
        await ctx.save()  # First, so that no later reconcile can take this stop for a crash.
        ctx.log(f"stopped {placement.server.id[:12]}")
        if (server := await placement.stop()) and copies.is_live(server):
            raise ReconcileError("its host could not stop the server", reason="StillRunning")


async def _keep_stopped(placement: Placement, server: Server) -> Poll:
    vm, ctx, why = placement.vm, placement.ctx, "spec.runPolicy is Stopped"
    await stop_on_request(placement, why)
    report.caveat(vm, ctx, report.BY_REQUEST, None)
    ctx.state.pop("exited", None)
    report.server(vm, ctx, placement.server or server, None)
    report.phase(vm, ctx, "Stopped", report.BY_REQUEST, why)
    return Poll(after=_UNMEASURED_POLL)


def _stay_down(placement: Placement, server: Server, policy: str) -> Poll:
    vm, ctx = placement.vm, placement.ctx
    report.server(vm, ctx, server, None)
    why = f"the server {server.ending}, and spec.runPolicy is {policy}"
    if server.ended_well:
        report.phase(vm, ctx, "Stopped", "Completed", why)
    else:
        report.phase(vm, ctx, "Failed", "ServerExited", why)
    return Poll(after=_UNMEASURED_POLL)


def _fail_once_per_exit(server: Server, ctx: Context) -> None:
    """The retry starts it again, so a server that keeps exiting is restarted with backoff."""
    if ctx.state.get("exited") != str(server.started):
        ctx.state["exited"] = str(server.started)
        raise ReconcileError(f"the server {server.ending}", reason="ServerExited")


def _on_probation(server: Server, ctx: Context) -> bool:
    """A server that has exited counts as Active only once it has stayed up."""
    if "exited" not in ctx.state or server.started is None:
        return False
    return abs(ctx.now() - server.started) < timedelta(seconds=_STEADY_AFTER)


async def _keep_running(placement: Placement, server: Server) -> Poll:
    vm, ctx = placement.vm, placement.ctx
    if server.trouble == "NoRoom":
        server = await placement.hosts.start(placement.host, server)
        if server.state == "running":
            ctx.event("Resumed", "The guest runs again, after its host's pool was full")
    measured = await placement.hosts.usage(placement.host, server)
    report.server(vm, ctx, server, measured)
    if server.trouble:
        reason, why = _TROUBLES[server.trouble]
        if report.ready_reason(vm) != reason:
            ctx.event(reason, why, warning=True)
        report.phase(vm, ctx, "Failed", reason, why)
        return Poll(after=_RESUME_EVERY, pending=True)
    if server.state == "paused":
        report.phase(vm, ctx, "Unknown", "Paused", "someone has paused the server on its host")
    elif awaited := await _awaited(placement, server):
        report.phase(vm, ctx, "Creating", "Booting", f"waiting for {awaited}")
        return Poll(after=_probe_again_after(server, ctx), pending=True)
    else:
        report.phase(vm, ctx, "Active", "Running")
    if measured is None:
        return Poll(after=_UNMEASURED_POLL)
    has_usage = vm.status.server and vm.status.server.usage
    return Poll(after=plan.USAGE_EVERY if has_usage else _FIRST_USAGE_AFTER)


async def _awaited(placement: Placement, server: Server) -> str | None:
    """What Ready still waits for. Once all has answered, nothing is asked until the next start."""
    wanted, shown = placement.vm.spec.readiness, placement.vm.status.server
    if wanted is None or shown is None:
        return None
    if server.started is None or shown.ready_for_start_at != server.started:
        if wanted.agent and not await placement.hosts.probe(placement.host, server, None):
            return "the guest agent"
        if wanted.port and not await placement.hosts.probe(placement.host, server, wanted.port):
            return f"port {wanted.port}" if server.addresses else "an address"
        shown.ready_for_start_at = server.started
    return None


def _probe_again_after(server: Server, ctx: Context) -> float:
    is_overdue = server.started is not None and ctx.now() - server.started > _BOOTS_WITHIN
    return plan.USAGE_EVERY if is_overdue else _PROBE_EVERY
