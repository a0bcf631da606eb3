"""`wakeline import-crd`: models for someone else's CRDs, by datamodel-code-generator."""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from wakeline._internal.encoding import fields
from wakeline._internal.objects.documents import Json
from wakeline.errors import SetupError
from wakeline.simulation import manifests

_HEAD = '"""Written by `wakeline import-crd`."""\n\n'
_IS_NAMESPACED = {"Namespaced": True, "Cluster": False}
_IMPORTED = ("Any", "AwareDatetime", "Field", "Literal", "Model", "Resource")
_OF_EVERY_OBJECT = ("apiVersion", "kind", "metadata")


class _Kind(NamedTuple):
    name: str
    """Of its class."""
    schema: Json
    keywords: Json


def source_for(file: Path, version: str | None) -> str:
    documents = (each for each, _ in manifests.read(file))
    crds = [each for each in documents if each["kind"] == "CustomResourceDefinition"]
    if not crds:
        raise SetupError(f"{file} holds no CRD: `kubectl get crd NAME -o yaml` prints one")
    kinds = {kind.name: kind for kind in (_kind_in(each, version) for each in crds)}
    if len(kinds) < len(crds):
        raise SetupError(f"two CRDs in {file} have the same kind: import each from its own file")
    return _HEAD + _as_resources(_generated(kinds), kinds)


def _kind_in(crd: Json, wanted: str | None) -> _Kind:
    name = crd["metadata"]["name"]
    try:
        spec = crd["spec"]
        versions = {each["name"]: each for each in spec["versions"]}
        chosen = wanted or next(key for key, each in versions.items() if each.get("storage"))
        if chosen not in versions:
            raise SetupError(f"{name} has no version {chosen}, but {', '.join(versions)}")
        schema = _simplified(versions[chosen]["schema"]["openAPIV3Schema"])
        keywords = {"group": spec["group"], "version": chosen, "kind": spec["names"]["kind"]}
        keywords |= {"plural": spec["names"]["plural"], "namespaced": _IS_NAMESPACED[spec["scope"]]}
    except (LookupError, TypeError, AttributeError, StopIteration):
        raise SetupError(
            f"{name} is not a complete CRD of apiextensions.k8s.io/v1: "
            f"`kubectl get crd {name} -o yaml` prints one"
        ) from None
    properties = {
        k: v for k, v in schema.get("properties", {}).items() if k not in _OF_EVERY_OBJECT
    }
    # A status is read as an empty one until its controller has written it.
    properties.get("status", {}).pop("required", None)
    required = [
        each for each in schema.get("required", ()) if each in properties.keys() - {"status"}
    ]
    # A class needs a field, or the generator makes it a dictionary.
    properties = properties or {"spec": {"type": "object"}}
    root = schema | {"type": "object", "properties": properties, "required": required}
    return _Kind(_class_name(str(keywords["kind"])), root, keywords | {"external": True})


def _class_name(kind: str) -> str:
    name = kind[:1].upper() + kind[1:]
    return f"{name}Kind" if name in _IMPORTED else name


def _simplified(schema: Json) -> Json:
    """Only the types. The API server has the limits, and an apply would own a default."""
    kept: Json = {name: schema[name] for name in ("type", "description") if name in schema}
    if schema.get("x-kubernetes-int-or-string"):
        return {"anyOf": [{"type": "integer"}, {"type": "string"}]} | kept
    if schema.get("type") == "string" and schema.get("enum"):
        kept["enum"] = [each for each in schema["enum"] if isinstance(each, str)]
    elif schema.get("format") == "date-time":
        kept["format"] = "date-time"
    if properties := schema.get("properties"):
        kept["properties"] = {name: _simplified(each) for name, each in properties.items()}
        kept["required"] = [
            name
            for name, each in properties.items()
            if name in schema.get("required", ()) and not ("default" in each or "nullable" in each)
        ]
    for name in ("items", "additionalProperties"):
        if isinstance(inner := schema.get(name), dict):
            element = _simplified(inner)
            kept[name] = (
                {"anyOf": [element, {"type": "null"}]} if inner.get("nullable") else element
            )
    return kept


def _generated(kinds: dict[str, _Kind]) -> str:
    try:
        import datamodel_code_generator as generator
    except ImportError:
        raise SetupError(
            "import-crd needs a generator: run `pip install datamodel-code-generator`"
        ) from None
    options: dict[str, Any] = {
        "input_file_type": "jsonschema",
        "output_model_type": "pydantic_v2.BaseModel",
        "target_python_version": "3.11",
        "base_class": "wakeline.Model",
        "additional_imports": ["wakeline.Resource", "pydantic.Field"],
        "skip_root_model": True,
        "naming_strategy": "parent-prefixed",
        "snake_case_field": True,
        "use_serialization_alias": True,
        "use_default_kwarg": True,
        "enum_field_as_literal": "all",
        "use_field_description": True,
        "use_schema_description": True,
        "disable_future_imports": True,
        "use_double_quotes": True,
        "formatters": ["builtin"],
    }
    schema = {"definitions": {name: kind.schema for name, kind in kinds.items()}}
    source = str(generator.generate(orjson.dumps(schema).decode(), **options))
    return source[source.index("\nfrom ") + 1 :].rstrip() + "\n"


def _as_resources(source: str, kinds: dict[str, _Kind]) -> str:
    """The generator knows nothing of kinds, nor that a `Model` spells its own fields."""
    lines = source.encode().splitlines(keepends=True)
    edits = sorted(_edits(ast.parse(source), kinds), key=lambda edit: -edit[0].lineno)
    for node, text in edits:
        first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
        around = lines[first][: node.col_offset], lines[last][node.end_col_offset :]
        lines[first : last + 1] = [text.encode().join(around)]
    return b"".join(lines).decode()


def _edits(module: ast.Module, kinds: dict[str, _Kind]) -> Iterator[tuple[ast.expr, str]]:
    unseen = dict(kinds)
    for model in (each for each in module.body if isinstance(each, ast.ClassDef)):
        if kind := unseen.pop(model.name, None):
            given = (f"{name}={_literal(value)}" for name, value in kind.keywords.items())
            yield model.bases[0], "".join(f"\n    {each}," for each in ("Resource", *given)) + "\n"
        for field in model.body:
            match field:
                case ast.AnnAssign(target=ast.Name(id=name), value=ast.Call() as call):
                    yield call, _declaration(name, call)
                case ast.AnnAssign(target=ast.Name(id=name)) if fields.camel(name) != name:
                    # The key is in snake_case itself, so the generator saw no need for an alias.
                    yield from _keeping_its_spelling(name, field)
    for name in unseen:
        raise SetupError(f"{name} cannot be a class here: use Resource.untyped for that kind")


def _keeping_its_spelling(name: str, field: ast.AnnAssign) -> Iterator[tuple[ast.expr, str]]:
    if field.value:
        yield field.value, f"Field(default=None, {_aliases(name)})"
    else:
        yield field.annotation, f"{ast.unparse(field.annotation)} = Field({_aliases(name)})"


def _aliases(key: str) -> str:
    return f"validation_alias={_literal(key)}, serialization_alias={_literal(key)}"


def _declaration(name: str, call: ast.Call) -> str:
    given = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
    key, is_optional = given.get("serialization_alias", name), "default" in given
    if fields.camel(name) == key:
        return "None" if is_optional else "Field()"
    aliases = _aliases(key)
    return f"Field(default=None, {aliases})" if is_optional else f"Field({aliases})"


def _literal(value: object) -> str:
    return orjson.dumps(value).decode() if isinstance(value, str) else repr(value)
