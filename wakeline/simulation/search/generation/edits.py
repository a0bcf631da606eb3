"""From one manifest and its schema, the edits that a user might make."""

from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from wakeline._internal.objects.documents import ABSENT, Json, clone
from wakeline.simulation.apiserver import schemas
from wakeline.simulation.search import intent
from wakeline.simulation.search.generation import values
from wakeline.simulation.search.generation.values import Hints

Path = tuple[str | int, ...]

_HEAD = ("apiVersion", "kind", "metadata")
_ENTRIES = 4
"""Of a map or a list, so many stand for all."""
_SMALL = 12
"""An absent object with more fields, such as a Pod's spec, is not tried field by field."""
_DEEPEST = 3
_NEXT_VALUE = 0.2


@dataclass(frozen=True)
class Edit:
    path: Path
    value: Any
    base: Json
    """The manifest, with the field's parent filled in if it lacked that."""
    rarity: float
    """It grows with the distance from the fields that are set, and for each further value."""

    @property
    def field(self) -> str:
        return ".".join(each for each in self.path if isinstance(each, str))

    @property
    def manifest(self) -> Json:
        return _with(self.base, self.path, self.value)


def of(manifest: Json, schema: Json, hints: Hints) -> list[Edit]:
    walk, found = _Walk(hints), list[Edit]()
    for name in dict.fromkeys([*schema["properties"], *manifest]):
        if name not in _HEAD and (field := schemas.of_field(schema, name)):
            found += walk.field(manifest, (name,), manifest.get(name, ABSENT), field, 0)
    for name in ("labels", "annotations"):
        notes = manifest["metadata"].get(name, {})
        base = _with(manifest, ("metadata", name), notes)
        free = {"additionalProperties": {"type": "string"}}
        found += walk.object(base, ("metadata", name), notes, free, 0 if notes else 0.5)
    earlier, edits = Counter[Path](), []
    for edit in found:
        is_removal = edit.value is ABSENT or edit.value in ([], {})
        turn = 1 if is_removal or edit.value == 0 else earlier[edit.path]
        rarity = edit.rarity + _NEXT_VALUE * turn**0.7
        edits.append(replace(edit, rarity=rarity))
        earlier[edit.path] += 1
    return edits


def least_numbers(possible: list[Edit]) -> list[Edit]:
    """For each number at the top of the spec, the edit that makes it smallest."""
    numbers = [x for x in possible if type(x.value) is int and x.value >= 0 and len(x.path) == 2]
    return list({each.path: each for each in sorted(numbers, key=lambda x: -x.value)}.values())


def filled(
    value: Any, schema: Json, hints: Hints, name: str = "", depth: int = 0, *, flips: bool = False
) -> Any:
    """With each optional field set, since many matter only beside another.

    With `flips`, each switch that is not set is also turned from its default.
    """
    if schema.get("type") == "boolean":
        is_wanted = (flips and not intent.is_a_pause(name)) or "enable" in name.lower()
        return (not flips or not schema.get("default")) if value is ABSENT and is_wanted else value
    if value is ABSENT:
        value = clone(schema["default"]) if schema.get("default") else ABSENT
    known = schema.get("properties", {})
    if depth > _DEEPEST or (len(known) > _SMALL and depth > 1):
        return value
    if value is ABSENT or (value in ([], {}) and not known):
        value = values.sample(name, schema, hints)
    if isinstance(value, list):
        return [
            filled(each, schemas.of_items(schema), hints, name, depth, flips=flips)
            for each in value
        ]
    if not isinstance(value, dict):
        return value
    inner = {
        x: filled(value.get(x, ABSENT), known[x], hints, x, depth + 1, flips=flips) for x in known
    }
    return value | {each: field for each, field in inner.items() if field is not ABSENT}


def varied(value: Any, schema: Json, kept: Set[str]) -> Any:
    """With another value in each free field, as a second object of the kind would have.

    The texts in `kept` refer to something, and stay.
    """
    if isinstance(value, list):
        return [varied(each, schemas.of_items(schema), kept) for each in value]
    if isinstance(value, dict):
        known = schema.get("properties", {}).items()
        defaults = {k: v["default"] for k, v in known if "default" in v and k != "status"}
        is_whole = "apiVersion" in value and "metadata" in value
        return {
            name: each
            if (field := schemas.of_field(schema, name)) is None or (is_whole and name in _HEAD)
            else varied(each, field, kept)
            for name, each in (defaults | value).items()
        }
    return value if value in kept else values.like(value, schema)


@dataclass(frozen=True)
class _Walk:
    hints: Hints

    def field(self, base: Json, path: Path, given: Any, schema: Json, far: float) -> Iterator[Edit]:
        """`given` is the field's value in `base`, in which its parent is present."""
        name = next(each for each in reversed(path) if isinstance(each, str))
        current = schema.get("default", ABSENT) if given is ABSENT else given
        if isinstance(current, dict | list):
            whole = base if given is not ABSENT else _with(base, path, current)
            if isinstance(current, dict):
                yield from self.object(whole, path, current, schema, far)
            else:
                yield from self._list(whole, path, current, schema, far)
        elif current is not ABSENT or schema.get("type") not in ("object", "array"):
            for value in values.for_scalar(name, current, schema, self.hints):
                yield Edit(path, value, base, far)
        else:
            yield from self._absent(base, path, name, schema, far)

    def object(
        self, base: Json, path: Path, value: Json, schema: Json, far: float
    ) -> Iterator[Edit]:
        known = schema.get("properties", {})
        entries = list(value)[: _SMALL if schema.get(schemas.UNTYPED) else _ENTRIES]
        for number, name in enumerate(dict.fromkeys([*value, *known]) if known else entries):
            if (field := schemas.of_field(schema, name)) is None:
                continue
            is_far = name not in value and len(known) > _SMALL and len(path) > 1
            further = far + 2 * is_far + (0 if known else _NEXT_VALUE * number)
            given = value.get(name, ABSENT)
            yield from self.field(base, (*path, name), given, field, further)
            is_optional = name not in schema.get("required", ())
            if is_optional and given not in (ABSENT, field.get("default", ABSENT)):
                yield Edit((*path, name), ABSENT, base, further)
        if of_entries := schema.get("additionalProperties"):
            key = values.new_key("".join(map(str, path[-1:])))
            entry = values.sample(key, of_entries, self.hints)
            if entry is not ABSENT:
                yield Edit((*path, key if key not in value else f"{key}2"), entry, base, far)
            if len(value) > 1:
                yield Edit(path, {}, base, far)

    def _absent(
        self, base: Json, path: Path, name: str, schema: Json, far: float
    ) -> Iterator[Edit]:
        if (least := values.sample(name, schema, self.hints)) is ABSENT:
            return
        yield Edit(path, least, base, far)
        inner = schemas.of_items(schema) if schema["type"] == "array" else schema
        if len(inner.get("properties", ())) <= _SMALL and far < 2:
            full = filled(least, schema, self.hints, name, depth=1)
            yield Edit(path, full, base, far)
            yield from self.field(_with(base, path, least), path, least, schema, far + 0.5)

    def _list(
        self, base: Json, path: Path, value: list[Any], schema: Json, far: float
    ) -> Iterator[Edit]:
        name, items = str(path[-1]), schemas.of_items(schema)
        if not value:
            yield from self._absent(base, path, name, schema | {"type": "array"}, far)
            return
        others = [varied(value[-1], items, self.hints.with_secrets)]
        if isinstance(value[-1], str):
            others[:0] = self.hints.namesakes.get(value[-1], ())
        if "enum" in items:
            others = items["enum"]
        for other in [each for each in others if each not in value][:2]:
            yield Edit(path, [*value, other], base, far)
            yield Edit(path, [other, *value], base, far)
        last: Json = value[-1] if isinstance(value[-1], dict) else {}
        for field, inner in items.get("properties", {}).items() if last else ():
            # A second item that is like the first in all but one field may clash with it.
            given = last.get(field, inner.get("default", ABSENT))
            for other in islice(values.for_scalar(field, given, inner, self.hints), 1):
                yield Edit(path, [*value, last | {field: other}], base, far + _NEXT_VALUE)
        yield Edit(path, value[:-1], base, far)
        if len(value) > 1:
            yield from (Edit(path, each, base, far) for each in (value[1:], value[::-1], []))
        yield Edit(path, [*value, value[0]], base, far + 1)
        for number in dict.fromkeys((0, len(value) - 1)):
            yield from self.field(base, (*path, number), value[number], items, far)


def _with(manifest: Json, path: Path, value: Any) -> Json:
    copy: Any = clone(manifest)
    parent = copy
    for step in path[:-1]:
        parent = parent[step]
    if value is ABSENT:
        del parent[path[-1]]
    else:
        parent[path[-1]] = clone(value)
    result: Json = copy
    return result
