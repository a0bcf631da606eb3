"""A model's schema, as a CRD must have it.

Kubernetes wants a *structural* schema: no references, one type for each field, and OpenAPI 3.0's
spelling. Pydantic writes JSON Schema 2020, so most of this file translates between the two.
Whatever the result lets in, the model must read; whatever the model writes, it must let in.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from wakeline._internal.encoding import fields, parts
from wakeline._internal.objects import durations
from wakeline._internal.objects.documents import Json, without_nulls
from wakeline.errors import SetupError
from wakeline.quantity import NON_NEGATIVE_SCHEMA
from wakeline.resource import Resource
from wakeline.schema import RULES

_UNTYPED = "x-kubernetes-preserve-unknown-fields"
_FORMERLY = "x-wakeline-formerly"
_KEPT_AS_IS = {
    *("type", "description", "format", "enum", "pattern", "required", "not", "nullable"),
    *("minimum", "maximum", "multipleOf", "minLength", "maxLength"),
    *("minItems", "maxItems", "minProperties", "maxProperties"),
}

_DATE = "(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])-[0-9]{2}-[0-9]{2}"
_HOUR_AND_MINUTE = "(?:[01][0-9]|2[0-3]):[0-5][0-9]"
_TIME = rf"{_HOUR_AND_MINUTE}:[0-5][0-9](?:\.[0-9]+)?"
_ZONE = f"(?:[Zz]|[+-]{_HOUR_AND_MINUTE})"
_BYTE = "(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
_PATTERNS = {
    "date": f"^{_DATE}$",
    "date-time": f"^{_DATE}[Tt]{_TIME}{_ZONE}$",
    "time": f"^{_TIME}{_ZONE}?$",
    "uuid": "^[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$",
    "ipv4": rf"^{_BYTE}(?:\.{_BYTE}){{3}}$",
}
"""The API server's check of each of these formats takes more than pydantic's."""
_DECIMAL = r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?$"

_NONE_OF_TYPE: dict[str, Json] = {
    "string": {"minLength": 1, "maxLength": 0},
    "number": {"minimum": 1, "maximum": 0},
    "array": {"maxItems": 0},
    "object": {"maxProperties": 0},
}
_REMAINING_VALUES: dict[str, list[Any]] = {"boolean": [True, False], "array": [[]], "object": [{}]}
"""A field of several types has no `type`. These two tables rule out the ones that it lacks."""


def structural_schema(resource: type[Resource]) -> Json:
    source = resource.model_json_schema(schema_generator=_Generator)
    source["properties"]["metadata"] = {}
    return _Translator(source.get("$defs", {})).translate(source, resource.__name__)


class _Generator(GenerateJsonSchema):
    def timedelta_schema(self, schema: core_schema.TimedeltaSchema) -> Json:
        """Not the format `duration`, under which the API server takes nearly any text."""
        is_ours = schema.get("metadata", {}).get(fields.ADAPTED)
        return {
            "type": "string",
            "pattern": durations.PATTERN if is_ours else durations.ISO_PATTERN,
        }

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> Json:
        number, _ = super().decimal_schema(schema)["anyOf"]
        return {"anyOf": [number, {"type": "string", "pattern": _DECIMAL}]}

    def model_schema(self, schema: core_schema.ModelSchema) -> Json:
        model: type[BaseModel] = schema["cls"]
        described = super().model_schema(schema)
        if parts.is_part(model):
            return _as_part(described)
        if rules := getattr(model, "__rules__", ()):
            described[RULES] = [*described.get(RULES, ()), *(r._declaration() for r in rules)]
        return described | {_FORMERLY: fields.former_spellings(model)}

    def encode_default(self, dft: Any) -> Any:
        is_naive = isinstance(dft, datetime) and dft.tzinfo is None
        return super().encode_default(dft.replace(tzinfo=UTC) if is_naive else dft)


def _as_part(described: Json) -> Json:
    """Without descriptions, which would make a Pod's template too large for `kubectl apply`."""
    described.pop("description", None)
    for name, field in described["properties"].items():
        field.pop("description", None)
        choices = field.get("anyOf", [field])
        if name in parts.QUANTITY_MAPS and "additionalProperties" in choices[0]:
            choices[0]["additionalProperties"] = dict(NON_NEGATIVE_SCHEMA)
        elif name in parts.QUANTITY_FIELDS:
            described["properties"][name] = dict(NON_NEGATIVE_SCHEMA)
    return described


@dataclass(frozen=True)
class _Translator:
    definitions: Json
    inside: tuple[str, ...] = ()

    def translate(self, node: Json, path: str) -> Json:
        if "$ref" in node:
            return self._inline(node, path)
        if "anyOf" in node or "oneOf" in node:
            return self._union(node, path)
        schema = {k: v for k, v in node.items() if k in _KEPT_AS_IS or k.startswith("x-kubernetes")}
        if "const" in node:
            schema["enum"] = [node["const"]]
        if node.get("default") is not None:
            schema["default"] = without_nulls(node["default"])
        if pattern := _PATTERNS.get(node.get("format", "")):
            schema.setdefault("pattern", pattern)
        if node.get("type") == "string" and "format" in node:
            # Where there is a format, the API server lets a list pass for a string.
            schema = {"maxItems": 0, "not": {"enum": [[]]}} | schema
        for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
            if exclusive in node:
                schema |= {bound: node[exclusive], exclusive: True}
        return schema | self._contents(node, path)

    def _contents(self, node: Json, path: str) -> Json:
        if node.get("type") == "array":
            places = node.get("prefixItems")
            items = {"anyOf": places} if places else node.get("items", {})
            return {"items": self._element(items, f"{path}[]")}
        if "properties" in node:
            return self._properties(node, path)
        patterned = next(iter(node.get("patternProperties", {}).values()), None)
        if isinstance(values := patterned or node.get("additionalProperties"), dict):
            return {"additionalProperties": self._element(values, f"{path}.*")}
        return {_UNTYPED: True} if node.get("type", "object") == "object" else {}

    def _properties(self, node: Json, path: str) -> Json:
        """The API server prunes what a schema lacks, so a former spelling stays in it."""
        properties = {k: self.translate(v, f"{path}.{k}") for k, v in node["properties"].items()}
        schema: Json = {"properties": properties}
        required: list[str] = node.get("required", [])
        for name, former in node.get(_FORMERLY, {}).items():
            properties[name].pop("default", None)  # It would hide a value under the former name.
            properties[former] = properties[name] | {"description": f"Deprecated: use {name}."}
            if name in required:
                schema["required"] = required = [each for each in required if each != name]
                either = {"anyOf": [{"required": [name]}, {"required": [former]}]}
                schema.setdefault("allOf", []).append(either)
        return schema

    def _element(self, node: Json, path: str) -> Json:
        """A field that is null is dropped, but an item of a list or a map keeps its place."""
        return self.translate(node, path) | ({"nullable": True} if _takes_null(node) else {})

    def _inline(self, node: Json, path: str) -> Json:
        name = node["$ref"].rpartition("/")[2]
        if name in self.inside:
            raise SetupError(
                f"{path} contains itself, which a CRD cannot describe: make it dict[str, Any]"
            )
        merged = _merged(self.definitions[name], {k: v for k, v in node.items() if k != "$ref"})
        return _Translator(self.definitions, (*self.inside, name)).translate(merged, path)

    def _union(self, node: Json, path: str) -> Json:
        rest = {k: v for k, v in node.items() if k not in ("anyOf", "oneOf")}
        choices = _choices(node)
        if len(choices) == 1:
            return self.translate(_merged(choices[0], rest), path)
        resolved = [self._resolved(choice) for choice in choices]
        types = [choice.get("type") for choice in resolved]
        schema = self.translate(rest, path)
        if None in types:
            return schema  # Left untyped: the model checks it when it is read.
        for choice in resolved:
            is_alone = [_family(each) for each in types].count(_family(choice["type"])) == 1
            if is_alone and choice["type"] not in ("array", "object"):
                schema = self._constraints(choice, path) | schema
        if set(types) == {"integer", "string"}:
            del schema[_UNTYPED]
            return schema | {"x-kubernetes-int-or-string": True}
        return schema | _only_types(set(map(str, types)))

    def _resolved(self, node: Json) -> Json:
        return self.definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else node

    def _constraints(self, choice: Json, path: str) -> Json:
        """Those that bind values of this choice's type, and no other."""
        general = ("type", "description", "default", "format", "enum", "not")
        return {k: v for k, v in self.translate(choice, path).items() if k not in general}


def _merged(of_type: Json, of_field: Json) -> Json:
    """The field's word wins, but the rules of both hold."""
    rules = [*of_type.get(RULES, ()), *of_field.get(RULES, ())]
    return of_type | of_field | ({RULES: rules} if rules else {})


def _choices(node: Json) -> list[Json]:
    """Of a union and the unions within it, each once, and without null."""
    found: list[Json] = []
    for choice in node.get("anyOf") or node["oneOf"]:
        for each in _choices(choice) if "anyOf" in choice else [choice]:
            if each.get("type") != "null" and each not in found:
                found.append(each)
    return found


def _family(json_type: object) -> object:
    return "number" if json_type == "integer" else json_type


def _only_types(types: set[str]) -> Json:
    schema: Json = {"multipleOf": 1} if "integer" in types and "number" not in types else {}
    present = {_family(each) for each in types}
    for name in sorted(_NONE_OF_TYPE.keys() - present):
        schema |= _NONE_OF_TYPE[name]
    lacking = [
        v for name, values in _REMAINING_VALUES.items() if name not in present for v in values
    ]
    return schema | ({"not": {"enum": lacking}} if lacking else {})


def _takes_null(node: Json) -> bool:
    if "anyOf" in node:
        return any(map(_takes_null, node["anyOf"]))
    return not node or node.get("type") == "null" or None in node.get("enum", ())
