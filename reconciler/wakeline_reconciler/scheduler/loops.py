"""Noticing a key that keeps waking itself, and slowing it. No I/O.

A reconcile that changes a child is followed by one more, which should find nothing to do. A key
whose every reconcile causes the next is in a loop, as when it writes the time into a child.
"""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from typing import Any

from wakeline._internal.calls import kubernetes
from wakeline._internal.objects.documents import Json, changes
from wakeline._internal.reconciling import children
from wakeline.controller import Controller

_FREE_RUNS = 20
_SLOWER_EACH_RUN = 0.1
"""Gently, since a reconcile that makes one real step at a time looks the same."""
_SLOWEST = 10
_AT_ONCE = 0.05
_BOOKKEEPING = ("metadata.resourceVersion", "metadata.generation", "metadata.managedFields")


@dataclass(frozen=True, slots=True)
class Streak:
    """Reconciles in a row, each of which was caused by the one before."""

    length: int
    is_certain: bool
    """The last one changed a child, or asked to run again at once."""
    versions: frozenset[str]
    """Those that it gave to objects of watched kinds, which may or may not wake this key."""
    what: str
    ended: float

    @property
    def delay(self) -> float:
        return max(0, min(_SLOWEST, (self.length - _FREE_RUNS) * _SLOWER_EACH_RUN))

    @property
    def explanation(self) -> str:
        return f"it keeps triggering its own reconciles, and is slowed: each reconcile {self.what}"

    def caused(self, woken_by: Set[str]) -> bool:
        return self.is_certain or not self.versions.isdisjoint(woken_by)


def after_run(
    earlier: Streak | None,
    controller: Controller[Any],
    uid: str,
    calls: Iterable[Json],
    next_in: float | None,
    now: float,
) -> Streak | None:
    """`earlier` is the streak that caused this run, if any. `calls` are its recorded requests."""
    is_certain = next_in is not None and next_in < _AT_ONCE
    versions, what = set(), "asks to run again at once"
    owned = {each.__kind__.path for each in controller.owns}
    watched = {watch.resource.__kind__.path for watch in controller.watched}
    followed = owned | watched
    of_those = (each for each in calls if _resource_of(each) in followed)
    for call, before, after in _changes(of_those) if followed else ():
        resource = call["arguments"]["resource"]
        owner = children.controller_of(before if "metadata" in before else {"metadata": {}} | after)
        is_child = resource in owned and owner is not None and owner["uid"] == uid
        if is_child or resource in watched:
            is_certain |= is_child
            versions.add(_version(after))
            what = _described(call, before, after)
    if not (is_certain or versions):
        return None
    return Streak(earlier.length + 1 if earlier else 1, is_certain, frozenset(versions), what, now)


def _changes(calls: Iterable[Json]) -> Iterator[tuple[Json, Json, Json]]:
    """Each write that changed something, with its object as it was read and as it then was."""
    known: dict[tuple[str, str, str], Json] = {}
    for call in calls:
        result, resource = call.get("result", call.get("delta")), call["arguments"].get("resource")
        if call["effect"] and "error" not in call:
            place = resource, call["arguments"]["namespace"], call["arguments"].get("name", "")
            before, after = known.get(place, {}), result or {}
            is_going_anyway = not after and "deletionTimestamp" in before.get("metadata", {})
            if _version(before) != _version(after) and not is_going_anyway:
                yield call, before, after
        for document in result if isinstance(result, list) else [result]:
            if isinstance(document, dict) and "name" in (names := document.get("metadata", {})):
                known[resource, names.get("namespace", ""), names["name"]] = document


def _resource_of(call: Json) -> str | None:
    return call["arguments"].get("resource") if call["call"].startswith(kubernetes.PREFIX) else None


def _version(document: Json) -> str:
    return str(document.get("metadata", {}).get("resourceVersion", ""))


def _described(call: Json, before: Json, after: Json) -> str:
    name = call["arguments"].get("name") or after.get("metadata", {}).get("name")
    target = f"{call['arguments']['resource'].rpartition('/')[2]}/{name}"
    if "delta" in call:
        return f"changes its own {', '.join(_leaves(after, '')) or 'metadata'}"
    if not (before and after):
        return f"{'creates' if after else 'deletes'} {target}"
    fields = [path for path, *_ in changes(before, after) if path not in _BOOKKEEPING]
    return f"changes {', '.join(fields[:3]) or 'a hidden field'} of {target}"


def _leaves(patch: Json, path: str) -> Iterator[str]:
    for name, value in patch.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{path}{name}.")
        elif f"{path}{name}" not in _BOOKKEEPING:
            yield f"{path}{name}"
