"""What a conversion would lose on its way back, kept in an annotation of its result. No I/O.

An object that is edited through another version is converted there and back. A field that this
version lacks would be reset by that, and a value that it spells otherwise would change.
"""

from contextlib import suppress
from typing import Any

import orjson

from wakeline._internal.models import rebasing
from wakeline._internal.objects.bookkeeping import UNCONVERTED
from wakeline._internal.objects.documents import Json, same

_FORMAT = 1
_MAX_BYTES = 200 * 1024
"""The API server refuses an object whose annotations pass 256 KiB."""
_NOT_CONVERTED = ("apiVersion", "kind", "metadata")


class TooMuchToKeep(Exception):
    pass


def noted(converted: Json, original: Json, returned: Json, *, is_stored: bool) -> Json:
    """`returned` is what `converted` becomes on its way back to the version of `original`."""
    had, comes_back = _differences(_content(original), _content(returned))
    if not (had or comes_back):
        return converted
    remainder = orjson.dumps({"format": _FORMAT, "had": had, "comesBack": comes_back}).decode()
    annotations = converted["metadata"].get("annotations") or {}
    if len(orjson.dumps(annotations)) + len(remainder.encode()) > _MAX_BYTES:
        if is_stored:  # Its way back must not fail, or every list would.
            return converted
        remainder = orjson.dumps({"format": _FORMAT, "tooLarge": True}).decode()
    return _annotated(converted, annotations | {_annotation(original): remainder})


def restored(converted: Json) -> Json:
    """With what was lost on its way from this version, unless that has been edited since."""
    annotations = dict(converted["metadata"].get("annotations") or {})
    if (remainder := annotations.pop(_annotation(converted), None)) is None:
        return converted
    content = _content(converted)
    with suppress(ValueError, LookupError, TypeError, AttributeError):  # Anyone can edit it.
        kept = orjson.loads(remainder)
        if kept.get("tooLarge"):
            raise TooMuchToKeep(f"it would lose fields: edit it as {converted['apiVersion']}")
        content = _with_remainder(content, kept["had"], kept["comesBack"])
    head = {name: converted[name] for name in _NOT_CONVERTED}
    return _annotated(content | head, annotations)


def _with_remainder(now: Json, had: Json, comes_back: Json) -> Json:
    result = dict(now)
    for name in had.keys() | comes_back.keys():
        places = had.get(name), comes_back.get(name), now.get(name)
        if all(isinstance(each, dict) for each in places):
            result[name] = _with_remainder(now[name], had[name], comes_back[name])
        elif (name in comes_back) != (name in now):
            continue  # It was set or removed meanwhile.
        elif name in had:
            result[name] = rebasing.rebased(*places)
        elif same(comes_back[name], now[name]):
            del result[name]
    return result


def _differences(one: Json, other: Json) -> tuple[Json, Json]:
    """Each without what it has in common with the other. A list is kept whole."""
    first, second = dict(one), dict(other)
    for name in one.keys() & other.keys():
        if same(one[name], other[name]):
            del first[name], second[name]
        elif isinstance(one[name], dict) and isinstance(other[name], dict):
            first[name], second[name] = _differences(one[name], other[name])
    return dict(sorted(first.items())), dict(sorted(second.items()))


def _content(document: Json) -> dict[str, Any]:
    return {name: part for name, part in document.items() if name not in _NOT_CONVERTED}


def _annotation(document: Json) -> str:
    return str(document["apiVersion"]).rpartition("/")[2] + UNCONVERTED


def _annotated(document: Json, annotations: dict[str, str]) -> Json:
    metadata = {k: v for k, v in document["metadata"].items() if k != "annotations"}
    return document | {"metadata": metadata | ({"annotations": annotations} if annotations else {})}
