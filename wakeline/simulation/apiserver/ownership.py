"""Server-side apply: who owns which field of an object, and what an apply makes of it. No I/O."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import orjson

from wakeline._internal.objects.documents import ABSENT, Json, same
from wakeline.simulation.apiserver import schemas
from wakeline.simulation.apiserver.schemas import ANYTHING, LIST_KEYS, LIST_TYPE, MAP_TYPE

Path = tuple[str, ...]
"""As FieldsV1 spells each step: `f:` names a field, and `k:` or `v:` an item of a list."""
Owners = Mapping[str, frozenset[Path]]
"""By manager."""

_UPDATERS = ""
"""Whoever creates or patches. An apply treats them all alike, so they share one entry."""
_OWNABLE_METADATA = ("labels", "annotations", "finalizers", "ownerReferences", "generateName")
_PRESENT = "present"


def after_update(owners: Owners, before: Json | None, after: Json, schema: Json) -> Owners:
    """The updater takes each field that it changes. A field that is removed has no owner."""
    old, new = _fields(before or {}, schema), _fields(after, schema)
    changed = {path for path, value in new.items() if not same(old.get(path, ABSENT), value)}
    lost = changed | (old.keys() - new.keys())
    result = {manager: owned - lost for manager, owned in owners.items()}
    return result | {_UPDATERS: result.get(_UPDATERS, frozenset()) | changed}


def apply(owners: Owners, live: Json, wanted: Json, by: str, schema: Json) -> tuple[Json, Owners]:
    """With force. What the manager no longer sets is removed, unless another owns it too."""
    old, asked = _fields(live, schema), _fields(wanted, schema)
    taken = {path for path, value in asked.items() if not same(old.get(path, ABSENT), value)}
    result = {manager: owned - taken for manager, owned in owners.items()}
    result[by] = frozenset(_fields(wanted, schema, with_containers=False))
    held = frozenset[Path]().union(*result.values())
    dropped = owners.get(by, frozenset()) - held
    # A map that held only dropped fields goes with them.
    in_use = {path[:length] for path in held for length in range(len(path) + 1)}
    emptied = {path[:length] for path in dropped for length in range(1, len(path))} - in_use
    emptied.discard(("f:metadata",))
    items = {path for path in dropped if path[-1][0] != "f"}
    merged = _without(_merged(live, wanted, schema), schema, (dropped - in_use) | items | emptied)
    removed = old.keys() - _fields(merged, schema).keys()
    return merged, {manager: owned - removed for manager, owned in result.items()}


@lru_cache(maxsize=256)
def as_fields_v1(owned: frozenset[Path]) -> Json:
    """The result is shared, so it must not be changed."""
    tree: Json = {}
    for path in sorted(owned):
        node = tree
        for length, step in enumerate(path):
            if path[:length] in owned:
                node["."] = {}
            node = node.setdefault(step, {})
    return tree


def _fields(document: Json, schema: Json, *, with_containers: bool = True) -> dict[Path, Any]:
    """An updater owns a map beside its entries. An applier does if it is empty or untyped."""
    metadata = {k: v for k, v in document.get("metadata", {}).items() if k in _OWNABLE_METADATA}
    ownable = {k: v for k, v in document.items() if k not in ("apiVersion", "kind", "status")}
    found: dict[Path, Any] = {}

    def collect(value: Any, schema: Json, path: Path) -> None:
        if not _is_granular(value, schema):
            found[path] = value
            return
        if path and (with_containers or value == {} or path[-1][0] == "k" or schema is ANYTHING):
            found[path] = _PRESENT
        for step, each, inner in _members(value, schema):
            collect(each, inner, (*path, step))

    collect(ownable | {"metadata": metadata}, schema, ())
    found.pop(("f:metadata",), None)
    return found


def _is_granular(value: Any, schema: Json) -> bool:
    if isinstance(value, dict):
        return schema.get(MAP_TYPE) != "atomic"
    return isinstance(value, list) and schema.get(LIST_TYPE) in ("map", "set")


def _members(value: Any, schema: Json) -> Iterator[tuple[str, Any, Json]]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield f"f:{name}", each, schemas.of_field(schema, name) or ANYTHING
        return
    for item in value:
        key = orjson.dumps(schemas.key_of(item, schema)).decode()
        yield f"{'k' if LIST_KEYS in schema else 'v'}:{key}", item, schemas.of_items(schema)


def _merged(live: Any, wanted: Any, schema: Json) -> Any:
    if type(live) is not type(wanted) or not _is_granular(wanted, schema):
        return wanted
    present = {step: each for step, each, _ in _members(live, schema)}
    ours = {
        step: _merged(present.get(step), each, inner)
        for step, each, inner in _members(wanted, schema)
    }
    if isinstance(wanted, dict):
        return {step[2:]: each for step, each in (present | ours).items()}
    # Our items are in our order. Someone else's stays behind the one that it followed.
    followers: dict[str, list[Any]] = {}
    leader = ""
    for step, each in present.items():
        if step in ours:
            leader = step
        else:
            followers.setdefault(leader, []).append(each)
    groups = ([each, *followers.get(step, ())] for step, each in ours.items())
    return [*followers.get("", ()), *(each for group in groups for each in group)]


def _without(value: Any, schema: Json, dropped: frozenset[Path], path: Path = ()) -> Any:
    if not (dropped and _is_granular(value, schema)):
        return value
    kept = [
        (step, _without(each, inner, dropped, (*path, step)))
        for step, each, inner in _members(value, schema)
        if (*path, step) not in dropped
    ]
    if isinstance(value, dict):
        return {step[2:]: each for step, each in kept}
    return [each for _, each in kept]
