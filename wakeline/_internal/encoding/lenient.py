"""Reading an object that does not fit its model, as Go would: a missing field is empty."""

from contextlib import suppress
from datetime import timedelta
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, TypeAdapter
from pydantic.fields import FieldInfo

from wakeline._internal.encoding import parts
from wakeline._internal.objects import durations

M = TypeVar("M", bound=BaseModel)

_HAVE_A_ZERO = (str, int, float, bool, list, dict)


def construct(model: type[M], document: dict[str, Any]) -> M:
    """No validator or constraint applies. A value of the wrong type stays as it is."""
    values, others = {}, dict(document)
    for name, field in model.model_fields.items():
        key = field.serialization_alias or name
        if key in others:
            values[name] = _field(field, others.pop(key))
        elif field.is_required():
            values[name] = _zero(field.annotation)
    return model.model_construct(**(others | values))


def _field(field: FieldInfo, given: Any) -> Any:
    """Its annotations may be what makes the value, as those of a `Quantity` do."""
    if field.metadata:
        with suppress(Exception):
            adapter = _adapter(field.rebuild_annotation())
            return adapter.validate_python(given, context=parts.FROM_KUBERNETES)
    return _value(field.annotation, given)


def _value(annotation: Any, given: Any) -> Any:
    if _bare(annotation) is timedelta:
        given = durations.parse(given)
    with suppress(Exception):  # A model's own validator can raise anything.
        return _adapter(annotation).validate_python(given, context=parts.FROM_KUBERNETES)
    bare = _bare(annotation)
    if isinstance(given, dict) and isinstance(bare, type) and issubclass(bare, BaseModel):
        return construct(bare, given)
    if isinstance(given, list) and get_origin(bare) is list:
        return [_value(get_args(bare)[0], each) for each in given]
    if isinstance(given, dict) and get_origin(bare) is dict:
        return {name: _value(get_args(bare)[1], each) for name, each in given.items()}
    return given


def _zero(annotation: Any) -> Any:
    if NoneType in get_args(annotation):
        return None
    bare = _bare(annotation)
    if isinstance(bare, type) and issubclass(bare, BaseModel):
        return construct(bare, {})
    plain = get_origin(bare) or bare
    return plain() if plain in _HAVE_A_ZERO else None


def _bare(annotation: Any) -> Any:
    """Without `Annotated` and `| None`."""
    choices = [each for each in get_args(annotation) if each is not NoneType]
    if get_origin(annotation) is Annotated:
        return _bare(choices[0])
    if get_origin(annotation) in (Union, UnionType) and len(choices) == 1:
        return _bare(choices[0])
    return annotation


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation)
