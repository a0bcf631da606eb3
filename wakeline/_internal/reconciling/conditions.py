"""Setting conditions. Wakeline itself sets `Ready`, so that a failure never looks done. No I/O.

kstatus and Argo CD take an object for done when its `observedGeneration` is current, and its
`Ready` condition is true or absent.
"""

import re
from typing import Any, Literal

from wakeline._internal.objects import bookkeeping
from wakeline._internal.objects.documents import Json, field_of
from wakeline._internal.reconciling.scope import Scope
from wakeline.errors import describe, reason_of, scrubber
from wakeline.resource import Condition, Resource, Status

NOT_VALID = "the object is not valid: "
DROPPED = "not written, since the reconcile raised: "

_FAILED = "ReconcileFailed"
_MAX_MESSAGE = 2000
_OF_TROUBLE = re.compile("Refused|Rejected|Invalid|Degraded|Error|Failed|Blocked|Stalled")
_SIGNATURE = re.compile(r" \(controller ([a-z0-9-]+)\)$")
"""Several controllers may serve one kind, and one's success says nothing of another's failure."""
_OWN_FAILURE = ".wakeline/Failed"
"""After a controller's name, the type of its own condition. It has one only beside others."""
_TRUTH: dict[bool | None, Literal["True", "False", "Unknown"]] = {
    True: "True",
    False: "False",
    None: "Unknown",
}


def set_condition(scope: Scope, type: str, holds: bool | None, reason: str, message: str) -> None:
    resource: Resource = scope.own_changes.object
    status = getattr(resource, "status", None)
    if not isinstance(status, Status):
        raise TypeError("conditions need a status that derives from wakeline.Status")
    scope.conditions_set.add(type)
    condition = next((each for each in status.conditions if each.type == type), None)
    if condition is None:
        status.conditions.append(condition := Condition(type=type, status=_TRUTH[holds]))
    if condition.status != _TRUTH[holds] or condition.last_transition_time is None:
        condition.last_transition_time = scope.now.replace(microsecond=0)
    condition.status, condition.reason = _TRUTH[holds], reason
    condition.message = scrubber.get()(message)
    condition.observed_generation = resource.metadata.generation


def unsaved_complaints(scope: Scope) -> dict[str, str]:
    """The conditions that tell of trouble and are not stored, each with its status.

    `Ready` is not among them, since `note_failure` sets that.
    """
    status = getattr(scope.own_changes.object, "status", None)
    listed = status.conditions if isinstance(status, Status) else None
    stored = {str(x.get("type")): x.get("status") for x in scope.own_changes.stored_conditions}
    return {
        each.type: each.status
        for each in (listed if isinstance(listed, list) else ())
        if isinstance(each, Condition) and each.type in scope.conditions_set - {"Ready"}
        if each.status == against(each.type) and each.status != stored.get(each.type)
    }


def against(type: str) -> str:
    """The status with which a condition tells of trouble."""
    return "True" if _OF_TROUBLE.search(type) else "False"


def note_failure(scope: Scope, error: Exception, *, was_handled: bool) -> bool:
    """Returns whether `observedGeneration` may move on."""
    assert scope.pending is not None
    resource, is_invalid = scope.pending.object, bool(scope.pending.problem)
    if not isinstance(getattr(resource, "status", None), Status):
        return True
    scope.pending.begin_amending()
    signature = f" (controller {scope.controller.name})"
    if is_invalid and not was_handled:
        set_condition(scope, "Ready", False, reason_of(error), describe(error) + signature)
        return True
    if _others(scope):
        message = describe(error)[:_MAX_MESSAGE] + signature
        set_condition(scope, scope.controller.name + _OWN_FAILURE, True, _FAILED, message)
    ready = ready_condition(resource)
    is_ready = ready is None or ready.status == "True"
    if was_handled and "Ready" in scope.conditions_set:
        return not is_ready
    if _is_ours(ready) and _signer(ready) in _others(scope):
        return was_handled  # One failure in Ready is enough, and two would take turns.
    if is_ready or not was_handled or _is_ours(ready):
        message = describe(error)[:_MAX_MESSAGE] + signature
        set_condition(scope, "Ready", False, _FAILED, message)
    # A controller that skips a generation which it has observed must get its retry.
    return was_handled


def withdraw_failure(scope: Scope) -> None:
    """After a success. Whether the object is ready now, only its controller could say."""
    assert scope.pending is not None
    resource, name = scope.pending.object, scope.controller.name
    ready, stored = ready_condition(resource), scope.pending.stored_conditions
    if not (_is_ours(ready) or any(map(tells_of_a_failure, stored))):
        return
    scope.pending.begin_amending()
    if ready and _is_ours(ready) and _signer(ready) in (None, name):
        resource.status.conditions.remove(ready)
    _drop(resource, name + _OWN_FAILURE)
    if others := _others(scope):
        _keep_others_failures(scope, stored, others)


def tells_of_a_failure(condition: object) -> bool:
    """Whether Wakeline has set it. `condition` is plain JSON."""
    message = str(field_of(condition, "message"))
    return field_of(condition, "reason") == _FAILED or message.startswith(NOT_VALID)


def _keep_others_failures(scope: Scope, stored: list[Json], others: set[str]) -> None:
    """One controller's success must not make the object Ready while another fails."""
    assert scope.pending is not None
    resource = scope.pending.object
    if not isinstance(getattr(resource, "status", None), Status):
        return
    before = [Condition.model_validate(each) for each in stored]
    failures = [each for each in before if each.type.removesuffix(_OWN_FAILURE) in others]
    for each in failures:
        _put(resource, each)
    was_ready = next((each for each in before if each.type == "Ready"), None)
    is_of_another = _is_ours(was_ready) and _signer(was_ready) in others
    is_of_a_handler = (
        failures and was_ready and was_ready.status != "True" and not _is_ours(was_ready)
    )
    if was_ready and (is_of_another or is_of_a_handler):
        _put(resource, was_ready)
    elif failures:
        set_condition(scope, "Ready", False, _FAILED, failures[0].message)


def _others(scope: Scope) -> set[str]:
    return scope.pending.controllers - {scope.controller.name} if scope.pending else set()


def _signer(condition: Condition | None) -> str | None:
    signed = _SIGNATURE.search(str(condition.message)) if condition else None
    return signed[1] if signed else None


def _put(resource: Any, condition: Condition) -> None:
    listed = resource.status.conditions
    places = (n for n, each in enumerate(listed) if getattr(each, "type", None) == condition.type)
    place = next(places, len(listed))
    listed[place : place + 1] = [condition]


def _drop(resource: Resource, type: str) -> None:
    status = getattr(resource, "status", None)
    if isinstance(status, Status) and isinstance(status.conditions, list):
        status.conditions[:] = [x for x in status.conditions if getattr(x, "type", None) != type]


def differ_in_readiness_alone(before: Json, after: Json) -> bool:
    """As when another controller of the kind has overwritten our report of a failure.

    That must not cut a backoff short, or the two would answer each other without a pause.
    """
    return before != after and _without_readiness(before) == _without_readiness(after)


def _without_readiness(document: Json) -> Json:
    status = document.get("status")
    if not (isinstance(status, dict) and isinstance(listed := status.get("conditions", []), list)):
        return document
    others = [each for each in listed if not _tells_of_readiness(each)]
    annotations = bookkeeping.without(document["metadata"].get("annotations") or {})
    return document | {
        "metadata": document["metadata"] | {"resourceVersion": None, "annotations": annotations},
        "status": status | {"conditions": others, "observedGeneration": None},
    }


def _tells_of_readiness(condition: object) -> bool:
    type = str(field_of(condition, "type"))
    return type == "Ready" or type.endswith(_OWN_FAILURE)


def refusal(document: Json | None) -> str | None:
    """What a condition such as `ChangeRefused` says, if one is true."""
    listed = field_of(document, "status", "conditions")
    for each in listed if isinstance(listed, list) else ():
        if field_of(each, "status") == "True" and str(each.get("type")).endswith("Refused"):
            return str(each.get("message") or each["type"])
    return None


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
