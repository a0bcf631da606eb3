"""Which faults to try first, when there are more than runs. No I/O.

Most faults are much like another: the same call fails in another scenario. So each is put behind
all that are less like the ones before it.
"""

import random
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from wakeline.simulation.ending import Ending
from wakeline.simulation.faults import Fault

_WEIGHTS = {
    "crash-after": 1,
    **dict.fromkeys(("outage-after", "skip", "lag", "delete-child", "lose-store"), 2),
    **dict.fromkeys(("error-before", "read-error", "edit-child", "handover"), 3),
}
_OTHERS = 6
"""A crash before a call, say, is nearly a crash after the one before. So these wait longer."""


def possible_in(ending: Ending) -> Iterator[tuple[Fault, Hashable]]:
    """Each with what it has in common with similar ones."""
    for occasion in ending.schedule.occasions:
        for kind in occasion.kinds:
            yield Fault(kind, occasion.number), (kind, occasion.likeness)


def in_order(endings: Sequence[Ending], chance: random.Random) -> list[tuple[int, Fault]]:
    """The single faults of these undisturbed runs, each with the index of its run."""
    candidates = []
    for index, ending in enumerate(endings):
        work: dict[int, set[Hashable]] = {}
        for occasion in ending.schedule.occasions:
            work.setdefault(occasion.step, set()).add(occasion.likeness)
        # What the controller does after this step, and after the next, which it may miss.
        settings = {
            n: hash((frozenset(x), frozenset(work.get(n + 1, ())))) for n, x in work.items()
        }
        for occasion in ending.schedule.occasions:
            for kind in occasion.kinds:
                fault, likeness = Fault(kind, occasion.number), (kind, occasion.likeness)
                candidates.append((index, fault, likeness, settings[occasion.step]))
    chance.shuffle(candidates)
    candidates.sort(key=lambda each: each[0] > 0)  # The author's own scenario has the first say.
    alike, same, ranked = Counter[Hashable](), Counter[Hashable](), []
    for index, fault, likeness, setting in candidates:
        repeats = same[likeness, setting]
        same[likeness, setting] += 1
        alike[likeness] += not repeats
        rank = repeats, _WEIGHTS.get(fault.kind, _OTHERS) * alike[likeness]
        ranked.append((rank, index, fault))
    ranked.sort(key=lambda each: each[0])
    return [(index, fault) for _, index, fault in ranked]
