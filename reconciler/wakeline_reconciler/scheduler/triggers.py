"""Why a key runs. Each word is in records and log lines, and so must stay as it is.

A change of the object itself has its event's type for a trigger: add, update or delete.
"""

from wakeline.events.envelope import Change

# From `sources/own_kind.py`.
TAKEOVER = "takeover"
"""The key is new to this worker."""

# From `sources/wakeups.py`.
CHILD = "child"
WATCHED = "watched"
RESYNC = "resync"
"""An owned or watched kind was read anew, so any change in it may have been missed."""
DRIFT = "drift"
"""A service's `listen` has reported something."""
BY_REQUEST = "request"
"""From `wakeline retry`."""

# From timers, which `retries.py` sets.
TIMER = "timer"
POLL = "poll"
RETRY = "retry"
CONFLICT = "conflict"
PERIODIC = "periodic"

CHANGES = frozenset(Change)

BY_ITS_CLOCK = frozenset({TIMER, POLL, PERIODIC})
"""The controller has chosen the time."""

ALWAYS_RECORDED = frozenset({*CHANGES, CHILD, WATCHED, BY_REQUEST})
"""After any other, the journal gets a reconcile only if it did something."""

SLOWED_IN_A_LOOP = frozenset({CHILD, WATCHED})
"""Those that a reconcile's own write can cause."""
