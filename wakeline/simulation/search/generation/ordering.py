"""Which faults to try first, when there are more than runs.

Most faults are much like another: the same call fails in another scenario. So each is put behind
all that are less like the ones before it.
"""

import random
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from wakeline.simulation.faults import LAST_LONG, Fault, Occasion
from wakeline.simulation.search.generation.moves import Scenario
from wakeline.simulation.search.generation.ranking import Ranking
from wakeline.simulation.search.samples import live

_WEIGHTS = {
    "crash-after": 1,
    **dict.fromkeys(("outage-after", "skip", "lag", "delete-child", "lose-store", "drift"), 2),
    **dict.fromkeys(("error-before", "read-error", "edit-child", "handover", "evict"), 3),
    **dict.fromkeys(("relabel-child", "annotate-child"), 5),
}
_OTHERS = 6
"""A crash before a call, say, is nearly a crash after the one before. So these wait longer."""
_A_CROWD = 6
_A_REPEAT = 12
_A_PAIR = 15


class Candidate(NamedTuple):
    scenario: Scenario | None
    """`None` for the author's own."""
    faults: tuple[Fault, ...]
    likeness: Hashable
    setting: Hashable
    """What the controller does after this step, and after the next, which it may miss."""
    weight: int
    handicap: float


class FaultOrder:
    def __init__(self, chance: random.Random) -> None:
        self._alike = Counter[Hashable]()
        self._same = Counter[Hashable]()
        self._waiting = Ranking(self._rank, chance)
        self._pairs: set[tuple[str, frozenset[Fault]]] = set()

    def __len__(self) -> int:
        return len(self._waiting)

    def add(
        self,
        scenario: Scenario | None,
        occasions: Sequence[Occasion],
        handicap: float,
        suffered: tuple[Fault, ...] = (),
    ) -> None:
        """The occasions are those of a run with the faults in `suffered`."""
        work: dict[int, set[Hashable]] = {}
        for occasion in occasions:
            work.setdefault(occasion.step, set()).add(occasion.likeness)
        settings = {n: (frozenset(x), frozenset(work.get(n + 1, ()))) for n, x in work.items()}
        # A fault in a crowd is mostly one that a single object has too, and takes longer to run.
        handicap += _A_CROWD * any(each.intent == "neighbour" for each in scenario or ())
        undone = _undone_step(scenario or ())
        for occasion in occasions:
            for fault in (Fault(kind, occasion.number) for kind in occasion.kinds):
                if suffered and not self._is_a_new_pair(scenario, *suffered, fault):
                    continue
                weight = _WEIGHTS.get(fault.kind, _OTHERS)
                misses_an_undoing = fault.kind in LAST_LONG and occasion.step == undone
                if fault.kind in ("skip", "lag") and occasion.step + 1 not in work:
                    weight = _OTHERS  # There is no next step for it to miss.
                site = occasion.likeness, occasion.branches
                likeness = fault.kind, site, bool(suffered), weight, misses_an_undoing
                weight = 1 if misses_an_undoing and fault.kind == "outage-after" else weight
                faults, setting = (*suffered, fault), settings[occasion.step]
                self._waiting.add(Candidate(scenario, faults, likeness, setting, weight, handicap))

    def take(self) -> Candidate:
        taken = self._waiting.take()
        self._alike[taken.likeness] += 1
        self._same[taken.likeness, taken.setting] += 1
        return taken

    def _is_a_new_pair(self, scenario: Scenario | None, *faults: Fault) -> bool:
        known = len(self._pairs)
        self._pairs.add((repr(scenario), frozenset(faults)))
        # A late call that undoes what another fault had caused can be mended only by polling.
        has_a_late_call = any(each.kind == "handover" for each in faults)
        return len(self._pairs) > known and faults[0] != faults[1] and not has_a_late_call

    def _rank(self, candidate: Candidate) -> float:
        rank = candidate.weight * (1 + self._alike[candidate.likeness]) + candidate.handicap
        rank += _A_REPEAT * self._same[candidate.likeness, candidate.setting]
        return rank + _A_PAIR * (len(candidate.faults) - 1)


def _undone_step(scenario: Scenario) -> int | None:
    """Its number, if the last step takes back the one before. That may catch work half done."""
    steps = [each for each in scenario if each.manifest]
    return len(steps) - 1 if len(steps) > 2 and live(steps) == live(steps[:-2]) else None
