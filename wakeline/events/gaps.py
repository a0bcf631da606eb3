"""Gap records, which say that other records may be missing, and of which objects. No I/O."""

from collections.abc import Iterable, Iterator
from typing import NotRequired

from typing_extensions import TypedDict

from wakeline._internal.objects.buckets import checksum
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key


class Objects(TypedDict):
    """Some objects. A field that is absent matches any."""

    group: NotRequired[str]
    kind: NotRequired[str]
    namespace: NotRequired[str]
    name: NotRequired[str]
    partitions: NotRequired[list[int]]
    partitionCount: NotRequired[int]


def gap(time: float, what: str, about: Iterable[Objects] = ()) -> Json:
    """With nothing in `about`, it may concern any object."""
    record: Json = {"record": "gap", "time": time, "what": what}
    if listed := list(about):
        record["about"] = listed
    return record


def left_out(time: float, why: str) -> Json:
    """In place of a record that the log has, and that a reader could not pass on."""
    return gap(time, f"a record is left out: {why}") | {"leftOut": True}


def concerns(record: Json, key: Key) -> bool:
    return any(_includes(objects, key) for objects in record.get("about") or [Objects()])


def during_lives(records: Iterable[Json]) -> Iterator[Json]:
    """One object's records, in order of time, without the gaps from when it did not exist."""
    has_begun = is_gone = False
    for record in records:
        if record["record"] == "event":
            is_gone = record["type"] in ("delete", "leave")
        if record["record"] != "gap":
            has_begun = True
            yield record
        elif has_begun and (not is_gone or record.get("leftOut")):
            yield record


def _includes(objects: Objects, key: Key) -> bool:
    count = objects.get("partitionCount")
    if count and checksum(key) % count not in objects.get("partitions", ()):
        return False
    return all(objects.get(name, value) == value for name, value in key._asdict().items())
