"""From an outcome to what is stored, and when the key runs next. No I/O."""

import math
import random
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from wakeline._internal.support.backoff import Backoff
from wakeline.errors import ApiError, describe
from wakeline.results import Poll, Requeue
from wakeline_reconciler.scheduler import triggers
from wakeline_reconciler.scheduler.outcomes import Outcome, Verdict
from wakeline_store.types import Row

RETRY = Backoff(first=0.5, cap=60)
BLOCKS = "it blocks its worker"
"""How the error begins of a key that may have cost a worker its lease."""

_AFTER_BLOCKING = Backoff(first=30, cap=900)
_FIRST_TASK_AFTER = 1.5
"""Not at once: a partition may move several times while workers join."""
_KEPT_FROM = 60
"""The next run of a task that is more frequent is not worth a write."""
_MAX_RETRY_AFTER = 86400
_AFTER_CONFLICT = Backoff(first=1, cap=30)
_MAX_ERROR = 2000


class Wakeup(msgspec.Struct, frozen=True, gc=False):
    after: float
    trigger: str
    urgent: bool = True
    is_firm: bool = False
    """Only a change of the object, or `wakeline retry`, brings the key forward."""


def after_outcome(
    row: Row, outcome: Outcome, *, version: str, conflicts: int, now: float, chance: random.Random
) -> tuple[Row, Wakeup | None]:
    """`version` is the object's, after the reconcile's own writes."""
    if outcome.error is not None:
        return _after_failure(row, outcome, version, now, chance)
    if outcome.verdict not in (Verdict.DONE, Verdict.PAUSED):
        # The newer state normally arrives first. The timer is for when it was ours all along.
        return row, Wakeup(_AFTER_CONFLICT.delay(conflicts, chance), triggers.CONFLICT)
    settled = Row(row.key, row.uid, state=row.state)
    match outcome.result:
        case Requeue(at=at, after=after):
            due = at.timestamp() if at else now + (after or 0)
            return replace(settled, due=due), Wakeup(due - now, triggers.TIMER)
        case Poll(after=after, pending=pending):
            kept = replace(settled, attempts=row.attempts) if pending else settled
            return kept, Wakeup(after, triggers.POLL, urgent=pending)
    return settled, None


def storable(row: Row, scrub: Callable[[Any], Any]) -> Row:
    """Scrubbed before it is shortened, which could otherwise leave half a secret."""
    error = row.error
    if error is not None:
        # Postgres takes no NUL in text, and neither database takes half a surrogate pair.
        error = scrub(error)[:_MAX_ERROR].replace("\0", " ").encode(errors="replace").decode()
    return replace(row, error=error, state=scrub(row.state))


def on_takeover(row: Row, version: str, now: float) -> tuple[bool, Wakeup | None]:
    """Whether a key that is new to this worker runs now, and what its row has scheduled."""
    if row.error is None:
        return True, None if row.due is None else Wakeup(row.due - now, triggers.TIMER)
    # After a permanent error, a child, the settings or the code may have changed meanwhile.
    if row.version != version or row.due is None:
        return True, None
    longest = _AFTER_BLOCKING.cap if has_blocked(row) else RETRY.cap
    return False, Wakeup(min(row.due - now, longest), triggers.RETRY, is_firm=has_blocked(row))


def after_blocking(row: Row, why: str, version: str, now: float) -> Row:
    """What the next holder finds, unless the reconcile ends while its lease lasts."""
    attempts = row.attempts + 1
    due = now + _AFTER_BLOCKING.delay(attempts)
    return replace(row, attempts=attempts, due=due, error=why, version=version)


def has_blocked(row: Row) -> bool:
    return (row.error or "").startswith(BLOCKS)


def with_next_run(row: Row, wakeup: Wakeup | None, every: float, now: float) -> Row:
    """A periodic task's row, so that a restart does not bring its next run forward."""
    is_kept = wakeup is not None and wakeup.trigger == triggers.POLL and every >= _KEPT_FROM
    return replace(row, due=now + wakeup.after) if wakeup and is_kept else row


def first_run(row: Row, every: float, now: float) -> Wakeup:
    """Of a periodic task that is new to this worker. The code may have shortened `every`."""
    longest = _AFTER_BLOCKING.cap if has_blocked(row) else every
    wait = 0 if row.due is None else min(row.due - now, longest)
    return Wakeup(max(_FIRST_TASK_AFTER, wait), triggers.PERIODIC)


def _after_failure(
    row: Row, outcome: Outcome, version: str, now: float, chance: random.Random
) -> tuple[Row, Wakeup | None]:
    assert outcome.error is not None
    error = describe(outcome.error)
    row = replace(row, attempts=row.attempts + 1, due=None, error=error, version=version)
    if outcome.verdict is Verdict.GAVE_UP:
        return row, None
    delay = max(_asked_wait(outcome.error), RETRY.delay(row.attempts, chance))
    return replace(row, due=now + delay), Wakeup(delay, triggers.RETRY)


def _asked_wait(error: Exception) -> float:
    asked = getattr(error, "retry_after", 0) if isinstance(error, ApiError) else 0
    is_usable = isinstance(asked, int) or (isinstance(asked, float) and not math.isnan(asked))
    return float(max(0, min(asked, _MAX_RETRY_AFTER))) if is_usable else 0
