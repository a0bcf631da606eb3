"""Checking a field's path, such as `spec.secretRef.name`, against a model. No I/O."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from wakeline._internal.encoding import fields
from wakeline._internal.models.typed_kind import TypedKind
from wakeline._internal.objects import builtin
from wakeline._internal.objects.field_paths import OTHERWISE_NAMED, steps
from wakeline.resource import Metadata, Resource

_IN_METADATA = {
    (name,)
    for name in (*map(fields.camel, Metadata.model_fields), *(Metadata.__undeclared__ or ()))
}


@lru_cache(maxsize=1024)
def check(resource: type[Resource], path: str) -> None:
    """Raises `ValueError` for a path that the model rules out: it would match nothing, silently."""
    _refuse_python_spelling(resource, path)
    if steps(path)[0] == "metadata" and steps(path)[1:2] not in {(), *_IN_METADATA}:
        raise ValueError(f"{resource.__name__} has no field {path}")
    if resource.__external__ and not issubclass(resource, TypedKind):
        return  # Its model may have only some of its fields.
    models: list[type[BaseModel]] = [resource]
    for step in steps(OTHERWISE_NAMED.get((resource.__kind__.name, path), path)):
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
