"""Selecting objects by a field, whose path is like `spec.secretRef.name`. No I/O."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import orjson

from wakeline._internal.objects import builtin
from wakeline._internal.objects.documents import Json

ZEROS = ("", "false", "0")

OTHERWISE_NAMED = {
    ("Event", "source"): "source.component",
    ("Job", "status.successful"): "status.succeeded",
}
"""The API server's field selectors that are not paths."""
_MAPS = ("metadata.labels.", "metadata.annotations.")
"""Their keys have dots."""


@lru_cache(maxsize=1024)
def steps(path: str) -> tuple[str, ...]:
    path = path.removeprefix(".")
    for prefix in _MAPS:
        if path.startswith(prefix):
            return (*prefix.split(".")[:-1], path.removeprefix(prefix))
    return tuple(path.split("."))


def values_at(document: Json, path: str) -> set[str]:
    """As text. A list on the way gives each of its items' values.

    A reference such as `{namespace: a, name: b}` gives `a/b`, or `b` if it has no namespace.
    """
    path = OTHERWISE_NAMED.get((document.get("kind", ""), path), path)
    return set(_values(document, steps(path)))


def has_values(document: Json, wanted: Mapping[str, str]) -> bool:
    return all(_has_value(document, path, value) for path, value in wanted.items())


def as_text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _has_value(document: Json, path: str, value: str) -> bool:
    """As the API server selects: it omits an empty field, and reads that as its type's zero."""
    if found := values_at(document, path):
        return value in found
    group = document.get("apiVersion", "").rpartition("/")[0]
    return value == "" or (value in ZEROS and builtin.is_own_group(group))


def _values(value: Any, rest: tuple[str, ...]) -> Iterator[str]:
    if isinstance(value, list):
        for each in value:
            yield from _values(each, rest)
    elif rest:
        if isinstance(value, dict):
            yield from _values(value.get(rest[0]), rest[1:])
    elif isinstance(value, dict):
        if "name" in value:
            yield f"{value.get('namespace') or ''}/{value['name']}".removeprefix("/")
    elif value is not None:
        yield as_text(value)
