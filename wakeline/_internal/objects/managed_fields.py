"""Moving an object's fields from one field manager to another. No I/O.

An entry of `managedFields` has a FieldsV1 tree. In it `f:` names a field, `k:` or `v:` an item of
a list, and `.` the map or the item itself.
"""

from collections.abc import Collection, Iterable
from functools import reduce
from typing import Any

import orjson

from wakeline._internal.objects.documents import Json


def entries_of(metadata: Json) -> list[Json]:
    """Without those of a subresource, such as a status or a scale."""
    return [each for each in metadata.get("managedFields") or () if not each.get("subresource")]


def is_of(entry: Json, manager: str, operation: str) -> bool:
    return (entry.get("manager"), entry["operation"]) == (manager, operation)


def applied_by(manager: str, metadata: Json) -> list[Json]:
    """That manager's entry, if it has one, with nothing but its fields."""
    return [
        {"fieldsV1": each["fieldsV1"]}
        for each in metadata.get("managedFields") or ()
        if each.get("manager") == manager
        and each.get("operation") == "Apply"
        and not each.get("subresource")
    ]


def moved(metadata: Json, managers: Collection[str], to: str) -> list[Json] | None:
    """All its entries, with these managers' fields as if `to` had applied them. `None` if none."""
    entries = entries_of(metadata)
    theirs = [each for each in entries if each.get("manager") in managers]
    ours = [each for each in entries if is_of(each, to, "Apply")]
    if not theirs:
        return None
    # Two API versions may name their fields differently, so their trees cannot be joined.
    version = [*ours, *theirs][0]["apiVersion"]
    joined = [each for each in (*ours, *theirs) if each["apiVersion"] == version]
    entry = joined[0] | {"manager": to, "operation": "Apply", "fieldsV1": union(joined)}
    return [entry, *(each for each in metadata["managedFields"] if each not in joined)]


def union(entries: Iterable[Json]) -> Json:
    return reduce(_joined, (each.get("fieldsV1") or {} for each in entries), {})


def after_apply(live: Any, wanted: Any, ours: Json, others: Json) -> Any:
    """What an apply makes of a value, before defaults. `ours` is what its manager has owned so far.

    The trees also stand for the schema: they show a list's keys, and a map that is one value.
    """
    steps = (ours.keys() | others.keys()) - {"."}
    if isinstance(live, dict) and isinstance(wanted, dict):
        result = _without(live, ours, others)
        for name, each in wanted.items():
            below = [tree.get(f"f:{name}") for tree in (ours, others)]
            is_one_value = {} in below and not any(below)
            known = None if is_one_value else live.get(name)
            result[name] = after_apply(known, each, below[0] or {}, below[1] or {})
        return result
    if not (isinstance(live, list) and isinstance(wanted, list) and steps):
        return wanted
    keys = {name for step in steps if step.startswith("k:") for name in orjson.loads(step[2:])}
    items = []
    for each in wanted:
        known = next((x for x in live if _is_the_item(x, each, keys)), None)
        trees = ((known and _of_item(known, tree)) or {} for tree in (ours, others))
        items.append(after_apply(known, each, *trees))
    for place, each in enumerate(live):
        if not any(_is_the_item(each, x, keys) for x in wanted):
            items[place:place] = _without([each], ours, others)
    return items


def _is_the_item(live: Any, wanted: Any, keys: set[str]) -> bool:
    """A key that has a default, as a port's protocol does, may be left out."""
    return (
        all(live.get(x) == wanted[x] for x in keys if x in wanted) if keys else bool(live == wanted)
    )


def _without(value: Any, dropped: Json, kept: Json) -> Any:
    if isinstance(value, dict):
        members = ((f"f:{name}", name, each) for name, each in value.items())
        return {
            name: _without(each, dropped[step], kept[step]) if step in dropped else each
            for step, name, each in members
            if step not in dropped or step in kept
        }
    if isinstance(value, list):
        items = ((each, _of_item(each, dropped), _of_item(each, kept)) for each in value)
        return [
            each if gone is None else _without(each, gone, staying or {})
            for each, gone, staying in items
            if gone is None or staying is not None
        ]
    return value


def _joined(one: Json, other: Json) -> Json:
    both = {step: _joined(one[step], other[step]) for step in one.keys() & other.keys()}
    return one | other | both


def _of_item(item: Any, tree: Json) -> Json | None:
    for step, below in tree.items():
        if step.startswith("v:") and orjson.loads(step[2:]) == item:
            return dict(below)
        if step.startswith("k:") and orjson.loads(step[2:]).items() <= item.items():
            return dict(below)
    return None
