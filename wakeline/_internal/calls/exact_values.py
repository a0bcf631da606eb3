"""Encoding a value that decoding would give back unchanged, so that a live call need not decode it.

A replay always decodes. So a value is exact only if its type has no constraint, validator or alias,
and each of its parts is of the very type that is declared: `1` is no exact `float`.
"""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from types import NoneType
from typing import Any

import msgspec

from wakeline._internal.objects.documents import Json

Encode = Callable[[Any], Any]
"""Returns plain data, or raises `Inexact`."""

_Schema = Mapping[str, Any]

_SCALARS: dict[str, type] = {"str": str, "int": int, "bool": bool, "none": NoneType}
_NO_RULES = {
    *("type", "ref", "metadata", "schema", "schema_ref", "definitions"),
    *("expected", "items_schema", "keys_schema", "values_schema"),
    *("default", "default_factory", "default_factory_takes_data"),
    *("cls", "config", "fields", "frozen", "slots", "dataclass_name", "name", "init", "kw_only"),
    "microseconds_precision",
}
"""The keys of a pydantic core schema that neither refuse a value nor change it."""


class Inexact(Exception):
    pass


def encoder(schema: _Schema, definitions: Mapping[str, _Schema] | None = None) -> Encode:
    """For a pydantic core schema."""
    definitions = definitions or {}
    if _has_rules(schema):
        return _refuse
    match schema["type"]:
        case kind if kind in _SCALARS:
            return _scalar(_SCALARS[kind])
        case "literal":
            return _literal(schema["expected"])
        case "datetime":
            return _time
        case "default":
            return encoder(schema["schema"], definitions)
        case "nullable":
            return _nullable(encoder(schema["schema"], definitions))
        case "list":
            return _list(encoder(schema["items_schema"], definitions))
        case "dict" if schema["keys_schema"] == {"type": "str"}:
            return _dict(encoder(schema["values_schema"], definitions))
        case "dataclass" if schema["cls"].__dataclass_params__.frozen:
            return _dataclass(schema, definitions)
        case "definitions":
            return encoder(schema["schema"], {each["ref"]: each for each in schema["definitions"]})
        case "definition-ref" if schema["schema_ref"] in definitions:
            others = dict(definitions)  # Without it, so that a recursive type ends here.
            return encoder(others.pop(schema["schema_ref"]), others)
    return _refuse


def _has_rules(schema: _Schema) -> bool:
    unknown = (value for name, value in schema.items() if name not in _NO_RULES)
    is_set = any(value is not None and value is not False and value != [] for value in unknown)
    return is_set or bool(schema.get("config", {}).keys() - {"title"})


def _refuse(value: Any) -> Any:
    raise Inexact


def _scalar(declared: type) -> Encode:
    return lambda value: value if type(value) is declared else _refuse(value)


def _literal(expected: list[Any]) -> Encode:
    words = {each for each in expected if type(each) is str}
    return lambda value: value if type(value) is str and value in words else _refuse(value)


def _time(value: Any) -> Any:
    """Another zone would come back as a fixed offset."""
    if type(value) is not datetime or value.tzinfo is not UTC:
        raise Inexact
    return msgspec.to_builtins(value)


def _nullable(encode: Encode) -> Encode:
    return lambda value: None if value is None else encode(value)


def _list(encode: Encode) -> Encode:
    return lambda value: list(map(encode, value)) if type(value) is list else _refuse(value)


def _dict(encode: Encode) -> Encode:
    text = _scalar(str)

    def encode_all(value: Any) -> Json:
        if type(value) is not dict:
            raise Inexact
        return {text(name): encode(each) for name, each in value.items()}

    return encode_all


def _dataclass(schema: _Schema, definitions: Mapping[str, _Schema]) -> Encode:
    declared, arguments = schema["cls"], schema["schema"]
    if arguments["type"] != "dataclass-args" or _has_rules(arguments):
        return _refuse
    if any(_has_rules(each) or each.get("init") is False for each in arguments["fields"]):
        return _refuse
    fields = [
        (each["name"], _bare_scalar(each["schema"]), encoder(each["schema"], definitions))
        for each in arguments["fields"]
    ]

    def encode_all(value: Any) -> Json:
        if type(value) is not declared:
            raise Inexact
        plain = {}
        for name, scalar, encode in fields:
            part = getattr(value, name)
            plain[name] = part if type(part) is scalar else encode(part)
        return plain

    return encode_all


def _bare_scalar(schema: _Schema) -> type | None:
    """The type of the values that need no call to be encoded. Most fields have one."""
    if _has_rules(schema):
        return None
    if schema["type"] == "default":
        return _bare_scalar(schema["schema"])
    return NoneType if schema["type"] == "nullable" else _SCALARS.get(schema["type"])
