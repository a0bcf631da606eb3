"""Finding the requests of a VM, and writing their status."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from pydantic import ValidationError

from wakeline import ApiError, Condition, Context, generation_changed
from wakeline.controllers.vm import identity, statuses
from wakeline.controllers.vm.model import VirtualMachine
from wakeline.controllers.vm.report import MAX_REASON
from wakeline.controllers.vm.request_models import (
    REQUEST_KINDS,
    Request,
    RequestPhase,
    VirtualMachineBackup,
    VirtualMachineSnapshot,
    has_ended,
)
from wakeline.drivers.abilities import Progress

HOPELESS_AFTER = 30
NO_SERVER = "it waits for the VM to have a server"
NOT_STARTED = "it waits for the VM to start"
FINALIZER = "cloudnative.tw/snapshot"
"""Only through it do we learn that a snapshot was deleted, and not lost with a cluster."""


def vm_of(request: Request) -> list[str]:
    return [request.spec.vm_name]


def is_news(old: Request, new: Request) -> bool:
    """Its progress is our own doing. If it has failed, the next one may have its turn."""
    has_ended_badly = new.status.phase == "Failed" or new.metadata.deletion_timestamp is not None
    return generation_changed(old, new) or has_ended_badly


async def of(vm: VirtualMachine, ctx: Context, *, fresh: bool = False) -> list[Request]:
    """Oldest first."""
    wanted = {"spec.vmName": vm.metadata.name}
    found = await listed(ctx, vm.metadata.namespace, wanted, fresh=fresh)
    return sorted(found, key=lambda each: each.metadata.creation_timestamp or ctx.now())


async def adopt(request: Request, vm: VirtualMachine, ctx: Context) -> None:
    """Kubernetes deletes a restore or a migration with its VM. The others must outlive that."""
    names, changes = request.metadata, dict[str, Any]()
    if lacking := identity.lacking_marks(names):
        changes["annotations"] = lacking
    if isinstance(request, VirtualMachineSnapshot):
        owners = [x for x in names.owner_references if x["kind"] != VirtualMachine.__kind__.name]
        if owners != names.owner_references:
            changes["ownerReferences"] = owners
        if FINALIZER not in names.finalizers and not names.deletion_timestamp:
            changes["finalizers"] = [*names.finalizers, FINALIZER]
    elif not (isinstance(request, VirtualMachineBackup) or request.is_owned_by(vm)):
        kind = VirtualMachine.__kind__
        ours = {"apiVersion": kind.api_version, "kind": kind.name}
        ours |= {"name": vm.metadata.name, "uid": vm.metadata.uid}
        changes["ownerReferences"] = [*names.owner_references, ours]
    if changes:
        await _patch_metadata(request, ctx, changes)


async def release(snapshot: VirtualMachineSnapshot, ctx: Context) -> None:
    if FINALIZER in (finalizers := snapshot.metadata.finalizers):
        others = [each for each in finalizers if each != FINALIZER]
        await _patch_metadata(snapshot, ctx, {"finalizers": others})


async def report(
    request: Request,
    ctx: Context,
    phase: RequestPhase,
    reason: str | None = None,
    progress: Progress | None = None,
    **more: Any,
) -> None:
    """`more` are the fields that only its kind has. Nothing is written unless it is news."""
    status, now = request.status, ctx.now().replace(microsecond=0)
    before = status.to_document()
    was_ready = status.phase == "Succeeded"
    status.phase = phase
    status.reason = reason[:MAX_REASON] if reason else None
    status.percent = _percent(progress)
    status.observed_generation = request.metadata.generation
    if has_ended(request):
        status.completion_time = status.completion_time or now
    for name, value in more.items():
        setattr(status, name, value)
    is_ready = phase == "Succeeded"
    since = status.conditions[0].last_transition_time if status.conditions else None
    ready = Condition(
        type="Ready",
        status="True" if is_ready else "False",
        reason=phase,
        message=status.reason or "",
        last_transition_time=since if since and is_ready == was_ready else now,
    )
    status.conditions = [ready]
    with _unless_deleted():
        await statuses.write(request, ctx, before, status.to_document())


async def fail_all(vm: VirtualMachine, ctx: Context) -> None:
    """For those that outlive the VM, as after `kubectl delete --cascade=orphan`."""
    for each in await of(vm, ctx):
        if not has_ended(each):
            await report(each, ctx, "Failed", "its VM was deleted")


async def fail_hopeless(ctx: Context) -> None:
    """No reconcile may come for a request whose VM does not exist, or has failed."""
    due = ctx.now() - timedelta(seconds=HOPELESS_AFTER)
    for each in await listed(ctx, ctx.settings["namespace"]):
        names, name = each.metadata, each.spec.vm_name
        is_overdue = not has_ended(each) and (names.creation_timestamp or due) <= due
        if not (is_overdue or names.deletion_timestamp):
            continue
        with suppress(ValidationError):  # It exists, then.
            vm = await ctx.get(VirtualMachine, name, namespace=names.namespace, fresh=True)
            if vm is None and isinstance(each, VirtualMachineSnapshot) and names.deletion_timestamp:
                await release(each, ctx)  # Its copy, if any, stays with the orphaned server.
            elif vm is None:
                await report(each, ctx, "Failed", f"this namespace has no VirtualMachine {name}")
            elif vm.status.phase == "Failed" and each.status.reason in (NO_SERVER, NOT_STARTED):
                await report(each, ctx, "Failed", f"its VM has failed: {vm.status.reason}")


async def _patch_metadata(request: Request, ctx: Context, changes: dict[str, Any]) -> None:
    with _unless_deleted():
        written = await ctx.patch(request, {"metadata": _as_read(request) | changes})
        request.metadata = written.metadata


def _as_read(request: Request) -> dict[str, Any]:
    """A condition for each write. A late one would reopen a request that has ended."""
    return {"resourceVersion": request.metadata.resource_version}


def _percent(progress: Progress | None) -> int | None:
    """Never 100: a guest keeps changing what has been copied."""
    if progress is None or not progress.total:
        return None
    return min(99, 100 * progress.done // progress.total)


async def listed(
    ctx: Context, namespace: str, fields: dict[str, str] | None = None, *, fresh: bool = False
) -> list[Request]:
    found: list[Request] = []
    for kind in REQUEST_KINDS:
        found += await ctx.list(kind, namespace=namespace, fields=fields, fresh=fresh)
    return found


@contextmanager
def _unless_deleted() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status != 404:
            raise
