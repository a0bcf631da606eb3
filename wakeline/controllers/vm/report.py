"""Putting what is known into a VM's status."""

from wakeline import Context, ReconcileError, describe
from wakeline.controllers.vm import plan
from wakeline.controllers.vm.model import Phase, PortSpec, ServerStatus, VirtualMachine
from wakeline.drivers.protocol import HostUnreachable, Server, Usage

BY_REQUEST = "StoppedByRequest"
LOST = "ServerLost"

MAX_REASON = 1000


def phase(vm: VirtualMachine, ctx: Context, phase: Phase, reason: str, why: str = "") -> None:
    vm.status.phase, vm.status.reason = phase, why or None
    ctx.set_condition("Ready", None if phase == "Unknown" else phase == "Active", reason, why)
    if ctx.changed:
        vm.status.last_update_time = ctx.now().replace(microsecond=0)


def ready_reason(vm: VirtualMachine) -> str:
    return next((each.reason for each in vm.status.conditions if each.type == "Ready"), "")


def has(vm: VirtualMachine, condition: str) -> bool:
    return any(each.type == condition for each in vm.status.conditions)


def was_stopped_by_request(vm: VirtualMachine) -> bool:
    return ready_reason(vm) == BY_REQUEST or has(vm, BY_REQUEST)


def ask_for_a_start(ctx: Context) -> None:
    """So that a stopped server is not taken for one that has ended by itself, and left down."""
    ctx.set_condition(BY_REQUEST, True, BY_REQUEST, "it has not been started since")


def caveat(vm: VirtualMachine, ctx: Context, type: str, message: str | None) -> None:
    """A condition that is there only while it holds."""
    if message:
        if not has(vm, type):
            ctx.event(type, message, warning=True)
        ctx.set_condition(type, True, type, message)
    else:
        vm.status.conditions = [each for each in vm.status.conditions if each.type != type]


def server(vm: VirtualMachine, ctx: Context, server: Server, measured: Usage | None) -> None:
    before = vm.status.server
    shown = before.usage if before and before.id == server.id and measured else None
    ports = [PortSpec.model_validate(each, from_attributes=True) for each in server.ports]
    vm.status.server = ServerStatus(
        id=server.id,
        state="stopped" if server.state == "created" else server.state,
        usage=plan.usage_to_show(shown, measured, vm.status.last_update_time, ctx.now()),
        addresses=server.addresses or None,
        ports=ports or None,
        ready_for_start_at=before.ready_for_start_at if before and vm.spec.readiness else None,
    )
    pending = "the new size takes effect at the next start: change spec.restartedAt"
    caveat(vm, ctx, "RestartRequired", pending if server.running_size else None)


async def failure(vm: VirtualMachine, error: Exception, ctx: Context) -> None:
    new: Phase = "Unknown" if isinstance(error, HostUnreachable) else "Failed"
    reason = error.reason if isinstance(error, ReconcileError) else "InternalError"
    if vm.status.server:
        vm.status.server.usage = None
        if reason == "ServerExited":
            vm.status.server.state = "stopped"
        elif new == "Unknown":
            vm.status.server.state = "unknown"
    if vm.metadata.deletion_timestamp:
        new = "Terminating"
    elif ready_reason(vm) == BY_REQUEST:
        ask_for_a_start(ctx)  # This report replaces that reason.
    phase(vm, ctx, new, reason, describe(error)[:MAX_REASON])
