"""Kubernetes quantities, as people write them: 2, "2", 0.5, 500m, 4G, 512Mi."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Any

from kubernetes.utils.quantity import parse_quantity
from pydantic import PlainSerializer, SerializationInfo, WithJsonSchema, WrapValidator

from wakeline._internal.encoding import spellings

_ABOVE_ZERO = r"(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)"
_ZERO_OR_MORE = r"([0-9]+(\.[0-9]*)?|\.[0-9]+)"
_SUFFIX = r"([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?"
_MAX_LENGTH = 64

# `x-kubernetes-int-or-string` refuses 0.5. An untyped field takes it, and each keyword below
# then rules out what is wrong for one JSON type.
_SCHEMA = {
    "x-kubernetes-preserve-unknown-fields": True,
    "maxLength": _MAX_LENGTH,
    "maxProperties": 0,
    "maxItems": 0,
    "not": {"enum": [True, False, {}, []]},
}


def _pattern(number: str) -> str:
    return rf"^\+?{number}{_SUFFIX}$"


@lru_cache(maxsize=1024)
def _parse(text: str, number: str, bound: str) -> Decimal:
    # The library's parser also takes `NaN`, `1_0` and `1K`, which Kubernetes does not.
    if len(text) > _MAX_LENGTH or not re.fullmatch(_pattern(number), text):
        raise ValueError(f"must be a quantity {bound}, such as 2, 0.5, 500m, 4G or 512Mi")
    return Decimal(parse_quantity(text))


def amount_of(written: object) -> Decimal:
    """Raises `ValueError` unless it is a quantity of zero or more."""
    return _parse(str(written), _ZERO_OR_MORE, "of zero or more")


def _read(number: str, bound: str, written: object, usual: Any) -> Decimal:
    amount: Decimal = usual(_parse(str(written), number, bound))
    if isinstance(written, Decimal):
        written = spellings.of(written)
    return amount if written in (None, str(amount)) else spellings.remembered(amount, written)


def _written(amount: Decimal, info: SerializationInfo) -> Any:
    written = spellings.of(amount) if info.context == spellings.FOR_KUBERNETES else None
    return str(amount) if written is None else written


NON_NEGATIVE_SCHEMA = {**_SCHEMA, "pattern": _pattern(_ZERO_OR_MORE), "minimum": 0}

Quantity = Annotated[
    Decimal,
    WrapValidator(lambda written, usual: _read(_ABOVE_ZERO, "above zero", written, usual)),
    PlainSerializer(_written, when_used="json"),
    WithJsonSchema({**_SCHEMA, "pattern": _pattern(_ABOVE_ZERO), "exclusiveMinimum": 0}),
]
"""An amount above zero. It reads as a `Decimal` in the base unit: cores, or bytes.

It is written as it was spelt.
"""

NonNegativeQuantity = Annotated[
    Decimal,
    WrapValidator(lambda written, usual: _read(_ZERO_OR_MORE, "of zero or more", written, usual)),
    PlainSerializer(_written, when_used="json"),
    WithJsonSchema(NON_NEGATIVE_SCHEMA),
]
"""A `Quantity` that may be zero."""
