"""The manifests that a search starts from, and what is known of their kinds. No I/O."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from wakeline._internal.models.structural import structural_schema
from wakeline._internal.objects import builtin
from wakeline._internal.objects.documents import Json
from wakeline.controller import Controller
from wakeline.resource import Resource
from wakeline.simulation import readings
from wakeline.simulation.apiserver import schemas
from wakeline.simulation.apiserver.cluster import ALWAYS_SERVED
from wakeline.simulation.manifests import Entry
from wakeline.simulation.scenario import resources_of

_TEXTS: Json = {"type": "object", "additionalProperties": {"type": "string"}}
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
    def __init__(self, entries: Iterable[Entry], controllers: Sequence[Controller[Any]]) -> None:
        self.controllers = controllers
        self.entries = tuple(Entry(_in_plain_text(x.manifest), x.intent) for x in entries)
        self.by_path = ALWAYS_SERVED | resources_of(controllers)
        self.models = {each.__kind__.name: each for each in self.by_path.values()}
        self.controlled = {each.kind.name for each in controllers}
        described = [self.schema(kind) for kind in self.models]
        self.choices = {x for each in described for x in _keyword(each, "enum")}
        self.vouched_for = self.choices | {x for y in described for x in _keyword(y, "default")}
        """The values that the author has written, and that should therefore work."""
        self.vouched_for.update(x for each in self.entries for x in scalars(each.manifest))

    def schema(self, kind: str) -> Json:
        """Of someone else's kind, only the fields that a sample has are known to make sense."""
        if kind in _ENTRIES:
            return {"properties": {_ENTRIES[kind]: _TEXTS}}
        model = self.models[kind]
        if model.__external__ or builtin.is_own_group(model.__kind__.group):
            return schemas.ANYTHING
        return _schema(model)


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


def scalars(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from scalars(each)
    else:
        yield value


@cache
def _schema(model: type[Resource]) -> Json:
    return structural_schema(model)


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
