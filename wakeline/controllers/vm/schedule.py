"""When a VM's next backup is due, when it is overdue, and which backups have expired. No I/O."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from wakeline.controllers.vm.backups.descriptions import Address, Listed
from wakeline.controllers.vm.model import BackupPolicy
from wakeline.controllers.vm.request_models import VirtualMachineBackup

LABEL = "cloudnative.tw/scheduled"

_KEEP = 7
_GRACE = timedelta(hours=1)
_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class Times(NamedTuple):
    due: datetime
    following: datetime

    def overdue_at(self, *, is_under_way: bool) -> datetime:
        """One that is under way has until the next is due."""
        return self.following if is_under_way else min(self.following, self.due + _GRACE)


def times(policy: BackupPolicy, since: datetime, last_good: datetime | None) -> Times:
    """The first backup is due at once. Raises `ValueError` for a schedule that is not valid."""
    due = max(since, _next(policy, last_good)) if last_good else since
    following = _next(policy, due)
    if due == since:  # The schedule's next time may be a moment away.
        following = due + (_next(policy, following) - following)
    return Times(due, following)


def has_made(backup: VirtualMachineBackup) -> bool:
    return LABEL in backup.metadata.labels


def expired(policy: BackupPolicy, ours: list[Listed]) -> list[Address]:
    """Of those that the schedule has made, all before the good ones that stay. Oldest first."""
    made = [(x.description, x.damage) for x in ours if x.description and x.description.is_scheduled]
    kept = [each.stamp for each, damage in made if not damage][-(policy.keep or _KEEP) :]
    if len(kept) < (policy.keep or _KEEP):
        return []
    return [each.address for each, _ in made if each.stamp < kept[0]]


def _next(policy: BackupPolicy, after: datetime) -> datetime:
    try:
        zone = ZoneInfo(policy.time_zone.strip()) if policy.time_zone else UTC
    except (LookupError, ValueError, OSError):
        raise ValueError("spec.backups.timeZone is unknown: write it like Europe/Berlin") from None
    written = policy.schedule.strip().lower()
    try:
        if len((fields := _MACROS.get(written, written).replace("?", "*")).split()) != 5:
            raise CronSimError("it needs five fields")
        return next(CronSim(fields, after.astimezone(zone))).astimezone(UTC)
    except (CronSimError, StopIteration) as error:
        why = str(error).lower() or "it never comes"
        raise ValueError(f'spec.backups.schedule: {why}. Write it like "0 2 * * *"') from None
