"""The `kubernetes` package's models, such as `V1PodTemplateSpec`, as fields of ours.

They are strict, which catches an author's typo. What Kubernetes sends needs more leeway: a field
that is newer than the package, or a quantity that is written as a number.
"""

from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core.core_schema import ValidationInfo

FROM_KUBERNETES = "from kubernetes"
"""The validation context of a document."""

# The package types a quantity as plain text, so only a field's name tells.
QUANTITY_MAPS = frozenset({"limits", "requests", "overhead", "hard"})
QUANTITY_FIELDS = frozenset({"sizeLimit", "divisor", "averageValue"})

_PACKAGE = "kubernetes.client.models."


def is_part(model: object) -> bool:
    return isinstance(model, type) and model.__module__.startswith(_PACKAGE)


def referred_to(reference: str) -> type[BaseModel] | None:
    """The part that a reference in a pydantic core schema names, if it names one."""
    if not reference.startswith(_PACKAGE):
        return None
    module, _, name = reference.partition(":")[0].rpartition(".")
    part: type[BaseModel] = getattr(import_module(module), name)
    return part


def read(part: type[BaseModel], value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, dict) or info.context != FROM_KUBERNETES:
        return value
    with suppress(ValidationError):
        return part.model_validate(value, extra="ignore")
    return part.model_validate(_with_quantities_as_text(part, value), extra="ignore")


def _with_quantities_as_text(annotation: Any, value: Any) -> Any:
    if isinstance(value, list):
        return [_with_quantities_as_text(annotation, each) for each in value]
    if not (isinstance(value, dict) and (part := _part_within(annotation))):
        return value
    converted = dict(value)
    for name, field in part.model_fields.items():
        key = field.serialization_alias or name
        if key not in value:
            continue
        inner: Any = field.annotation
        if _part_within(inner):
            converted[key] = _with_quantities_as_text(inner, value[key])
        elif key in QUANTITY_MAPS and isinstance(value[key], dict):
            converted[key] = {resource: _as_text(each) for resource, each in value[key].items()}
        elif key in QUANTITY_FIELDS:
            converted[key] = _as_text(value[key])
    return converted


@cache
def _part_within(annotation: Any) -> type[BaseModel] | None:
    """Looks through `Optional` and `List`."""
    if is_part(annotation):
        return annotation  # type: ignore[no-any-return]
    if get_origin(annotation) is dict:
        return None
    return next(filter(None, map(_part_within, get_args(annotation))), None)


def _as_text(quantity: Any) -> Any:
    return str(quantity) if type(quantity) in (int, float) else quantity
