"""The kinds of scheduling.k8s.io/v1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from wakeline._internal.models.typed_kind import TypedKind


class PriorityClass(TypedKind, group="scheduling.k8s.io", version="v1", namespaced=False):
    description: str | None = None
    global_default: bool | None = None
    preemption_policy: str | None = None
    value: int | None = None
