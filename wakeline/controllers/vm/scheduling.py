"""Asking for a VM's scheduled backups, and saying when one has failed or is overdue."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from wakeline import AlreadyExists, ApiError, Context, Metadata, ReconcileError, describe
from wakeline.controllers.vm import backing_up, report, requests, schedule
from wakeline.controllers.vm.backups.descriptions import Address
from wakeline.controllers.vm.model import BackupStanding, VirtualMachine
from wakeline.controllers.vm.placement import Placement
from wakeline.controllers.vm.request_models import (
    BackupStatus,
    Request,
    RequestSpec,
    VirtualMachineBackup,
    has_ended,
)

OVERDUE_AT = "backupOverdueAt"
"""In the VM's state, for the metric. So the alert fires even if no reconcile gets that far."""

_OVERDUE = "BackupOverdue"
_REFUSED = "BackupScheduleRefused"
_AGAIN_AFTER = timedelta(minutes=10)
_LOOK_AT = "lookForBackupAt"
_LOOK_EVERY = 3600


async def follow(placement: Placement, found: Sequence[Request]) -> float | None:
    """Returns the seconds until it must be looked at again."""
    vm, ctx, backups = placement.vm, placement.ctx, _backups(found)
    await _look_for_the_last_good(placement)
    ended = [each for each in backups if has_ended(each) and not each.status.id]
    last_good_at = vm.status.backups and vm.status.backups.last_good_at
    failed = [x for x in ended if not last_good_at or _ended_at(x, ctx) > last_good_at]
    why = (
        f"the backup {failed[-1].metadata.name} has failed: {failed[-1].status.reason}"
        if failed
        else None
    )
    report.caveat(vm, ctx, "BackupFailed", why)
    is_under_way = not all(map(has_ended, backups))
    if (times := judge(vm, ctx, is_under_way=is_under_way)) is None:
        return None
    now = ctx.now()
    due = times.due
    if tried := [_ended_at(x, ctx) for x in failed if _ended_at(x, ctx) >= due]:
        due = max(tried) + min(_AGAIN_AFTER, times.following - times.due)
    server = placement.server
    if due <= now and not is_under_way and server and server.revision and not server.is_blank:
        await _ask(vm, ctx, known=backups)
    waits = ((each - now).total_seconds() for each in (due, times.overdue_at(is_under_way=False)))
    return min((each for each in waits if each > 0), default=None)


def judge(vm: VirtualMachine, ctx: Context, *, is_under_way: bool) -> schedule.Times | None:
    """It asks no host, so it also serves a VM whose host is down."""
    policy = vm.spec.backups if "spec" in vm.model_fields_set else None
    if policy is None or vm.metadata.deletion_timestamp:
        if vm.status.backups:
            vm.status.backups.scheduled_since = None
            report.caveat(vm, ctx, _OVERDUE, None)
            report.caveat(vm, ctx, _REFUSED, None)
        ctx.state.pop(OVERDUE_AT, None)
        return None
    standing = vm.status.backups = vm.status.backups or BackupStanding()
    since = standing.scheduled_since = standing.scheduled_since or ctx.now().replace(microsecond=0)
    try:
        times = schedule.times(policy, since, standing.last_good_at)
    except ValueError as error:
        report.caveat(vm, ctx, _REFUSED, f"no backup is made: {error}")
        ctx.state[OVERDUE_AT] = since.timestamp()
        return None
    report.caveat(vm, ctx, _REFUSED, None)
    # Once it is overdue, only a good backup ends that. Another try does not.
    overdue_at = times.overdue_at(is_under_way=is_under_way and not report.has(vm, _OVERDUE))
    ctx.state[OVERDUE_AT] = overdue_at.timestamp()
    last = (
        f"the last good one is of {_time(standing.last_good_at)}"
        if standing.last_good_at
        else "it has none"
    )
    why = f"a backup was due at {_time(times.due)}, and {last}"
    report.caveat(vm, ctx, _OVERDUE, why if ctx.now() >= overdue_at else None)
    return times


async def _look_for_the_last_good(placement: Placement) -> None:
    """The store may have been emptied, or the hosts file may name another."""
    vm, ctx = placement.vm, placement.ctx
    id = vm.status.backups and vm.status.backups.last_good
    if not (address := Address.of(vm.metadata.namespace, id or "")):
        return
    now = ctx.now().timestamp()
    if now < ctx.state.setdefault(_LOOK_AT, now + _LOOK_EVERY):
        return
    ctx.state[_LOOK_AT] = now + _LOOK_EVERY
    try:
        if (found := await placement.hosts.backup(address)) is None or found.damage:
            await backing_up.take_stock(placement)
    except ApiError:
        raise
    except ReconcileError as error:
        ctx.log(f"cannot look for its last good backup: {describe(error)}")


async def _ask(vm: VirtualMachine, ctx: Context, known: list[VirtualMachineBackup]) -> None:
    latest = _backups(await requests.of(vm, ctx, fresh=True))
    if {x.metadata.uid for x in latest} - {x.metadata.uid for x in known}:
        return  # The cache lags behind the last one that was asked for.
    name = f"{vm.metadata.name[:200].rstrip('.-')}-{ctx.now():%Y%m%d-%H%M%S}"
    names = Metadata(name=name, namespace=vm.metadata.namespace, labels={schedule.LABEL: "true"})
    spec = RequestSpec(vm_name=vm.metadata.name)
    with suppress(AlreadyExists):
        await ctx.create(VirtualMachineBackup(metadata=names, spec=spec, status=BackupStatus()))
    failed = [x for x in latest if schedule.has_made(x) and has_ended(x) and not x.status.id]
    for each in failed[:-1]:  # A store that is down for a week would leave a thousand.
        await ctx.delete(each)


def _backups(found: Sequence[Request]) -> list[VirtualMachineBackup]:
    return [each for each in found if isinstance(each, VirtualMachineBackup)]


def _ended_at(backup: VirtualMachineBackup, ctx: Context) -> datetime:
    return backup.status.completion_time or ctx.now()


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"
