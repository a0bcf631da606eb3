"""The `Ready` condition that Wakeline itself sets, so that a failure never looks done. No I/O.

kstatus and Argo CD take an object for done when its `observedGeneration` is current, and its
`Ready` condition is true or absent.
"""

from wakeline import rules
from wakeline.context import Context, Scope
from wakeline.errors import describe, reason_of
from wakeline.resource import Condition, Resource, Status

NOT_VALID = "the object is not valid: "

_FAILED = "ReconcileFailed"
_MAX_MESSAGE = 2000


def note_failure(scope: Scope, error: Exception, *, was_handled: bool) -> bool:
    """Returns whether `observedGeneration` may move on."""
    assert scope.draft is not None
    resource, is_invalid = scope.draft.object, bool(scope.draft.problem)
    if not isinstance(getattr(resource, "status", None), Status):
        return True
    if is_invalid and not was_handled:
        Context(scope).set_condition("Ready", False, reason_of(error), describe(error))
        return True
    if rules.are_first():
        return True
    ready = ready_condition(resource)
    is_ready = ready is None or ready.status == "True"
    if was_handled and "Ready" in scope.conditions_set:
        return not is_ready
    if is_ready or not was_handled or _is_ours(ready):
        Context(scope).set_condition("Ready", False, _FAILED, describe(error)[:_MAX_MESSAGE])
    # A controller that skips a generation which it has observed must get its retry.
    return was_handled


def withdraw_failure(resource: Resource) -> None:
    """After a success. Whether the object is ready now, only its controller could say."""
    if _is_ours(ready := ready_condition(resource)) and not rules.are_first():
        resource.status.conditions.remove(ready)  # type: ignore[attr-defined]


def ready_condition(resource: Resource) -> Condition | None:
    """A controller may have put anything into the status."""
    status = getattr(resource, "status", None)
    listed = status.conditions if isinstance(status, Status) else None
    for each in listed if isinstance(listed, list) else ():
        if isinstance(each, Condition) and each.type == "Ready":
            return each
    return None


def _is_ours(ready: Condition | None) -> bool:
    if ready is None:
        return False
    return ready.reason == _FAILED or str(ready.message).startswith(NOT_VALID)
