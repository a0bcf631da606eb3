"""Pydantic dumps a `SecretStr` as asterisks, and Kubernetes must get its value."""

from typing import Any

import orjson
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from wakeline._internal.objects.documents import Json

_MASK = "*" * 10


def unmasked(document: Json, model: BaseModel) -> Json:
    """`document` is the model's dump."""
    try:
        if _MASK.encode() not in orjson.dumps(document):
            return document
    except orjson.JSONEncodeError:
        pass
    values = model.model_dump(by_alias=True, exclude_none=True, warnings=False)
    found: Json = _unmasked(document, values)
    return found


def _unmasked(dumped: Any, value: Any) -> Any:
    if hasattr(value, "get_secret_value"):
        return to_jsonable_python(value.get_secret_value())
    if isinstance(dumped, dict) and isinstance(value, dict) and len(dumped) == len(value):
        return dict(zip(dumped, map(_unmasked, dumped.values(), value.values()), strict=True))
    if isinstance(dumped, list) and isinstance(value, list | tuple | set | frozenset):
        return list(map(_unmasked, dumped, value)) if len(dumped) == len(value) else dumped
    return dumped
