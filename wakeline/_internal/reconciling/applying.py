"""Steering an apply past the traps that server-side apply has. No I/O.

It removes what its manager stops setting, and nothing else. That is wrong where the API server has
filled in a field from one of ours, and where a count must stay as it is.
"""

from typing import NamedTuple

from wakeline._internal.objects import builtin
from wakeline._internal.objects.documents import Json, field_of, patched
from wakeline._internal.reconciling import children

_STRATEGIES = ("strategy", "updateStrategy")
_POD_SPECS = (("spec", "template", "spec"), ("spec", "jobTemplate", "spec", "template", "spec"))


class Plan(NamedTuple):
    first: Json
    """A merge patch to send before the apply, for what an apply cannot remove."""
    body: Json


def plan(existing: Json, body: Json) -> Plan:
    """`existing` was read with our entry of `managedFields`."""
    first = _without_an_earlier_owner(existing, body)
    body = _with_the_replicas_kept(existing, body)
    if builtin.is_own_group(body["apiVersion"].rpartition("/")[0]):
        first |= _with_the_new_strategy(existing, body)
        first = _with_the_new_volumes(first, existing, body)
        body = _without_the_old_account(existing, _without_the_old_strategy(existing, body))
    return Plan(first, body)


def hands_over_replicas(existing: Json, body: Json) -> bool:
    return field_of(body, "spec", "replicas") is None and _owns(existing, "spec", "replicas")


def _without_an_earlier_owner(existing: Json, body: Json) -> Json:
    """A backup tool wrote that reference, and an object has only one controller."""
    holder, owner = children.controller_of(existing), children.controller_of(body)
    if not (holder and owner and children.is_predecessor(holder, owner)):
        return {}
    others = [each for each in existing["metadata"]["ownerReferences"] if each is not holder]
    return {"metadata": {"ownerReferences": [owner, *others]}}


def _with_the_replicas_kept(existing: Json, body: Json) -> Json:
    """Dropped, they would fall to 1. They stay ours until an autoscaler first changes them."""
    if not hands_over_replicas(existing, body):
        return body
    return patched(body, {"spec": {"replicas": field_of(existing, "spec", "replicas")}})


def _with_the_new_strategy(existing: Json, body: Json) -> Json:
    """The default `rollingUpdate` is nobody's, so it would stay, and be refused beside Recreate."""
    for name in _STRATEGIES:
        wanted = field_of(body, "spec", name, "type")
        is_in_the_way = field_of(existing, "spec", name, "rollingUpdate") is not None
        if is_in_the_way and wanted in ("Recreate", "OnDelete"):
            return {"spec": {name: {"type": wanted, "rollingUpdate": None}}}
    return {}


def _with_the_new_volumes(first: Json, existing: Json, body: Json) -> Json:
    """A volume has one source. One that is not ours alone, as the default emptyDir, would stay."""
    for path in _POD_SPECS:
        wanted = {each.get("name"): each for each in field_of(body, *path, "volumes") or ()}
        present = field_of(existing, *path, "volumes") or []
        mended = [_with_the_source_of(wanted.get(each["name"]), each) for each in present]
        if mended != present:
            change = _nested(path, {"volumes": mended})
            return first | {"spec": first.get("spec", {}) | change["spec"]}
    return first


def _with_the_source_of(wanted: Json | None, volume: Json) -> Json:
    if wanted is None or wanted.keys() == volume.keys():
        return volume
    return wanted if len(wanted) > 1 else {"name": volume["name"], "emptyDir": {}}


def _without_the_old_strategy(existing: Json, body: Json) -> Json:
    """The patch above has a share in the type, which would keep it when we drop it."""
    for name in _STRATEGIES:
        is_dropped = field_of(body, "spec", name, "type") is None
        is_special = field_of(existing, "spec", name, "type") in ("Recreate", "OnDelete")
        if is_dropped and is_special and _owns(existing, "spec", name, "type"):
            return patched(body, {"spec": {name: {"type": "RollingUpdate"}}})
    return body


def _without_the_old_account(existing: Json, body: Json) -> Json:
    """The API server copies `serviceAccountName` to its former name, and would copy it back."""
    for path in _POD_SPECS:
        spec = field_of(body, *path)
        is_dropped = isinstance(spec, dict) and not {"serviceAccountName", "serviceAccount"} & {
            *spec
        }
        if is_dropped and _owns(existing, *path, "serviceAccountName"):
            return patched(body, _nested(path, {"serviceAccount": ""}))
    return body


def _nested(path: tuple[str, ...], change: Json) -> Json:
    for step in reversed(path):
        change = {step: change}
    return change


def _owns(existing: Json, *path: str) -> bool:
    steps = [f"f:{each}" for each in path]
    entries = existing["metadata"].get("managedFields") or ()
    return any(field_of(each["fieldsV1"], *steps) is not None for each in entries)
