"""What a reconcile came to, and what the scheduler keeps of that."""

from enum import StrEnum

import msgspec

from wakeline.results import Result
from wakeline_reconciler.scheduler.loops import Streak


class Verdict(StrEnum):
    DONE = "done"
    CONFLICT = "conflict"
    FAILED = "failed"
    GAVE_UP = "gave-up"
    PAUSED = "paused"
    ABANDONED = "abandoned"
    """The lease ran out, or the worker stopped."""


class Outcome(msgspec.Struct, frozen=True):
    verdict: Verdict
    result: Result = None
    error: Exception | None = None


class LastRun(msgspec.Struct, frozen=True):
    """What the next reconcile and `wakeline status` need to know, beyond the key's row."""

    conflicts: int = 0
    """In a row."""
    streak: Streak | None = None
    is_paused: bool = False
    rival: str | None = None
    """The other installation that the object belongs to."""
    error: str | None = None
    """While a retry is pending, the row keeps its attempts but not its error."""
    awaited: tuple[str, float] | None = None
    """What it waits for, and when it looks again."""
    refusal: str | None = None
    """Why its latest change is not carried out."""
    blocked: str | None = None
    """Where it blocked the worker, though not for long enough to cost the lease."""


UNEVENTFUL = LastRun()
