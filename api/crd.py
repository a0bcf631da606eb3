"""From a typed resource to its CustomResourceDefinition.

Kubernetes wants a *structural* schema: no references, one type for each field, and OpenAPI 3.0's
spelling. Pydantic writes JSON Schema 2020, so most of this file translates between the two.
"""

from dataclasses import dataclass
from typing import Any

from wakeline.documents import Json
from wakeline.errors import SetupError
from wakeline.resource import Resource

_UNTYPED = "x-kubernetes-preserve-unknown-fields"
_KEPT_AS_IS = {
    *("type", "description", "format", "enum", "pattern", "required", "not"),
    *("minimum", "maximum", "multipleOf", "minLength", "maxLength"),
    *("minItems", "maxItems", "minProperties", "maxProperties"),
}


def definition(resource: type[Resource]) -> Json:
    kind = resource.__kind__
    version: Json = {
        "name": kind.version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": _root_schema(resource)},
    }
    if "status" in resource.model_fields:
        version["subresources"] = {"status": {}}
    if resource.__columns__:
        version["additionalPrinterColumns"] = [
            *({"name": c.name, "type": c.type, "jsonPath": c.path} for c in resource.__columns__),
            {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        ]
    names: Json = {"kind": kind.name, "plural": kind.plural, "singular": kind.name.lower()}
    if resource.__short_names__:
        names["shortNames"] = list(resource.__short_names__)
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": str(kind)},
        "spec": {
            "group": kind.group,
            "names": names,
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "versions": [version],
        },
    }


def _root_schema(resource: type[Resource]) -> Json:
    source = resource.model_json_schema()
    source["properties"]["metadata"] = {}
    schema = _Translator(source.get("$defs", {})).translate(source, resource.__name__)
    schema["properties"] |= {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
    }
    if "status" in schema.get("required", ()):
        schema["required"].remove("status")
    if (status := schema["properties"].get("status")) and not status.get("required"):
        status["default"] = {}  # The status's own defaults then show from the start, unwritten.
    return schema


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
            schema["default"] = _without_nulls(node["default"])
        for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
            if exclusive in node:
                schema |= {bound: node[exclusive], exclusive: True}
        return schema | self._contents(node, path)

    def _contents(self, node: Json, path: str) -> Json:
        if node.get("type") == "array":
            return {"items": self.translate(node.get("items", {}), f"{path}[]")}
        if "properties" in node:
            fields = node["properties"].items()
            return {"properties": {k: self.translate(v, f"{path}.{k}") for k, v in fields}}
        if isinstance(values := node.get("additionalProperties"), dict):
            return {"additionalProperties": self.translate(values, f"{path}.*")}
        return {_UNTYPED: True} if node.get("type", "object") == "object" else {}

    def _inline(self, node: Json, path: str) -> Json:
        name = node["$ref"].rpartition("/")[2]
        if name in self.inside:
            raise SetupError(
                f"{path} contains itself, which a CRD cannot describe: make it dict[str, Any]"
            )
        merged = self.definitions[name] | {k: v for k, v in node.items() if k != "$ref"}
        return _Translator(self.definitions, (*self.inside, name)).translate(merged, path)

    def _union(self, node: Json, path: str) -> Json:
        rest = {k: v for k, v in node.items() if k not in ("anyOf", "oneOf")}
        choices = [c for c in node.get("anyOf") or node["oneOf"] if c.get("type") != "null"]
        if len(choices) == 1:
            return self.translate(choices[0] | rest, path)
        if {choice.get("type") for choice in choices} == {"integer", "string"}:
            schema = self.translate(rest, path)
            del schema[_UNTYPED]
            return schema | {"x-kubernetes-int-or-string": True}
        return self.translate(rest, path)  # Left untyped: the model checks it when it is read.


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {k: _without_nulls(v) for k, v in value.items() if v is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
