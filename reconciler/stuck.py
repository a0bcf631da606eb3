"""Which keys are not where they should be, and why. No I/O."""

import time
from collections import Counter
from collections.abc import Iterable
from heapq import nsmallest
from typing import get_args

from wakeline.context import Scope
from wakeline.controller import PAUSED
from wakeline.events.reports import Stuck, StuckState
from wakeline.reconciler.attempt import Outcome, Verdict
from wakeline.reconciler.conditions import ready_condition
from wakeline.reconciler.loops import Streak
from wakeline.reconciler.share import Entry
from wakeline.redaction import Redactor
from wakeline.results import Poll
from wakeline.store.types import Row

_LISTED = 50
_MAX_WHY = 600
_LASTING_CONFLICTS = 5
_LOOP_LINGERS = 5
"""A loop whose next run has not come by then is over."""
_ORDER = get_args(StuckState)


def note(entry: Entry, outcome: Outcome, row: Row, scope: Scope, redactor: Redactor) -> None:
    entry.is_paused, entry.awaited = outcome.verdict is Verdict.PAUSED, None
    # While a retry is pending, the row keeps its attempts but not its error.
    entry.last_error = row.error or (entry.last_error if row.attempts else None)
    if isinstance(outcome.result, Poll) and outcome.result.pending:
        entry.awaited = (
            redactor.scrub(_awaited(scope)),
            scope.now.timestamp() + outcome.result.after,
        )


def _awaited(scope: Scope) -> str:
    """In the words of the object's Ready condition."""
    ready = ready_condition(scope.draft.object) if scope.draft else None
    return (
        str(ready.message or ready.reason) if ready else "its controller is waiting for something"
    )


def state_of(entry: Entry) -> StuckState | None:
    if entry.is_paused:
        return "paused"
    if (row := entry.share.rows.get(entry.uid)) and (row.attempts or row.error):
        return "gave-up" if row.error and row.due is None else "failing"
    if entry.blocked:
        return "blocking"
    if _loop_of(entry):
        return "looping"
    return "waiting" if entry.awaited or entry.conflicts >= _LASTING_CONFLICTS else None


def of_loop(streak: Streak) -> str:
    return f"it keeps waking itself, and is slowed: each reconcile {streak.what}"


def _loop_of(entry: Entry) -> Streak | None:
    streak = entry.streak
    if streak and streak.delay and time.time() < streak.ended + streak.delay + _LOOP_LINGERS:
        return streak
    return None


def is_failing(entry: Entry) -> bool:
    return state_of(entry) in ("failing", "gave-up")


def survey(controller: str, entries: Iterable[Entry]) -> tuple[dict[StuckState, int], list[Stuck]]:
    found = [(state, entry) for entry in entries if (state := state_of(entry))]
    first = nsmallest(_LISTED, found, key=lambda each: (_ORDER.index(each[0]), each[1].key))
    counts = Counter(state for state, _ in found)
    return dict(counts), [_described(controller, *each) for each in first]


def _described(controller: str, state: StuckState, entry: Entry) -> Stuck:
    row = entry.share.row_of(entry)
    why, next_try = entry.awaited or (row.error or "", row.due)
    if entry.last_error and entry.last_error not in why:
        why = f"{why}; before that: {entry.last_error}"
    if entry.conflicts >= _LASTING_CONFLICTS:
        why = f"its last {entry.conflicts} reconciles each ended in a conflict. {why}".strip()
    if streak := _loop_of(entry):
        why, next_try = f"{why}; {of_loop(streak)}".removeprefix("; "), streak.ended + streak.delay
    if entry.blocked:
        why = f"{why}; {entry.blocked}".removeprefix("; ")
    if state == "paused":
        is_deleted = "deletionTimestamp" in entry.event.object["metadata"]
        why = f"it has the annotation {PAUSED}" + ", and its deletion waits" * is_deleted
    return Stuck(
        controller=controller,
        **entry.key._asdict(),
        state=state,
        attempts=row.attempts,
        why=why[:_MAX_WHY].encode(errors="replace").decode(),
        next_try=next_try,
    )
