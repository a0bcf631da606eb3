"""What a simulation can do to a controller. A fault is a kind, and the number of its occasion."""

import re
from typing import NamedTuple

from wakeline.errors import SetupError

KINDS = {
    "effect": {
        "crash-before": "the worker crashes before",
        "crash-after": "the worker crashes after",
        "outage-before": "the worker crashes, and misses the next change, before",
        "outage-after": "the worker crashes, and misses the next change, after",
        "error-before": "an error takes the place of",
        "error-after": "an error takes the place of the answer to",
    },
    "event": {
        "skip": "the worker is late to hear of",
        "duplicate": "the worker hears twice of",
        "stale": "the worker later hears again of",
    },
    "step": {"lose-store": "the store is lost before"},
}
"""By occasion: the nth effect of a controller, event of the log, or change from outside."""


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


class Schedule:
    def __init__(self, faults: tuple[Fault, ...]) -> None:
        self._faults = faults
        self.occasions = dict.fromkeys(KINDS, 0)
        self.suffered: list[str] = []
        self.is_over = False

    def strike(self, occasion: str, what: str) -> set[str]:
        """Count an occasion, and return the kinds of fault that fall on it."""
        if self.is_over:
            return set()
        self.occasions[occasion] += 1
        number, kinds = self.occasions[occasion], KINDS[occasion]
        due = [each for each in self._faults if each.number == number and each.kind in kinds]
        self.suffered += (f"{each}: {kinds[each.kind]} {what}" for each in due)
        return {each.kind for each in due}
