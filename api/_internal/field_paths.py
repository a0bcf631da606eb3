"""Selecting objects by a field, whose path is like `spec.secretRef.name`. No I/O."""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from wakeline._internal import builtin, fields
from wakeline._internal.documents import Json
from wakeline._internal.typed_kind import TypedKind
from wakeline.resource import Metadata, Resource

ZEROS = ("", "false", "0")

_OTHERWISE_NAMED = {
    ("Event", "source"): "source.component",
    ("Job", "status.successful"): "status.succeeded",
}
"""The API server's field selectors that are not paths."""
_MAPS = ("metadata.labels.", "metadata.annotations.")
"""Their keys have dots."""
_IN_METADATA = {
    (name,)
    for name in (*map(fields.camel, Metadata.model_fields), *(Metadata.__undeclared__ or ()))
}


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
    path = _OTHERWISE_NAMED.get((document.get("kind", ""), path), path)
    return set(_values(document, steps(path)))


def has_values(document: Json, wanted: Mapping[str, str]) -> bool:
    return all(_has_value(document, path, value) for path, value in wanted.items())


def as_text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)


def _has_value(document: Json, path: str, value: str) -> bool:
    """As the API server selects: it omits an empty field, and reads that as its type's zero."""
    if found := values_at(document, path):
        return value in found
    group = document.get("apiVersion", "").rpartition("/")[0]
    return value == "" or (value in ZEROS and builtin.is_own_group(group))


@lru_cache(maxsize=1024)
def check(resource: type[Resource], path: str) -> None:
    """Raises `ValueError` for a path that the model rules out: it would match nothing, silently."""
    _refuse_python_spelling(resource, path)
    if steps(path)[0] == "metadata" and steps(path)[1:2] not in {(), *_IN_METADATA}:
        raise ValueError(f"{resource.__name__} has no field {path}")
    if resource.__external__ and not issubclass(resource, TypedKind):
        return  # Its model may have only some of its fields.
    models: list[type[BaseModel]] = [resource]
    for step in steps(_OTHERWISE_NAMED.get((resource.__kind__.name, path), path)):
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


def _refuse_python_spelling(resource: type[Resource], path: str) -> None:
    """Kubernetes' own fields have no underscore. The keys of its maps may."""
    first = steps(path)[:2]
    is_checked = builtin.is_own_group(resource.__kind__.group) and first[0] in ("spec", "status")
    if is_checked and "_" in first[-1]:
        meant = ".".join(map(fields.camel, steps(path)))
        raise ValueError(f"{resource.__name__} has no field {path}: did you mean {meant}?")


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
