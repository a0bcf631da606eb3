"""A key's states, and every way from one to another.

Two of Wakeline's promises can be read off the table. A key starts only from QUEUED, and nothing
but FINISH ends its running, so it never runs twice at once. Every state takes WAKE, so a wake-up
during a reconcile is not lost.
"""

from enum import StrEnum


class State(StrEnum):
    IDLE = "idle"
    """It may have a timer."""
    QUEUED = "queued"
    RUNNING = "running"
    RUNNING_AND_DUE = "running and due again"
    PARKED = "parked"
    """It is due, but its partition is being handed over."""


class Step(StrEnum):
    WAKE = "wake"
    START = "start"
    PARK = "park"
    RESUME = "resume"
    HOLD_BACK = "hold back"
    """The key keeps waking itself, so a timer takes the place of its wake-up."""
    FINISH = "finish"
    FORGET = "forget"


TRANSITIONS = {
    (State.IDLE, Step.WAKE): State.QUEUED,
    (State.IDLE, Step.FORGET): State.IDLE,
    (State.QUEUED, Step.WAKE): State.QUEUED,
    (State.QUEUED, Step.START): State.RUNNING,
    (State.QUEUED, Step.PARK): State.PARKED,
    (State.QUEUED, Step.FORGET): State.IDLE,
    (State.RUNNING, Step.WAKE): State.RUNNING_AND_DUE,
    (State.RUNNING, Step.FINISH): State.IDLE,
    (State.RUNNING_AND_DUE, Step.WAKE): State.RUNNING_AND_DUE,
    (State.RUNNING_AND_DUE, Step.HOLD_BACK): State.RUNNING,
    (State.RUNNING_AND_DUE, Step.FINISH): State.QUEUED,
    (State.PARKED, Step.WAKE): State.PARKED,
    (State.PARKED, Step.RESUME): State.QUEUED,
    (State.PARKED, Step.FORGET): State.IDLE,
}
"""Any other step is a bug of ours, and raises `KeyError`."""

RUNNING_STATES = frozenset({State.RUNNING, State.RUNNING_AND_DUE})
