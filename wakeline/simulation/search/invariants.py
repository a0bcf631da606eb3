"""The author's own checks, and which runs each is held to. No I/O."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from wakeline._internal.calls.backend import Interruption
from wakeline.errors import describe
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.ending import Ending
from wakeline.simulation.scenario import Step
from wakeline.simulation.search.baselines import Baseline
from wakeline.simulation.search.oracles import history

Invariant = Callable[[Ending], object]
"""It fails by raising, or by returning a false value other than `None`."""


@dataclass(frozen=True)
class Invariants:
    always: Sequence[Invariant] = ()
    of_samples: Sequence[Invariant] = ()
    """These fail on an empty cluster, so they take the samples' objects for granted."""
    samples: frozenset[Place] = frozenset()

    @staticmethod
    def sorted_by(every: Sequence[Invariant], empty: Ending, given: Baseline) -> "Invariants":
        of_samples = [each for each in every if _breach(each, empty)]
        always = [each for each in every if each not in of_samples]
        return Invariants(always, of_samples, _left_by(given.steps))

    def broken(self, baseline: Baseline, ending: Ending) -> list[str]:
        """`ending` is the baseline's own, or that of a run of it with faults."""
        last = baseline.ending.evidence.checkpoints[-1]
        has_samples = _left_by(baseline.steps) == self.samples and history.works(last)
        due = [*self.always, *(self.of_samples if has_samples else ())]
        return [line for each in due if (line := _breach(each, ending))]

    def notes(self) -> list[str]:
        return [
            f"{_name(each)} fails without any object, so it is checked only where "
            "the samples' objects are all that is left, and they work"
            for each in self.of_samples
        ]


def _left_by(steps: Sequence[Step]) -> frozenset[Place]:
    places: set[Place] = set()
    for step in steps:
        if step.action == "create":
            places.add(step.place)
        elif step.action == "delete":
            places.discard(step.place)
    return frozenset(places)


def _breach(invariant: Invariant, ending: Ending) -> str:
    """Empty if it holds."""
    try:
        holds = (verdict := invariant(ending)) is None or verdict
    except (KeyboardInterrupt, Interruption):
        raise
    except BaseException as error:  # What `pytest.fail` raises is no `Exception`.
        return f"{_name(invariant)} does not hold: {describe(error)}"
    return "" if holds else f"{_name(invariant)} does not hold"


def _name(invariant: Invariant) -> str:
    return getattr(invariant, "__name__", "an invariant")
