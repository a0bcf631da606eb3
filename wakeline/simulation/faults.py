"""What a simulation can do to a controller. A fault is a kind, and the number of its occasion."""

import re
from collections.abc import Callable, Hashable, Iterable, Set
from typing import NamedTuple

from wakeline.errors import SetupError

KINDS = {
    "effect": {
        "crash-before": "the worker crashes before",
        "crash-after": "the worker crashes after",
        "outage-before": "the worker crashes, and misses the next change, before",
        "outage-after": "the worker crashes, and misses the next change, after",
        "error-before": "an error is returned instead of",
        "error-after": "an error replaces the answer to",
        "conflict": "a conflict is returned instead of",
        "handover": "another worker takes over before the delayed call",
    },
    "read": {"read-error": "an error is returned instead of"},
    "event": {
        "skip": "the worker does not yet receive",
        "duplicate": "the worker receives a duplicate of",
        "stale": "the worker later receives an old copy of",
        "lag": "the cache of its kind lags, from",
    },
    "step": {"lose-store": "the store is lost before", "lose-log": "the log is lost before"},
    "child": {
        "delete-child": "someone deletes",
        "edit-child": "someone edits",
        "relabel-child": "someone changes a label of",
        "annotate-child": "someone annotates",
    },
    "pod": {"evict": "someone evicts"},
    "service": {"drift": "someone undoes what the last step did in"},
}
"""By occasion: the nth effect or read of a controller, event, step, child, Pod or service."""

LAST_LONG = ("outage-before", "outage-after", "skip", "lag")
"""These last until the next step."""


class Fault(NamedTuple):
    kind: str
    number: int

    def __str__(self) -> str:
        return f"{self.kind}:{self.number}"


def parse(schedule: str) -> tuple[Fault, ...]:
    known, faults = [kind for kinds in KINDS.values() for kind in kinds], []
    for text in filter(None, schedule.split(",")):
        found = re.fullmatch(r"([a-z-]+):(\d{1,9})", text.strip())
        if not found or found[1] not in known:
            raise SetupError(f"{text!r} is not like crash-after:3. The kinds: {', '.join(known)}")
        faults.append(Fault(found[1], int(found[2])))
    return tuple(faults)


class Occasion(NamedTuple):
    number: int
    kinds: tuple[str, ...]
    """Those faults that could matter here."""
    likeness: Hashable
    """Equal for occasions that are much the same, such as two calls from one line."""
    step: int
    """How many changes from outside came before it."""
    branches: frozenset[int] = frozenset()
    """Of a call: those that the author's code has just taken for the first time in the run."""


class Schedule:
    def __init__(self, faults: tuple[Fault, ...], hits: Set[int] = frozenset()) -> None:
        """`hits` grows with each branch that is taken."""
        self._hits, self._known_hits = hits, frozenset[int]()
        self._faults = faults
        self._counts = dict.fromkeys(KINDS, 0)
        self.occasions: list[Occasion] = []
        self.suffered: list[str] = []
        self.step = 0
        self.is_over = False
        self.on_fault: Callable[[], None] = lambda: None

    def strike(
        self, occasion: str, what: Callable[[], str], likeness: Hashable, kinds: Iterable[str]
    ) -> set[str]:
        """Count an occasion, and return the kinds of fault that fall on it.

        A search tries only `kinds` here. `what` describes the occasion.
        """
        if self.is_over:
            return set()
        self._counts[occasion] += 1
        number, known = self._counts[occasion], KINDS[occasion]
        if kinds := tuple(kinds):
            branches = frozenset(self._hits - self._known_hits if occasion == "effect" else ())
            self._known_hits |= branches
            self.occasions.append(Occasion(number, kinds, likeness, self.step, branches))
        due = [each for each in self._faults if each.number == number and each.kind in known]
        for each in due:
            self.suffered.append(f"{each}: {known[each.kind]} {what()}")
            self.on_fault()
        return {each.kind for each in due}
