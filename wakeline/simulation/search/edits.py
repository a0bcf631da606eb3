"""From one manifest and its model, the edits that a user might make. No I/O."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, zip_longest
from typing import Any

from wakeline._internal.models.structural import structural_schema
from wakeline._internal.objects.documents import ABSENT, Json, clone
from wakeline._internal.secrets.secret_forms import in_base64
from wakeline.resource import Resource
from wakeline.simulation import readings
from wakeline.simulation.apiserver import schemas
from wakeline.simulation.search import values
from wakeline.simulation.search.values import Trial

Path = tuple[str | int, ...]

_NOT_EDITED = ("apiVersion", "kind", "metadata", "status")
_ENTRIES = 3
_SMALL = 8
"""An absent object with more fields, such as a Pod's spec, is not tried field by field."""


@dataclass(frozen=True)
class Edit:
    path: Path
    trial: Trial
    manifest: Json
    """With the edit made."""
    depth: int
    """How far the field is from one that the manifest has."""

    @property
    def field(self) -> str:
        return ".".join(each for each in self.path if isinstance(each, str))


def of(manifest: Json, resource: type[Resource]) -> list[Edit]:
    """The likeliest first, and one for each field before a second for any."""
    schema = _schema(resource)
    by_field: dict[Path, list[Edit]] = {}
    for name in dict.fromkeys([*schema["properties"], *manifest]):
        if name not in _NOT_EDITED:
            field = schemas.of_field(schema, name) or schemas.ANYTHING
            for edit in _of_field(manifest, (name,), manifest.get(name, ABSENT), field, depth=0):
                by_field.setdefault(edit.path, []).append(edit)
    for name in ("labels", "annotations"):
        for key in list(manifest["metadata"].get(name, ()))[:1]:
            path = "metadata", name, key
            by_field[path] = [_edit(manifest, path, Trial(ABSENT), depth=0)]
    distinct: dict[str, Edit] = {}
    for edit in chain.from_iterable(zip_longest(*by_field.values())):
        if edit and edit.manifest != manifest:
            distinct.setdefault(repr(edit.manifest), edit)
    return sorted(distinct.values(), key=lambda each: each.depth)


def of_entries(manifest: Json) -> Iterator[Edit]:
    """A new value for each of the first entries of a ConfigMap or a Secret."""
    if manifest["kind"] not in ("ConfigMap", "Secret") or manifest.get("immutable"):
        return
    for part in ("data", "stringData"):
        is_encoded = (manifest["kind"], part) == ("Secret", "data")
        entries = readings.plain_entries(manifest) if is_encoded else manifest.get(part, {})
        for name in list(entries)[:_ENTRIES]:
            trial = next(values.for_scalar(name, entries[name], schemas.ANYTHING))
            written = in_base64(trial.value) if is_encoded else trial.value
            yield _edit(manifest, (part, name), trial._replace(value=written), depth=0)


@cache
def _schema(resource: type[Resource]) -> Json:
    return structural_schema(resource)


def _of_field(manifest: Json, path: Path, given: Any, schema: Json, depth: int) -> Iterator[Edit]:
    """`given` is the field's value in the manifest, in which its parent is present."""
    name = next(each for each in reversed(path) if isinstance(each, str))
    current = schema.get("default", ABSENT) if given is ABSENT else given
    if isinstance(current, dict | list):
        whole = manifest if given is not ABSENT else _with(manifest, path, current)
        if isinstance(current, dict):
            yield from _of_object(whole, path, current, schema, depth)
        else:
            yield from _of_list(whole, path, current, schema, depth)
    elif current is not ABSENT or schema.get("type") not in ("object", "array"):
        trials = values.for_scalar(name, current, schema)
        yield from (_edit(manifest, path, each, depth) for each in trials)
    elif least := values.sample(name, schema):
        yield _edit(manifest, path, least, depth)
        inner = schemas.of_items(schema) if schema["type"] == "array" else schema
        if 0 < len(inner.get("properties", ())) <= _SMALL and depth < 2:
            if full := values.sample(name, schema, is_full=True):
                yield _edit(manifest, path, full, depth + 1)
            for edit in _of_field(
                _with(manifest, path, least.value), path, least.value, schema, depth + 1
            ):
                is_invented = edit.trial.is_invented or least.is_invented
                yield Edit(
                    edit.path,
                    edit.trial._replace(is_invented=is_invented),
                    edit.manifest,
                    edit.depth,
                )


def _of_object(manifest: Json, path: Path, value: Json, schema: Json, depth: int) -> Iterator[Edit]:
    known = schema.get("properties", {})
    # Of a map, the first entry stands for all.
    for name in (
        dict.fromkeys([*value, *known])
        if known
        else list(value)[: _SMALL if schema.get(schemas.UNTYPED) else 1]
    ):
        if (field := schemas.of_field(schema, name)) is None:
            continue
        is_far = name not in value and len(known) > _SMALL and len(path) > 1
        given = value.get(name, ABSENT)
        yield from _of_field(manifest, (*path, name), given, field, depth + 2 * is_far)
        if given is not ABSENT and name not in schema.get("required", ()):
            yield _edit(manifest, (*path, name), Trial(ABSENT, field is schemas.ANYTHING), depth)
    if "additionalProperties" in schema:
        key = values.new_key(str(path[-1]) if path else "")
        if key not in value and (entry := values.sample(key, schema["additionalProperties"])):
            yield _edit(manifest, (*path, key), Trial(entry.value, is_invented=True), depth)


def _of_list(
    manifest: Json, path: Path, value: list[Any], schema: Json, depth: int
) -> Iterator[Edit]:
    """The first item stands for all."""
    if not value:
        if added := values.sample(str(path[-1]), schema):
            yield _edit(manifest, path, added, depth)
        return
    of_item = list(_of_field(manifest, (*path, 0), value[0], schemas.of_items(schema), depth))
    yield _edit(manifest, path, Trial(value[:-1]), depth)
    # The first edit of an item is usually of its name, so the result can stand beside it.
    for edit in of_item[:1]:
        other = _at(edit.manifest, (*path, 0))
        yield _edit(manifest, path, Trial([*value, other], is_invented=True), depth)
    yield from of_item


def _edit(manifest: Json, path: Path, trial: Trial, depth: int) -> Edit:
    return Edit(path, trial, _with(manifest, path, trial.value), depth)


def _with(manifest: Json, path: Path, value: Any) -> Json:
    copy = clone(manifest)
    parent = _at(copy, path[:-1])
    if value is ABSENT:
        del parent[path[-1]]
    else:
        parent[path[-1]] = clone(value)
    return copy


def _at(document: Any, path: Path) -> Any:
    for step in path:
        document = document[step]
    return document
