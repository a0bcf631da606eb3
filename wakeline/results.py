"""What a reconcile may return. `None` means: done until something changes."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

_FOREVER = 2**38
"""Seconds. No timer or record can hold much more, and nobody will wait as long."""


@dataclass(frozen=True, kw_only=True)
class Requeue:
    """Run again `at` a time or `after` some seconds, unless a change comes first.

    The timer is stored, so it fires on time after a restart or on another worker.
    """

    at: datetime | None = None
    after: float | None = None

    def __post_init__(self) -> None:
        if (self.at is None) == (self.after is None):
            raise TypeError("Requeue takes either at=<datetime> or after=<seconds>")
        if not isinstance(self.at, datetime | None):
            raise TypeError("Requeue(at=...) takes a datetime")
        if self.at is not None and self.at.utcoffset() is None:
            raise TypeError("Requeue(at=...) needs a time zone: derive the time from ctx.now()")
        if self.after is not None:
            object.__setattr__(self, "after", _seconds(self.after))


@dataclass(frozen=True, kw_only=True)
class Poll:
    """Run again `after` some seconds, to check on something that sends no events.

    Unlike `Requeue`, it is not stored, and it waits behind objects that have changed.

    Pass `pending=True` while you are waiting for something to succeed. The object is then listed
    as waiting in `wakeline status`, and keeps its count of failures, so something that fails a
    while after each start still backs off.
    """

    after: float
    pending: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "after", _seconds(self.after))
        object.__setattr__(self, "pending", bool(self.pending))


def _seconds(given: float) -> float:
    """Checked here, where a mistake is the controller's, and fails its own reconcile alone."""
    if isinstance(given, timedelta):
        raise TypeError("after= takes seconds: pass the timedelta's total_seconds()")
    if not math.isfinite(given):
        raise ValueError("after= must be a finite number of seconds")
    seconds = given if type(given) in (int, float) else float(given)
    return max(-_FOREVER, min(seconds, _FOREVER))


Result = Requeue | Poll | None
