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


def moved(metadata: Json, managers: Collection[str], to: str) -> list[Json] | None:
    """All its entries, with these managers' fields as if `to` had applied them. `None` if none."""
    entries = entries_of(metadata)
    theirs = [each for each in entries if each.get("manager") in managers]
    ours = [each for each in entries if (each.get("manager"), each["operation"]) == (to, "Apply")]
    if not theirs:
        return None
    # Two API versions may name their fields differently, so their trees cannot be joined.
    version = [*ours, *theirs][0]["apiVersion"]
    joined = [each for each in (*ours, *theirs) if each["apiVersion"] == version]
    entry = joined[0] | {"manager": to, "operation": "Apply", "fieldsV1": union(joined)}
    return [entry, *(each for each in metadata["managedFields"] if each not in joined)]


def union(entries: Iterable[Json]) -> Json:
    return reduce(_joined, (each.get("fieldsV1") or {} for each in entries), {})


def without(value: Any, dropped: Json, kept: Json) -> Any:
    """What an apply leaves, if its manager stops setting the `dropped` fields."""
    if isinstance(value, dict):
        members = ((f"f:{name}", name, each) for name, each in value.items())
        return {
            name: without(each, dropped[step], kept[step]) if step in dropped else each
            for step, name, each in members
            if step not in dropped or step in kept
        }
    if isinstance(value, list):
        items = ((each, _of_item(each, dropped), _of_item(each, kept)) for each in value)
        return [
            each if gone is None else without(each, gone, staying or {})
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
