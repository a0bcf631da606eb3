"""The lists on the page: objects and causes, filtered, and a page at a time. No I/O."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

from wakeline._internal.objects.documents import Json, field_of
from wakeline._internal.objects.identity import Key
from wakeline.errors import SetupError
from wakeline.events.reports import KindReport, Stuck, StuckState
from wakeline.replay.standing import Mood
from wakeline.ui import columns
from wakeline.ui.catalogue import Catalogue, Entry
from wakeline.ui.causes import Survey, Trouble

_OBJECTS_PER_PAGE = 200
_CAUSES_PER_PAGE = 10
_EXAMPLES = 3
_UNHEARD_OF = "unknown: no worker answers for it, so its status may be out of date"
_RANK = {mood: rank for rank, mood in enumerate(get_args(Mood))}
_MOOD_OF: dict[StuckState, Mood] = {
    "failing": "bad",
    "gave-up": "bad",
    "blocking": "warning",
    "looping": "warning",
    "refused": "warning",
    "waiting": "busy",
    "paused": "warning",
    "not-ours": "warning",
}


@dataclass(frozen=True)
class Filter:
    search: str = ""
    kind: str = ""
    """As `kind_id` spells it."""
    cause: str = ""
    owner: Key | None = None


def kind_id(group: str, kind: str) -> str:
    return f"{kind}.{group}" if group else kind


class Listing:
    def __init__(self, catalogue: Catalogue, kinds: Sequence[KindReport], survey: Survey) -> None:
        self._catalogue = catalogue
        self._kinds = {(each.group, each.kind): each for each in kinds}
        self._survey = survey

    def objects(self, wanted: Filter, offset: int, around: Key | None = None) -> Json:
        """Those in trouble come first, and the deleted last. `around` chooses the page."""
        found = list(self._matching(self._candidates(wanted), wanted.search))
        hidden = 0
        if wanted.search and (wanted.cause or wanted.owner):
            hidden = len([*self._matching(self._candidates(Filter()), wanted.search)]) - len(found)
        counts = Counter((each.key.group, each.key.kind) for each in found)
        if wanted.kind:
            found = [
                each for each in found if kind_id(each.key.group, each.key.kind) == wanted.kind
            ]
        found.sort(key=lambda each: (_RANK[self._mood(each)], each.key.kind, each.label))
        places = (n for n, each in enumerate(found) if each.key == around)
        if around and (place := next(places, None)) is not None:
            offset = place - place % _OBJECTS_PER_PAGE
        offset = _within(offset, len(found), _OBJECTS_PER_PAGE)
        return {
            "count": len(found),
            "hidden": hidden,
            "offset": offset,
            "perPage": _OBJECTS_PER_PAGE,
            "lines": [self.line(each) for each in found[offset : offset + _OBJECTS_PER_PAGE]],
            "kinds": [self._kind(*each) | {"count": counts[each]} for each in sorted(counts)],
        }

    def causes(self, wanted: Filter, offset: int) -> Json:
        """The worst state comes first, and within it the cause that holds up the most objects."""
        groups: dict[str, list[tuple[Entry, Trouble]]] = {}
        for entry in self._matching(map(self.entry, self._survey.troubles), wanted.search):
            if wanted.kind in ("", kind_id(entry.key.group, entry.key.kind)):
                for trouble in self._survey.troubles[entry.key]:
                    groups.setdefault(trouble.cause_id, []).append((entry, trouble))
        ordered = sorted(groups.values(), key=_urgency)
        offset = _within(offset, len(ordered), _CAUSES_PER_PAGE)
        return {
            "hasAnswers": self._survey.has_answers,
            "unknown": self._survey.unknown,
            "states": Counter(trouble.stuck.state for each in ordered for _, trouble in each),
            "count": len(ordered),
            "offset": offset,
            "perPage": _CAUSES_PER_PAGE,
            "causes": [_cause(each) for each in ordered[offset : offset + _CAUSES_PER_PAGE]],
        }

    def family(self, key: Key) -> Json:
        """The object's own line, its owners, and the first page of its children."""
        entry = self.entry(key)
        return {
            "line": self.line(entry),
            "columns": self._kind(key.group, key.kind)["columns"],
            "owners": [_link(each) for each in self._catalogue.owners(entry)],
            "children": self.objects(Filter(owner=key), offset=0),
        }

    def resolved(self, key: Key) -> Key:
        """The address may name an object as the commands do: `vm/shop/web`, or `vm/web`."""
        entries, given = self._catalogue.entries, key.kind.lower()
        if key in entries or key in self._survey.troubles:
            return key
        namespace, name = (key.namespace, key.name) if key.name else (None, key.namespace)
        found = [
            each
            for each in {*entries, *self._survey.troubles}
            if (each.name, each.cluster) == (name, key.cluster)
            and namespace in (None, each.namespace)
            and key.group in ("", each.group)
            and given in self._names_of(each)
        ]
        if len(found) > 1:
            raise SetupError(f"several objects are named {given}/{name}: add the namespace")
        kinds = [each for each in self._kinds.values() if given in each.names and not key.group]
        if kinds and not found:  # The journal may still have its reconciles.
            return key._replace(group=kinds[0].group, kind=kinds[0].kind)
        return found[0] if found else key

    def entry(self, key: Key) -> Entry:
        return self._catalogue.entries.get(key) or Entry.without_events(key)

    def line(self, entry: Entry) -> Json:
        document, kind = entry.document, self._kinds.get((entry.key.group, entry.key.kind))
        usage = field_of(document, "status", "server", "usage")
        return _link(entry) | {
            "kindId": kind_id(entry.key.group, entry.key.kind),
            "mood": self._mood(entry),
            "standing": entry.standing.summary,
            "notes": [*entry.standing.notes, *[_UNHEARD_OF] * self._is_unheard_of(entry)],
            "stuck": [_stuck(each.stuck) for each in self._survey.troubles.get(entry.key, ())],
            "cells": [columns.cell(each, document) for each in columns.of(kind)],
            "copying": list(self._copying(entry)),
            # The page reads these from the cells, but the route has offered them.
            "host": field_of(document, "status", "host"),
            "cpu": field_of(usage, "cpu"),
            "memory": field_of(usage, "memory"),
        }

    def _candidates(self, wanted: Filter) -> Iterable[Entry]:
        entries, troubles = self._catalogue.entries, self._survey.troubles
        if wanted.owner:
            found = self._catalogue.children(self.entry(wanted.owner))
        else:
            found = [*entries.values(), *map(self.entry, troubles.keys() - entries.keys())]
        if not wanted.cause:
            return found
        return (
            entry
            for entry in found
            if any(each.cause_id == wanted.cause for each in troubles.get(entry.key, ()))
        )

    def _matching(self, entries: Iterable[Entry], search: str) -> Iterator[Entry]:
        words = search.lower().split()
        if not words:
            return iter(entries)
        return (each for each in entries if all(self._has(each, word) for word in words))

    def _has(self, entry: Entry, word: str) -> bool:
        if word in entry.text:
            return True
        for trouble in self._survey.troubles.get(entry.key, ()):
            if word in f"stuck {trouble.stuck.state} {trouble.stuck.why}".lower():
                return True
        return self._is_named(entry.key, word)

    def _is_named(self, key: Key, word: str) -> bool:
        """By the start of `vm/shop/web` or `vm/web`, which is how the commands name an object."""
        kind_name, _, rest = word.partition("/")
        if kind_name not in self._names_of(key):
            return False
        return key.name.startswith(rest) or f"{key.namespace}/{key.name}".startswith(rest)

    def _names_of(self, key: Key) -> Sequence[str]:
        kind = self._kinds.get((key.group, key.kind))
        return kind.names if kind else (key.kind.lower(), f"{key.kind.lower()}s")

    def _is_unheard_of(self, entry: Entry) -> bool:
        return entry.standing.mood != "gone" and self._survey.is_unheard_of(entry.key)

    def _mood(self, entry: Entry) -> Mood:
        """A controller may fail without a word of it in the object's status."""
        is_plain = not (self._survey.is_pending or self._survey.unknown or self._survey.heard)
        if is_plain and entry.key not in self._survey.troubles:  # Each list sorts them all by this.
            return entry.standing.mood
        is_unconfirmed = entry.standing.mood == "good" and self._survey.is_pending
        moods: list[Mood] = ["plain" if is_unconfirmed else entry.standing.mood]
        if self._is_unheard_of(entry):
            moods.append("warning")
        for trouble in self._survey.troubles.get(entry.key, ()):
            moods.append(_MOOD_OF[trouble.stuck.state])
        return min(moods, key=_RANK.__getitem__)

    def _copying(self, entry: Entry) -> Iterator[Json]:
        """Of a VM's migration or snapshot, which is a child of the VM."""
        for child in self._catalogue.children(entry):
            if child.standing.mood == "busy":
                percent = field_of(child.document, "status", "percent")
                if type(percent) is int:
                    yield {"kind": child.key.kind, "name": child.key.name, "percent": percent}

    def _kind(self, group: str, kind: str) -> Json:
        names = [each.name for each in columns.of(self._kinds.get((group, kind)))]
        return {"id": kind_id(group, kind), "kind": kind, "columns": names}


def _within(offset: int, count: int, per_page: int) -> int:
    """The list may have shrunk since the address was made."""
    return min(offset, max(0, count - 1) // per_page * per_page)


def _link(entry: Entry) -> Json:
    return entry.key._asdict() | {"label": entry.label}


def _urgency(group: list[tuple[Entry, Trouble]]) -> tuple[int, int, str]:
    _, trouble = group[0]
    return get_args(StuckState).index(trouble.stuck.state), -len(group), trouble.cause


def _cause(group: list[tuple[Entry, Trouble]]) -> Json:
    _, trouble = group[0]
    is_alike = all(each.stuck.why == trouble.stuck.why for _, each in group)
    examples = sorted((entry for entry, _ in group), key=lambda each: each.label)[:_EXAMPLES]
    return {
        "id": trouble.cause_id,
        "controller": trouble.stuck.controller,
        "state": trouble.stuck.state,
        "mood": _MOOD_OF[trouble.stuck.state],
        "cause": trouble.stuck.why if is_alike else trouble.cause,
        "count": len(group),
        "examples": [_link(each) for each in examples],
    }


def _stuck(stuck: Stuck) -> Json:
    return {
        "controller": stuck.controller,
        "state": stuck.state,
        "attempts": stuck.attempts,
        "why": stuck.why,
        "nextTry": stuck.next_try_in_words(time.time()),
    }
