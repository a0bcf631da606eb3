"""Making pydantic read and write a model's fields as Kubernetes does."""

import re
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from typing import Any

from pydantic import AliasChoices, BaseModel
from pydantic.alias_generators import to_camel
from pydantic_core import core_schema, to_jsonable_python

from wakeline._internal.encoding import parts, spellings
from wakeline._internal.encoding.spellings import FOR_KUBERNETES
from wakeline._internal.objects import durations
from wakeline._internal.objects.documents import Json

ADAPTED = "wakeline_adapted"

_OF_METADATA_AND_CONDITIONS = "wakeline.resource"
"""Every object has these times, and Kubernetes spells them one way."""
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")
_NOT_SCHEMAS = ("metadata", "serialization", "default", "config", "expected")


def camel(name: str) -> str:
    """Pydantic starts a new word after each digit, and so makes `k8SVersion`."""
    if not re.search(r"\d[a-z]", name):
        return to_camel(name)
    first, *others = name.split("_")
    return first + "".join(word[:1].upper() + word[1:] for word in others)


def accepted(name: str) -> str | AliasChoices:
    """Objects may have been stored under pydantic's spelling."""
    current, former = camel(name), to_camel(name)
    return current if current == former else AliasChoices(current, former)


@cache
def former_spellings(model: type[BaseModel]) -> dict[str, str]:
    """By the current spelling, for the few fields that have had another."""
    return {
        camel(name): to_camel(name)
        for name, field in model.model_fields.items()
        if camel(name) != to_camel(name) and field.validation_alias == accepted(name)
    }


def adapt(model: type[BaseModel], node: Any) -> None:
    """Change a model's core schema in place. The models within it have had their own turn."""
    if isinstance(node, list | tuple):
        for each in node:
            adapt(model, each)
    if not isinstance(node, dict):
        return
    kind = node.get("type")
    if not isinstance(kind, str):  # The fields by name, one of which may be called `type`.
        adapt(model, list(node.values()))
        return
    if node.get("metadata", {}).get(ADAPTED) or (kind == "model" and node["cls"] is not model):
        return
    adapt(model, [value for name, value in node.items() if name not in _NOT_SCHEMAS])
    if kind == "model-field" and node["schema"]["type"] == "nullable":
        # Kubernetes keeps no null, so a required `X | None` must be allowed to be absent.
        node["schema"] = core_schema.with_default_schema(node["schema"], default=None)
    elif kind == "definition-ref" and (part := parts.referred_to(node["schema_ref"])):
        _wrap_part(node, part)
    elif kind == "timedelta":
        _wrap(node, _read_duration)
    elif kind == "datetime" and model.__module__ != _OF_METADATA_AND_CONDITIONS:
        _wrap(node, _read_naive_time if node.get("tz_constraint") == "naive" else _read_time)


def _wrap(node: Json, read: Any) -> None:
    node["metadata"] = node.get("metadata", {}) | {ADAPTED: True}
    write = node.get("serialization") or core_schema.wrap_serializer_function_ser_schema(
        _written, info_arg=True, when_used="json"
    )
    inner: Any = dict(node)
    node.clear()
    node |= core_schema.no_info_wrap_validator_function(
        read, inner, serialization=write, metadata={ADAPTED: True}
    )


def _wrap_part(node: Json, part: type[BaseModel]) -> None:
    inner: Any = dict(node)
    node.clear()
    node |= core_schema.with_info_before_validator_function(
        partial(parts.read, part), inner, metadata={ADAPTED: True}
    )


def _written(value: Any, usual: Any, info: core_schema.SerializationInfo[Any]) -> Any:
    if info.context == FOR_KUBERNETES:
        if written := spellings.of(value):
            return written
        if isinstance(value, timedelta):
            return durations.spell(value)
        if isinstance(value, datetime) and value.tzinfo is None:
            return usual(value.replace(tzinfo=UTC))
    return usual(value)


def _read_duration(value: Any, usual: Any) -> Any:
    """Only a spelling that Go reads too is kept."""
    duration = usual(durations.parse(value))
    is_go = isinstance(value, str) and durations.is_as_in_go(value)
    if is_go and value != durations.spell(duration):
        return spellings.remembered(duration, value)
    return duration


def _read_time(value: Any, usual: Any) -> Any:
    time = usual(value)
    is_valid = isinstance(value, str) and _RFC_3339.fullmatch(value)
    if is_valid and value != to_jsonable_python(time):
        return spellings.remembered(time, value)
    return time


def _read_naive_time(value: Any, usual: Any) -> Any:
    """A `NaiveDatetime` is in UTC, since the API server takes no time without a zone."""
    if isinstance(value, str) and (time := datetime.fromisoformat(value.upper())).tzinfo:
        return usual(time.astimezone(UTC).replace(tzinfo=None))
    return usual(value)
