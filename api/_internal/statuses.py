"""What a status's patch needs beyond the difference between two dumps of its model. No I/O."""

from pydantic import BaseModel

from wakeline._internal import fields
from wakeline._internal.documents import Json


def completed(patch: Json, status: BaseModel, dumped: Json, stored: Json) -> Json:
    """With the fields that the API server lacks, and that differ from nothing but their default.

    One that the controller has set is always written. The other plain defaults go along with any
    write, since a schema that is someone else's may require them.
    """
    patch = _with_unstored(patch, status, dumped, stored, defaults=False)
    return patch and _with_unstored(patch, status, dumped, stored, defaults=True)


def _with_unstored(
    patch: Json, model: BaseModel, dumped: Json, stored: Json, *, defaults: bool
) -> Json:
    patch, formerly = dict(patch), fields.former_spellings(type(model))
    for name, field in type(model).model_fields.items():
        key = field.serialization_alias or name
        part, value = getattr(model, name, None), dumped.get(key)
        if (former := formerly.get(key)) in stored:
            if key in patch:  # Or the former value would show again when this one is unset.
                patch |= {key: value, former: None}
        elif isinstance(part, BaseModel) and isinstance(value, dict):
            below, known = patch.get(key) or {}, stored.get(key) or {}
            if below := _with_unstored(below, part, value, known, defaults=defaults):
                patch[key] = below
        elif value is not None and key not in stored and name not in stored:
            is_plain = not isinstance(value, dict | list)
            if name in model.model_fields_set or (defaults and is_plain):
                patch[key] = value
    return patch
