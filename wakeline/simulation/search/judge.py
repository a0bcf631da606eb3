"""What is wrong with a run, by itself and beside the runs that it should end like.

A problem is a line. The lines that follow it, indented, are its details.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from wakeline.errors import describe
from wakeline.simulation.ending import Ending
from wakeline.simulation.faults import Fault
from wakeline.simulation.manifests import Entry
from wakeline.simulation.search import comparison, history
from wakeline.simulation.search.baselines import Baseline, Baselines
from wakeline.simulation.search.views import SetAside
from wakeline.simulation.trace import Failure

T = TypeVar("T")

Invariant = Callable[[Ending], object]
"""It fails by raising, or by returning a false value other than `None`."""

LEFT_BEHIND = "every object is gone, but this is left"
UNLIKE_FRESH = "it ends unlike a fresh install of its last manifests"

_MOST_REPEATS = 6
"""A choice between two comes out the same in all of them once in 64 times."""
_SHOWN = 10
_FORCE_ANOTHER_WAY = ("delete-child", "edit-child", "handover")
_INTERRUPT_NOTHING = ("lose-store", "lose-log", "skip", "duplicate", "stale", "lag")
"""No reconcile is cut short by these. They may change what it is shown, and so what it calls."""
_LAST_LONG = ("outage-before", "outage-after", "skip", "lag")


@dataclass(frozen=True)
class Finding:
    """One scenario with its faults, and what is wrong with its run."""

    baseline: Baseline
    faults: tuple[Fault, ...]
    ending: Ending
    problems: list[str]
    """Empty if all is well."""
    entries: Sequence[Entry] | None = None
    """The scenario as manifests, if they are known to lead to the same."""


class Judge:
    def __init__(self, baselines: Baselines) -> None:
        self.baselines = baselines
        self.warnings: list[str] = []
        self._controllers = baselines.controllers
        self._by_history = history.declared(self._controllers)

    def undisturbed(
        self,
        baseline: Baseline,
        invariants: Sequence[Invariant] = (),
        *,
        is_strict: bool,
        allow_failure: bool = False,
    ) -> Finding:
        ending = baseline.ending
        problems = self._by_itself(ending)
        failures = [
            each for each in ending.evidence.failures if is_strict or not each.is_deliberate
        ]
        if failures and not problems:
            problems = [] if allow_failure else _failing(ending, failures)
        elif is_strict and not problems:
            problems = self._unlike_fresh(baseline)
        return Finding(baseline, (), ending, problems + _broken(invariants, ending))

    def disturbed(
        self, baseline: Baseline, faults: tuple[Fault, ...], invariants: Sequence[Invariant] = ()
    ) -> Finding:
        ending = self.baselines.disturbed(baseline, faults)
        problems = self._by_itself(ending)
        problems += self._unlike_undisturbed(baseline, ending, {each.kind for each in faults})
        return Finding(baseline, faults, ending, problems + _broken(invariants, ending))

    def _by_itself(self, ending: Ending) -> list[str]:
        """What any simulation is held to."""
        problems = list(ending.problems)
        controlled = {each.kind.path for each in self._controllers}
        if not any(resource in controlled for _, resource, *_ in ending.objects):
            held = ending.evidence.holdings.items()
            left = (x for name, items in held if not self._by_history.covers(name) for x in items)
            problems += (f"{LEFT_BEHIND}: {each}" for each in left)
        return ending.scrub(problems)

    def _unlike_fresh(self, baseline: Baseline) -> list[str]:
        if history.is_edited(self._controllers, baseline.steps):
            return []
        if history.hands_over_replicas(baseline.ending.records):
            return []
        fresh = self.baselines.fresh(baseline)
        if fresh is None or fresh is baseline or fresh.ending.evidence.refusals:
            return []
        found = self._beyond_chance(
            baseline,
            lambda: self.baselines.compare(
                fresh.ending, baseline.ending, self._by_any_way(), spare_retained=True
            ),
        )
        for each in (each for each in found if each.is_in_credentials):
            self.warnings.append(f"{each.line.partition(': expected')[0]} does not follow an edit")
        lines = [each.line for each in found if not each.is_in_credentials]
        return fresh.ending.scrub(baseline.ending.scrub(_detailed(UNLIKE_FRESH, lines)))

    def _unlike_undisturbed(self, baseline: Baseline, ending: Ending, kinds: set[str]) -> list[str]:
        undisturbed, may_have_missed = baseline.ending, ending.evidence.was_behind
        may_have_missed |= "delete-child" in kinds  # The new child has no history.
        if self.baselines.until is not None:  # What is missed may also be a run of a schedule.
            may_have_missed |= not kinds.isdisjoint(_LAST_LONG)
        if may_have_missed and history.is_edited(self._controllers, baseline.steps):
            return []
        may_count_otherwise = may_have_missed or "edit-child" in kinds
        if may_count_otherwise and history.hands_over_replicas(undisturbed.records):
            return []

        def at_the_end() -> list[str]:
            aside = self._by_any_way() if may_have_missed else self.baselines.never_compared
            found = self.baselines.compare(undisturbed, ending, aside)
            return [each.line for each in found if not each.is_in_credentials]

        def on_the_way() -> list[str]:
            if undisturbed.evidence.was_behind or not kinds.isdisjoint(_FORCE_ANOTHER_WAY):
                return []
            aside, interrupts = self._by_any_way(), not kinds.issubset(_INTERRUPT_NOTHING)
            lines = comparison.done_too_often(undisturbed, ending, aside, may_repeat=interrupts)
            if not may_have_missed and kinds.isdisjoint(_INTERRUPT_NOTHING):
                lines += comparison.skipped(undisturbed, ending, aside)
            return lines

        problems = (
            [] if undisturbed.evidence.failures else _failing(ending, ending.evidence.failures)
        )
        for headline, differences in (
            ("it ends unlike the undisturbed run", at_the_end),
            ("it makes other changes than the undisturbed run", on_the_way),
        ):
            problems += _detailed(headline, self._beyond_chance(baseline, differences))
        return undisturbed.scrub(ending.scrub(problems))

    def _by_any_way(self) -> SetAside:
        """What two runs need not agree on, if they have not gone through the same states."""
        return self.baselines.by_chance | self.baselines.on_schedule | self._by_history

    def _beyond_chance(self, baseline: Baseline, differences: Callable[[], list[T]]) -> list[T]:
        """Before any counts, the baseline is repeated until chance is an unlikely cause."""
        while (found := differences()) and baseline.repeats < _MOST_REPEATS:
            self.baselines.repeat(baseline)
        return found


def _failing(ending: Ending, failures: Iterable[Failure]) -> list[str]:
    return ending.scrub(_detailed("it keeps failing", [*dict.fromkeys(map(str, failures))]))


def _broken(invariants: Sequence[Invariant], ending: Ending) -> list[str]:
    problems = []
    for invariant in invariants:
        name = getattr(invariant, "__name__", "an invariant")
        try:
            if (verdict := invariant(ending)) is not None and not verdict:
                problems.append(f"{name} does not hold")
        except Exception as error:
            problems.append(f"{name} does not hold: {describe(error)}")
    return ending.scrub(problems)


def _detailed(headline: str, lines: list[str]) -> list[str]:
    more = [f"and {len(lines) - _SHOWN} more"] if len(lines) > _SHOWN else []
    return [f"{headline}:", *(f"  {each}" for each in lines[:_SHOWN] + more)] if lines else []
