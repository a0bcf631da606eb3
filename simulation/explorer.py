"""Searching for a schedule of faults that a controller does not survive, shortest first."""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from wakeline.controller import Controller
from wakeline.errors import SetupError, describe
from wakeline.replay import diffs
from wakeline.simulation.faults import KINDS, Fault
from wakeline.simulation.run import Ending, simulate
from wakeline.simulation.scenario import Step

Invariant = Callable[[Ending], object]
"""It fails by raising, or by returning `False`."""

MAX_RUNS = 300

_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")
_VARYING = ("resourceVersion", "uid", "generation", "observedGeneration")


@dataclass(frozen=True)
class Exploration:
    runs: int
    single_faults: int
    """How many there are. If the runs are no more, not each was tried."""
    faults: tuple[Fault, ...]
    ending: Ending
    problems: list[str]


def try_once(
    steps: Sequence[Step],
    controllers: Sequence[Controller[Any]],
    faults: tuple[Fault, ...],
    invariants: Sequence[Invariant],
) -> tuple[Ending, list[str]]:
    """How the run with these faults ended, and what is wrong with that."""
    undisturbed = simulate(steps, controllers)
    ending = simulate(steps, controllers, faults) if faults else undisturbed
    if len(ending.schedule.suffered) < len(faults):
        raise SetupError("one of the faults never happened: its number is too high")
    return ending, judge(ending, undisturbed, invariants)


def explore(
    steps: Sequence[Step],
    controllers: Sequence[Controller[Any]],
    invariants: Sequence[Invariant] = (),
    max_runs: int = MAX_RUNS,
) -> Exploration:
    """No fault, then each single fault, then a seeded sample of pairs."""
    undisturbed, chance = simulate(steps, controllers), random.Random(0)
    singles = _possible_in(undisturbed)
    if problems := judge(undisturbed, undisturbed, invariants):
        return Exploration(1, len(singles), (), undisturbed, problems)
    followers: dict[Fault, list[Fault]] = {}

    def schedules() -> Iterator[tuple[Fault, ...]]:
        few = len(singles) < max_runs
        yield from ((each,) for each in (singles if few else chance.sample(singles, max_runs)))
        pairs = sorted({tuple(sorted((a, b))) for a in followers for b in followers[a] if a != b})
        yield from chance.sample(pairs, min(len(pairs), max_runs))

    runs = 1
    for runs, faults in zip(range(2, max_runs + 1), schedules(), strict=False):
        ending = simulate(steps, controllers, faults)
        if problems := judge(ending, undisturbed, invariants):
            return Exploration(runs, len(singles), faults, ending, problems)
        if len(faults) == 1:
            followers[faults[0]] = _possible_in(ending)
    return Exploration(runs, len(singles), (), undisturbed, [])


def judge(ending: Ending, undisturbed: Ending, invariants: Sequence[Invariant]) -> list[str]:
    problems = list(ending.problems)
    have, expected = Counter(ending.inventory), Counter(undisturbed.inventory)
    for item in have - expected:
        problems.append(f"{'doubled' if expected[item] else 'leaked'}: {item}")
    problems += (f"missing: {item}" for item in expected - have)
    if different := diffs.lines(_comparable(undisturbed), _comparable(ending)):
        problems += ["it ends unlike the undisturbed run:", *(f"  {each}" for each in different)]
    for invariant in invariants:
        name = getattr(invariant, "__name__", "an invariant")
        try:
            if invariant(ending) is False:
                problems.append(f"{name} does not hold")
        except Exception as error:
            problems.append(f"{name} does not hold: {describe(error)}")
    return problems


def _possible_in(ending: Ending) -> list[Fault]:
    return [
        Fault(kind, number)
        for occasion, kinds in KINDS.items()
        for number in range(1, ending.schedule.occasions[occasion] + 1)
        for kind in kinds
    ]


def _comparable(ending: Ending) -> dict[str, Any]:
    return {
        f"{document['kind']} {'/'.join(filter(None, (cluster, *names)))}": _steady(document)
        for (cluster, _, *names), document in ending.objects.items()
    }


def _steady(value: Any) -> Any:
    """Without what rightly depends on timing."""
    if isinstance(value, dict):
        return {
            name: _steady(each)
            for name, each in value.items()
            # The condition of a failure that has passed leaves an empty list behind.
            if name not in _VARYING and (name, each) != ("conditions", [])
        }
    if isinstance(value, list):
        return [_steady(each) for each in value]
    return _TIME.sub("(a time)", value) if isinstance(value, str) else value
