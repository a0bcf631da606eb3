"""Where a controller has copied a sensitive value into an object. No I/O.

The watcher logs that object, and cannot know the value. So the write also adds an annotation for
each such place, and every process hides the places that an object's annotations name.
"""

import hashlib
import json  # noqa: TID251 (Annotations are named by a hash of its spelling.)
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import orjson

from wakeline._internal.objects.bookkeeping import SENSITIVE
from wakeline._internal.objects.documents import Json

Place = list[Any]
"""Field names. An item of a list is `{"name": its name}`, or `"*"` for any."""

_MOST_PLACES = 32


def annotations(written: Json, has_secret: Callable[[str], bool]) -> dict[str, str]:
    """For a body or a patch. Each has its own key, so that a merge patch can add to them."""
    metadata = written.get("metadata") or {}
    notes = {name: metadata.get(name) for name in ("labels", "annotations")}
    parts = {k: v for k, v in written.items() if k not in ("apiVersion", "kind")}
    places = list(_places(parts | {"metadata": notes}, has_secret, []))
    while len(spelt := sorted({json.dumps(each) for each in places})) > _MOST_PLACES:
        longest = max(map(len, places))
        places = [each[: max(1, longest - 1)] for each in places]
        if longest == 1:
            break
    return {hashlib.sha256(each.encode()).hexdigest()[:8] + SENSITIVE: each for each in spelt}


def marked_in(document: Any) -> list[Place]:
    metadata = document.get("metadata") if isinstance(document, dict) else None
    found = []
    for name, value in (metadata.get("annotations") or {}).items() if metadata else ():
        if name.endswith(SENSITIVE):
            with suppress(ValueError, RecursionError):  # Anyone can edit it.
                found.append(orjson.loads(value))
    return [each for each in found if _may_be_hidden(each)]


def replaced(value: Any, place: Place, replace: Callable[[Any], Any]) -> Any:
    """A copy."""
    if not place:
        return replace(value)
    step, *rest = place
    if isinstance(value, list):
        return [replaced(x, rest, replace) if step in ("*", _step_to(x)) else x for x in value]
    if isinstance(value, dict) and isinstance(step, str) and step in value:
        return value | {step: replaced(value[step], rest, replace)}
    return value


def _may_be_hidden(place: object) -> bool:
    """What names an object never is."""
    if not (isinstance(place, list) and place) or place[0] in ("apiVersion", "kind"):
        return False
    return place[0] != "metadata" or place[1:2] in (["labels"], ["annotations"])


def _places(value: Any, has_secret: Callable[[str], bool], place: Place) -> Iterator[Place]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _places(each, has_secret, [*place, name])
    elif isinstance(value, list):
        for each in value:
            step = _step_to(each)
            is_telling = step != "*" and has_secret(step["name"])
            yield from _places(each, has_secret, [*place, "*" if is_telling else step])
    elif isinstance(value, str) and has_secret(value):
        yield place


def _step_to(item: object) -> Any:
    has_name = isinstance(item, dict) and isinstance(item.get("name"), str)
    return {"name": item["name"]} if has_name else "*"  # type: ignore[index]
