"""Kubernetes quantities, as people write them: 2, "2", 0.5, 500m, 4G, 512Mi."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import Annotated

from kubernetes.utils.quantity import parse_quantity
from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema

_ABOVE_ZERO = r"(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)"
_PATTERN = rf"^\+?{_ABOVE_ZERO}([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{{1,3}})?$"
_MAX_LENGTH = 64

# `x-kubernetes-int-or-string` refuses 0.5. An untyped field takes it, and each keyword below
# then rules out what is wrong for one JSON type.
_SCHEMA = {
    "x-kubernetes-preserve-unknown-fields": True,
    "pattern": _PATTERN,
    "maxLength": _MAX_LENGTH,
    "exclusiveMinimum": 0,
    "maxProperties": 0,
    "maxItems": 0,
    "not": {"enum": [True, False, {}, []]},
}


@lru_cache(maxsize=1024)
def _parse(text: str) -> Decimal:
    # The library's parser also takes `NaN`, `1_0` and `1K`, which Kubernetes does not.
    if len(text) > _MAX_LENGTH or not re.fullmatch(_PATTERN, text):
        raise ValueError("must be a quantity above zero, such as 2, 0.5, 500m, 4G or 512Mi")
    return Decimal(parse_quantity(text))


Quantity = Annotated[
    Decimal,
    BeforeValidator(lambda written: _parse(str(written))),
    PlainSerializer(str, when_used="json"),
    WithJsonSchema(_SCHEMA),
]
"""An amount above zero. It reads as a `Decimal` in the base unit: cores, or bytes."""
