"""Which keys are not where they should be, and why, for `wakeline status`. No I/O."""

import time
from collections import Counter
from collections.abc import Iterator
from heapq import nsmallest
from typing import get_args

from wakeline._internal.objects import claims
from wakeline._internal.objects.identity import Key
from wakeline.controller import PAUSED
from wakeline.events.reports import Stuck, StuckState
from wakeline_reconciler.controller_loop import ControllerLoop
from wakeline_reconciler.scheduler.loops import Streak
from wakeline_reconciler.scheduler.outcomes import UNEVENTFUL, LastRun

_LISTED = 50
_MAX_WHY = 600
_LASTING_CONFLICTS = 5
_LOOP_LINGERS = 5
"""A loop whose next run has not come by then is over."""
_ORDER = get_args(StuckState)


def survey(controller: str, loop: ControllerLoop) -> tuple[dict[StuckState, int], list[Stuck]]:
    """How many keys are in each state, and the first few."""
    found: list[tuple[StuckState, Key]] = [
        (state, key) for key in _candidates(loop) if (state := _state_of(key, loop))
    ]
    first = nsmallest(_LISTED, found, key=lambda each: (_ORDER.index(each[0]), each[1]))
    counts = Counter[StuckState](state for state, _ in found)
    return dict(counts), [_described(controller, state, key, loop) for state, key in first]


def every(controller: str, loop: ControllerLoop) -> Iterator[Stuck]:
    """The loop may run between two items, so each key is looked up when its turn comes."""
    for key in _candidates(loop):
        if key in loop.scheduler.keys and (state := _state_of(key, loop)):
            yield _described(controller, state, key, loop)


def is_failing(key: Key, loop: ControllerLoop) -> bool:
    return _state_of(key, loop) in ("failing", "gave-up")


def _candidates(loop: ControllerLoop) -> set[Key]:
    """Each scrape of the metrics comes here, so a key that is well costs two quick looks."""
    keys = loop.scheduler.keys
    eventful = {known.key for known in keys.values() if known.last_run is not UNEVENTFUL}
    rows = (row for partition in loop.partitions.values() for row in partition.rows.values())
    return eventful | {row.key for row in rows if (row.attempts or row.error) and row.key in keys}


def _state_of(key: Key, loop: ControllerLoop) -> StuckState | None:
    last_run = loop.scheduler.keys[key].last_run
    if last_run.is_paused:
        return "paused"
    if last_run.rival:
        return "not-ours"
    cached = loop.sources.cache.by_key[key]
    row = cached.partition.rows.get(cached.uid)
    if row and (row.attempts or row.error):
        return "gave-up" if row.error and row.due is None else "failing"
    if last_run.blocked:
        return "blocking"
    if _loop_of(last_run):
        return "looping"
    if last_run.refusal:
        return "refused"
    return "waiting" if last_run.awaited or last_run.conflicts >= _LASTING_CONFLICTS else None


def _loop_of(last_run: LastRun) -> Streak | None:
    streak = last_run.streak
    if streak and streak.delay and time.time() < streak.ended + streak.delay + _LOOP_LINGERS:
        return streak
    return None


def _described(controller: str, state: StuckState, key: Key, loop: ControllerLoop) -> Stuck:
    last_run = loop.scheduler.keys[key].last_run
    cached = loop.sources.cache.by_key[key]
    row = cached.partition.row_of(key, cached.uid)
    why, next_try = last_run.awaited or (row.error or "", row.due)
    if last_run.error and last_run.error not in why:
        why = f"{why}; before that: {last_run.error}"
    if last_run.conflicts >= _LASTING_CONFLICTS:
        why = f"its last {last_run.conflicts} reconciles each ended in a conflict. {why}".strip()
    if streak := _loop_of(last_run):
        why = f"{why}; {streak.explanation}".removeprefix("; ")
        next_try = streak.ended + streak.delay
    if last_run.blocked:
        why = f"{why}; {last_run.blocked}".removeprefix("; ")
    if state == "paused":
        is_deleted = "deletionTimestamp" in cached.event().object["metadata"]
        why = f"it has the annotation {PAUSED}" + ", and its deletion waits" * is_deleted
    if state == "refused":
        why = last_run.refusal or ""
    if last_run.rival:
        why = claims.explanation(controller, last_run.rival)
    return Stuck(
        controller=controller,
        **key._asdict(),
        state=state,
        attempts=row.attempts,
        why=why[:_MAX_WHY].encode(errors="replace").decode(),
        next_try=next_try,
    )
