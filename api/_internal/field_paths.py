"""Selecting objects by a field, whose path is like `spec.secretRef.name`. No I/O."""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from wakeline._internal.documents import Json
from wakeline._internal.typed_kind import TypedKind
from wakeline.resource import Metadata, Resource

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
    return set(_values(document, steps(path)))


def has_values(document: Json, fields: Mapping[str, str]) -> bool:
    return all(value in values_at(document, path) for path, value in fields.items())


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


@lru_cache(maxsize=1024)
def check(resource: type[Resource], path: str) -> None:
    """Raises `ValueError` for a path that the model rules out: it would match nothing, silently."""
    if resource.__external__ and not issubclass(resource, TypedKind):
        return  # Its model may have only some of its fields.
    models: list[type[BaseModel]] = [resource]
    for step in steps(path):
        known = {
            field.serialization_alias or name: field.annotation
            for model in models
            for name, field in model.model_fields.items()
        }
        if step not in known:
            raise ValueError(
                f"{resource.__name__} has no field {path}: "
                f"in the place of {step!r} it has {', '.join(known) or 'nothing'}"
            )
        types = list(_types_within(known[step]))
        if any(each in (dict, Any, Metadata) for each in types):
            return
        models = [x for x in types if isinstance(x, type) and issubclass(x, BaseModel)]


def _types_within(annotation: Any) -> Iterator[Any]:
    yield get_origin(annotation) or annotation
    for each in get_args(annotation):
        yield from _types_within(each)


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
