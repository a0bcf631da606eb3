"""Kubernetes objects as plain JSON documents."""

import copy
from collections.abc import Iterator
from datetime import datetime
from typing import Any, TypeVar

import orjson

T = TypeVar("T")

Json = dict[str, Any]

ABSENT: Any = ...

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
LAST_HANDLED = "kopf.zalando.org/last-handled-configuration"
_COPIES = (LAST_APPLIED, LAST_HANDLED)


def trimmed(document: Json) -> Json:
    """Without the bookkeeping that doubles an object's size, and repeats its secrets."""
    metadata = dict(document["metadata"])
    metadata.pop("managedFields", None)
    annotations = metadata.get("annotations") or {}
    if LAST_APPLIED in annotations or LAST_HANDLED in annotations:
        metadata["annotations"] = {k: v for k, v in annotations.items() if k not in _COPIES}
    return {**document, "metadata": metadata}


def precondition(document: Json) -> dict[str, str]:
    """In the metadata of a write, these make it a conflict if the object has changed since."""
    metadata = document["metadata"]
    return {"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]}


def field_of(value: Any, *path: str) -> Any:
    """`None` unless each step leads into a map. Another's object can have any shape."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def without_nulls(value: Any) -> Any:
    """Without the fields that are null. The items of a list keep their places."""
    if isinstance(value, dict):
        return {
            name: each if type(each) is str else without_nulls(each)
            for name, each in value.items()
            if each is not None
        }
    return [without_nulls(each) for each in value] if isinstance(value, list) else value


def same(one: Any, other: Any) -> bool:
    """Equal as JSON, where `true` is not 1 as it is in Python."""
    if one != other or isinstance(one, bool) != isinstance(other, bool):
        return False
    if isinstance(one, dict):
        return _written_alike(one, other) or all(same(v, other[k]) for k, v in one.items())
    if isinstance(one, list):
        return _written_alike(one, other) or all(map(same, one, other))
    return True


def _written_alike(one: Any, other: Any) -> bool:
    try:
        return orjson.dumps(one) == orjson.dumps(other)
    except orjson.JSONEncodeError:
        return False


def changes(before: Any, after: Any, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each field that differs, with its two values. Either may be `ABSENT`."""
    if same(before, after):
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for name in sorted(before.keys() | after.keys()):
            below = f"{path}.{name}" if path else name
            yield from changes(before.get(name, ABSENT), after.get(name, ABSENT), below)
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from changes(*pair, f"{path}[{index}]")
    else:
        yield path, before, after


def merge_patch(before: Json, after: Json) -> Json:
    """The smallest JSON merge patch (RFC 7386) from one document to the other."""
    patch: Json = {}
    if not before.keys() <= after.keys():
        patch = {name: None for name in before if name not in after}
    for name, new in after.items():
        old = before.get(name)
        if type(new) is str:  # Most values are, and need no more than this.
            if old != new:
                patch[name] = new
        elif old is new or (old == new and same(old, new)):
            continue
        elif not (isinstance(old, dict) and isinstance(new, dict)):
            patch[name] = new
        elif nested := merge_patch(old, new):
            patch[name] = nested
    return patch


def patched(document: Json, patch: Json) -> Json:
    """The result of a JSON merge patch. It shares its unchanged parts with the document."""
    result = dict(document)
    for name, value in patch.items():
        if value is None:
            result.pop(name, None)
        elif isinstance(value, dict):
            old = result.get(name)
            result[name] = patched(old if isinstance(old, dict) else {}, value)
        else:
            result[name] = value
    return result


def sendable(document: Json) -> Json:
    """As it will be sent, so that it can be recorded too. It raises for what JSON cannot hold."""
    sent: Json = orjson.loads(orjson.dumps(document, default=_as_json))
    return sent


def _as_json(value: object) -> str:
    """orjson takes no subclass of `datetime`, which a time that remembers its spelling is."""
    if isinstance(value, datetime):
        return value.isoformat()
    raise TypeError


def clone(data: T) -> T:
    """A deep copy of JSON data, ten times as fast as the general one."""
    if data is None or type(data) is str:
        return data
    try:
        copied: T = orjson.loads(orjson.dumps(data))
    except orjson.JSONEncodeError:  # An integer beyond 64 bits, say.
        return copy.deepcopy(data)
    return copied
