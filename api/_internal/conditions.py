"""The `Ready` condition that Wakeline itself sets, so that a failure never looks done. No I/O.

kstatus and Argo CD take an object for done when its `observedGeneration` is current, and its
`Ready` condition is true or absent.
"""

import re

from wakeline._internal import rules
from wakeline._internal.documents import Json
from wakeline._internal.scope import Scope
from wakeline.context import Context
from wakeline.errors import describe, reason_of
from wakeline.resource import Condition, Resource, Status

NOT_VALID = "the object is not valid: "

_FAILED = "ReconcileFailed"
_MAX_MESSAGE = 2000
_SIGNATURE = re.compile(r" \(controller ([a-z0-9-]+)\)$")
"""Several controllers may serve one kind, and one's success says nothing of another's failure."""


def note_failure(scope: Scope, error: Exception, *, was_handled: bool) -> bool:
    """Returns whether `observedGeneration` may move on."""
    assert scope.pending is not None
    resource, is_invalid = scope.pending.object, bool(scope.pending.problem)
    if not isinstance(getattr(resource, "status", None), Status):
        return True
    signature = "" if rules.are_first() else f" (controller {scope.controller.name})"
    if is_invalid and not was_handled:
        Context(scope).set_condition("Ready", False, reason_of(error), describe(error) + signature)
        return True
    if rules.are_first():
        return True
    ready = ready_condition(resource)
    is_ready = ready is None or ready.status == "True"
    if was_handled and "Ready" in scope.conditions_set:
        return not is_ready
    if is_ready or not was_handled or _is_ours(ready):
        message = describe(error)[:_MAX_MESSAGE] + signature
        Context(scope).set_condition("Ready", False, _FAILED, message)
    # A controller that skips a generation which it has observed must get its retry.
    return was_handled


def withdraw_failure(resource: Resource, controller: str) -> None:
    """After a success. Whether the object is ready now, only its controller could say."""
    ready = ready_condition(resource)
    if ready is None or not _is_ours(ready) or rules.are_first():
        return
    signed = _SIGNATURE.search(str(ready.message))
    if signed is None or signed[1] == controller:
        resource.status.conditions.remove(ready)  # type: ignore[attr-defined]


def differ_in_readiness_alone(before: Json, after: Json) -> bool:
    """As when another controller of the kind has overwritten our report of a failure.

    That must not cut a backoff short, or the two would answer each other without a pause.
    """
    return before != after and _without_readiness(before) == _without_readiness(after)


def _without_readiness(document: Json) -> Json:
    status = document.get("status")
    if not (isinstance(status, dict) and isinstance(listed := status.get("conditions", []), list)):
        return document
    others = [
        each for each in listed if not (isinstance(each, dict) and each.get("type") == "Ready")
    ]
    return document | {
        "metadata": document["metadata"] | {"resourceVersion": None},
        "status": status | {"conditions": others, "observedGeneration": None},
    }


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
