"""What a structural schema does to a value: pruning, defaulting and validation.

No message quotes a value, since any might be a secret.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

from pydantic_core import SchemaValidator, core_schema

from wakeline._internal.objects.documents import ABSENT, Json, clone, same

UNTYPED = "x-kubernetes-preserve-unknown-fields"
INT_OR_STRING = "x-kubernetes-int-or-string"
LIST_TYPE = "x-kubernetes-list-type"
LIST_KEYS = "x-kubernetes-list-map-keys"
MAP_TYPE = "x-kubernetes-map-type"
MAY_REPEAT = "x-wakeline-may-repeat"
"""Some lists of the built-in kinds may have a key twice, unless they are applied."""

ANYTHING: Json = {UNTYPED: True}

_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
}
_SIZES: dict[type, tuple[str, str]] = {
    str: ("Length", "characters"),
    list: ("Items", "items"),
    dict: ("Properties", "entries"),
}


class Violation(NamedTuple):
    path: str
    problem: str
    is_of_type: bool = False

    def __str__(self) -> str:
        return f"{self.path}: {self.problem}" if self.path else self.problem


Check = Callable[[Any, Any, Json, str], Iterator[Violation]]
"""Is given a value, its old self or `ABSENT`, its schema and its path."""


def of_field(schema: Json, name: str) -> Json | None:
    """`None` if the schema has no place for the field."""
    found: Json | None = schema.get("properties", {}).get(name)
    if found is None:
        found = schema.get("additionalProperties")
    return ANYTHING if found is None and schema.get(UNTYPED) else found


def of_items(schema: Json) -> Json:
    items: Json = schema.get("items", ANYTHING)
    return items


def below(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def key_of(item: Any, schema: Json) -> Any:
    """What tells an item from the others of a list that is a map or a set."""
    if LIST_KEYS not in schema or not isinstance(item, dict):
        return item
    fields = of_items(schema).get("properties", {})
    return {k: item.get(k, fields.get(k, {}).get("default")) for k in sorted(schema[LIST_KEYS])}


def pruned(value: Any, schema: Json, unknown: list[str], path: str = "") -> Any:
    """A copy without nulls, and without the fields that it adds to `unknown`."""
    if schema is ANYTHING:
        return clone(value)
    if isinstance(value, list):
        items = of_items(schema)
        return [pruned(each, items, unknown, f"{path}[{n}]") for n, each in enumerate(value)]
    if not isinstance(value, dict) or schema.get("type", "object") != "object":
        return value
    kept = {}
    for name, each in value.items():
        if (field := of_field(schema, name)) is None:
            unknown.append(below(path, name))
        elif isinstance(each, dict | list):
            kept[name] = pruned(each, field, unknown, below(path, name))
        elif each is not None or field is ANYTHING or field.get("nullable"):
            kept[name] = each
    return kept


def fill_defaults(value: Any, schema: Json) -> None:
    if isinstance(value, list):
        for item in value:
            fill_defaults(item, of_items(schema))
    elif isinstance(value, dict) and schema is not ANYTHING:
        for name, field in schema.get("properties", {}).items():
            if "default" in field and name not in value:
                value[name] = clone(field["default"])
        for name, each in value.items():
            if isinstance(each, dict | list):
                fill_defaults(each, of_field(schema, name) or ANYTHING)


def walk(check: Check, value: Any, old: Any, schema: Json, path: str = "") -> Iterator[Violation]:
    """Check the value and all within it. As in Kubernetes, what is unchanged is spared."""
    if schema is ANYTHING or same(value, old):
        return
    yield from check(value, old, schema, path)
    if isinstance(value, dict):
        before = old if isinstance(old, dict) else {}
        for name, each in value.items():
            field = of_field(schema, name) or ANYTHING
            yield from walk(check, each, before.get(name, ABSENT), field, below(path, name))
    elif isinstance(value, list):
        earlier = old if isinstance(old, list) and LIST_KEYS in schema else []
        by_key = {repr(key_of(each, schema)): each for each in earlier}
        for number, item in enumerate(value):
            was = by_key.get(repr(key_of(item, schema)), ABSENT) if by_key else ABSENT
            yield from walk(check, item, was, of_items(schema), f"{path}[{number}]")


def violations(value: Any, schema: Json, old: Any = ABSENT) -> list[Violation]:
    return list(walk(_check_keywords, value, old, schema))


def repeated_keys(value: Any, schema: Json) -> list[Violation]:
    return list(walk(_check_keys, value, ABSENT, schema))


def _check_keywords(value: Any, old: Any, schema: Json, path: str) -> Iterator[Violation]:
    if value is None and schema.get("nullable"):
        return
    if expected := _wrong_type(value, schema):
        yield Violation(path, f"must be of type {expected}", is_of_type=True)
        return
    if isinstance(value, dict):
        missing = (name for name in schema.get("required", ()) if name not in value)
        yield from (Violation(below(path, name), "is required") for name in missing)
    for problem in (*_out_of_bounds(value, schema), *_not_allowed(value, schema)):
        yield Violation(path, problem)
    if not schema.get(MAY_REPEAT):
        yield from _check_keys(value, old, schema, path)


def _check_keys(value: Any, old: Any, schema: Json, path: str) -> Iterator[Violation]:
    is_keyed = isinstance(value, list) and schema.get(LIST_TYPE) in ("map", "set")
    if is_keyed and len({repr(key_of(item, schema)) for item in value}) < len(value):
        yield Violation(path, f"has the same {' and '.join(schema.get(LIST_KEYS, ['item']))} twice")


def _wrong_type(value: Any, schema: Json) -> str | None:
    names = ["integer", "string"] if schema.get(INT_OR_STRING) else [schema.get("type", "")]
    found = int if isinstance(value, float) and value.is_integer() else type(value)
    if names == [""] or any(found in _TYPES[name] for name in names):
        return None
    return " or ".join(names)


def _out_of_bounds(value: Any, schema: Json) -> Iterator[str]:
    if type(value) in _SIZES:
        keyword, unit = _SIZES[type(value)]
        if len(value) < (least := schema.get(f"min{keyword}", 0)):
            yield f"must have at least {least} {unit}"
        if len(value) > (most := schema.get(f"max{keyword}", math.inf)):
            yield f"may have at most {most} {unit}"
    elif type(value) in (int, float):
        least, most = schema.get("minimum", -math.inf), schema.get("maximum", math.inf)
        if value < least or (value == least and schema.get("exclusiveMinimum")):
            yield f"must be {'above' if schema.get('exclusiveMinimum') else 'at least'} {least}"
        if value > most or (value == most and schema.get("exclusiveMaximum")):
            yield f"must be {'below' if schema.get('exclusiveMaximum') else 'at most'} {most}"
        step = schema.get("multipleOf")
        if step and not math.isclose(value / step, round(value / step)):
            yield f"must be a multiple of {step}"


def _not_allowed(value: Any, schema: Json) -> Iterator[str]:
    if "enum" in schema and not any(same(value, each) for each in schema["enum"]):
        yield f"must be one of {', '.join(map(str, schema['enum']))}"
    if isinstance(value, str) and "pattern" in schema and not _matches(schema["pattern"], value):
        yield f"must match {schema['pattern']}"
    if "not" in schema and not violations(value, schema["not"]):
        yield "has a value that is not allowed"
    if "anyOf" in schema and all(violations(value, each) for each in schema["anyOf"]):
        yield "fits none of its forms"
    for each in schema.get("allOf", ()):
        yield from map(str, violations(value, each))


def _matches(pattern: str, text: str) -> bool:
    return _matcher(pattern).isinstance_python(text)


@cache
def _matcher(pattern: str) -> SchemaValidator:
    """Pydantic's expressions have the syntax of Go's, which Python's own do not."""
    return SchemaValidator(core_schema.str_schema(pattern=pattern))
