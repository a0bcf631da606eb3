"""Which of Wakeline's own ways a reconcile follows.

Part of a reconcile's calls is Wakeline's doing: what `ensure` sends, or how a failure is reported.
When that changes, a record from before must still replay, so each record names its rules.

1. `ensure` sends nulls and compares values alone. A failure with no `on_error` sets no condition.
   A status field that is set to its default is not written. `k8s_version` is `k8SVersion`, and
   durations are in ISO 8601.
2. `ensure` compares a child's quantities as text, so `0.5` is not `500m`.
3. The VM controller looks for no snapshots, restores or migrations, and asks for no progress of an
   image. Its calls lack the optional fields that came with those.
4. A driver's types lack the optional fields that tell of a kept, a moved or a troubled server.
5. Today's.
"""

from contextvars import ContextVar

CURRENT = 5

in_force = ContextVar("rules", default=CURRENT)
"""Only a replay sets this."""


def are_first() -> bool:
    return in_force.get() == 1


def compare_quantities() -> bool:
    return in_force.get() >= 3


def know_guest_operations() -> bool:
    return in_force.get() >= 4
