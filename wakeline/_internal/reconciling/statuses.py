"""What a status's patch needs beyond the difference between two dumps of its model. No I/O."""

from functools import cache
from typing import Any

from pydantic import BaseModel

from wakeline._internal.encoding import fields
from wakeline._internal.objects.documents import Json


def with_set_fields(patch: Json, status: BaseModel, dumped: Json, stored: Json) -> Json:
    """With the fields that the API server lacks, and that the code has set to their default."""
    return _with_unstored(patch, status, dumped, stored, defaults=False)


def with_defaults(patch: Json, status: BaseModel, dumped: Json, stored: Json) -> Json:
    """With each plain default that the API server lacks. Another's schema may require them."""
    return _with_unstored(patch, status, dumped, stored, defaults=True)


def _with_unstored(
    patch: Json, model: BaseModel, dumped: Json, stored: Json, *, defaults: bool
) -> Json:
    patch = dict(patch)
    for name, key, former in _spellings(type(model)):
        value = dumped.get(key)
        if former in stored:
            if key in patch:  # Or the former value would show again when this one is unset.
                patch |= {key: value, former: None}
        elif value is None or (key in patch and type(value) is not dict):
            continue
        elif type(value) is dict and isinstance(part := getattr(model, name, None), BaseModel):
            below, known = patch.get(key) or {}, stored.get(key) or {}
            if below := _with_unstored(below, part, value, known, defaults=defaults):
                patch[key] = below
        elif key not in stored and name not in stored:
            is_plain_default = defaults and not isinstance(value, (dict, list))
            if is_plain_default or name in model.model_fields_set:
                patch[key] = value
    return patch


@cache
def _spellings(model: type[BaseModel]) -> list[tuple[str, str, Any]]:
    """Each field's name in Python, in Kubernetes, and the one that it had there, if another."""
    formerly = fields.former_spellings(model)
    keys = {name: each.serialization_alias or name for name, each in model.model_fields.items()}
    return [(name, key, formerly.get(key)) for name, key in keys.items()]
