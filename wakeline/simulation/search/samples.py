"""The manifests that a search starts from, and what is known of their kinds. No I/O."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from functools import cache
from typing import Any, NamedTuple, get_args

from wakeline._internal.encoding import parts
from wakeline._internal.models.structural import structural_schema
from wakeline._internal.objects.documents import Json
from wakeline.controller import Controller
from wakeline.resource import Resource
from wakeline.simulation import readings
from wakeline.simulation.apiserver import builtin_schemas
from wakeline.simulation.apiserver.cluster import ALWAYS_SERVED
from wakeline.simulation.manifests import SETTLE, Entry
from wakeline.simulation.scenario import resources_of
from wakeline.simulation.search import vocabulary
from wakeline.simulation.workloads import control_loop

_TEXTS: Json = {"type": "object", "additionalProperties": {"type": "string"}}
_NOTES: Json = {"type": "object", "properties": {"annotations": _TEXTS}}
_DEEPEST = 6
_ENTRIES = {"ConfigMap": "data", "Secret": "stringData"}


class Name(NamedTuple):
    kind: str
    namespace: str
    """Empty for the default one."""
    name: str

    @staticmethod
    def of(manifest: Json) -> "Name":
        namespace = manifest["metadata"].get("namespace", "")
        namespace = "" if namespace == "default" else namespace
        return Name(manifest["kind"], namespace, manifest["metadata"]["name"])


class Samples:
    def __init__(
        self,
        entries: Iterable[Entry],
        controllers: Sequence[Controller[Any]],
        scrub: Callable[[str], str] = str,
    ) -> None:
        self.controllers = controllers
        self.entries = tuple(Entry(_in_plain_text(x.manifest), x.intent) for x in entries)
        self.by_path = ALWAYS_SERVED | resources_of(controllers)
        self.models = {each.__kind__.name: each for each in self.by_path.values()}
        self.controlled = {each.kind.name for each in controllers}
        others = [each.manifest for each in self.entries if each.manifest["kind"] != "Secret"]
        texts = (each for each in scalars(others) if isinstance(each, str))
        self.with_secrets = frozenset(each for each in texts if scrub(each) != each)
        """A text that is one character off such a one could not be hidden in a report."""
        self.vocabulary = vocabulary.of(controllers)
        self._schemas: dict[str, Json] = {}
        described = [self.schema(kind) for kind in self.models]
        self.choices = {x for each in described for x in _keyword(each, "enum")}
        self.vouched_for = self.choices | {x for y in described for x in _keyword(y, "default")}
        """The values that the author has written, and that should therefore work."""
        self.vouched_for.update(x for each in self.entries for x in scalars(each.manifest))

    def schema(self, kind: str) -> Json:
        """The fields that are worth editing. A status is among them if others write it."""
        if kind not in self._schemas:
            self._schemas[kind] = self._schema(self.models[kind])
        return self._schemas[kind]

    def has_value(self, field: str) -> bool:
        """Whether a sample sets this field, which is spelt as in `Shop spec.size`."""
        kind, _, path = field.partition(" ")
        found: list[Any] = [x.manifest for x in self.entries if x.manifest["kind"] == kind]
        for name in path.split("."):
            items = (
                item for each in found for item in (each if isinstance(each, list) else [each])
            )
            found = [each[name] for each in items if isinstance(each, dict) and name in each]
        return bool(found)

    def embeds_parts(self, kind: str) -> bool:
        """Whether its spec has parts of built-in kinds, which only the API server validates."""
        spec = self.models[kind].model_fields.get("spec") if kind in self.models else None
        return spec is not None and _has_parts(spec.annotation, within=())

    def _schema(self, model: type[Resource]) -> Json:
        kind = model.__kind__
        if kind.name in _ENTRIES:
            return {"type": "object", "properties": {_ENTRIES[kind.name]: _TEXTS}}
        if built_in := builtin_schemas.of_kind(kind):
            whole = _narrowed(built_in, self.vocabulary, _DEEPEST)
        else:
            whole = _structural(model)
        is_written_here = kind.name in self.controlled or kind.path in control_loop.RESOURCES
        is_written_here |= any("status" in x.subresources.get(model, ()) for x in self.controllers)
        left_out = {
            "apiVersion",
            "kind",
            "metadata",
            *["status"] * (is_written_here or kind.name == "Namespace"),
        }
        fields = {k: v for k, v in whole.get("properties", {}).items() if k not in left_out}
        if "status" in fields:
            fields["status"] = _narrowed(fields["status"], self.vocabulary, _DEEPEST)
        return whole | {"properties": fields, "required": []}


def live(entries: Iterable[Entry]) -> dict[Name, Json]:
    """The last manifest of each object that is not deleted."""
    found: dict[Name, Json] = {}
    for manifest, intent in entries:
        if intent in ("apply", "neighbour"):
            found[Name.of(manifest)] = manifest
        elif intent == "delete":
            found.pop(name := Name.of(manifest), None)
            if name.kind == "Namespace":
                found = {k: v for k, v in found.items() if k.namespace != name.name}
    return found


def tidied(entries: Iterable[Entry]) -> tuple[Entry, ...]:
    """Without a wait that has nothing before it, or nothing after."""
    kept: list[Entry] = []
    for entry in entries:
        if entry != SETTLE or (kept and kept[-1] != SETTLE):
            kept.append(entry)
    return tuple(kept[:-1] if kept[-1:] == [SETTLE] else kept)


def scalars(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from scalars(each)
    else:
        yield value


@cache
def _structural(model: type[Resource]) -> Json:
    return structural_schema(model)


def _has_parts(annotation: Any, within: tuple[type, ...]) -> bool:
    if annotation is Any or parts.is_part(annotation):
        return True
    if annotation in within:
        return False
    inner = [each.annotation for each in getattr(annotation, "model_fields", {}).values()]
    return any(_has_parts(each, (*within, annotation)) for each in (*inner, *get_args(annotation)))


def _narrowed(schema: Json, used: Set[str], depth: int) -> Json:
    """A built-in kind has thousands of fields. These are the ones that the code reads."""
    if "items" in schema:
        return schema | {"items": _narrowed(schema["items"], used, depth)}
    if "properties" not in schema:
        return {"type": "string"} if schema is builtin_schemas.QUANTITY else schema
    required = schema.get("required", ())
    fields = {
        name: _NOTES if name == "metadata" else _narrowed(each, used, depth - 1)
        for name, each in schema["properties"].items()
        if depth and (vocabulary.plain(name) in used or name in required)
    }
    return schema | {
        "properties": fields,
        "required": [x for x in required if x in fields],
    }


def _keyword(schema: Json, name: str) -> Iterator[Any]:
    yield from scalars(schema.get(name, []))
    inner = (schema.get(each) for each in ("items", "additionalProperties"))
    for each in (*schema.get("properties", {}).values(), *filter(None, inner)):
        yield from _keyword(each, name)


def _in_plain_text(manifest: Json) -> Json:
    """So that an entry is edited as any text is. One that is not text stays as it is."""
    if manifest.get("kind") != "Secret" or not manifest.get("data"):
        return manifest
    entries = readings.plain_entries(manifest)
    if not all(each.isascii() for each in entries.values()):
        return manifest
    rest = {name: part for name, part in manifest.items() if name != "data"}
    return rest | {"stringData": entries | manifest.get("stringData", {})}
