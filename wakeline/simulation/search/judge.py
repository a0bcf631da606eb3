"""Which oracles a run is held to, and what they find."""

from collections.abc import Sequence
from dataclasses import dataclass

from wakeline.simulation import scenario
from wakeline.simulation.ending import Ending
from wakeline.simulation.faults import Fault
from wakeline.simulation.manifests import Entry
from wakeline.simulation.run import Options
from wakeline.simulation.search.baselines import Baseline, Baselines
from wakeline.simulation.search.invariants import Invariants
from wakeline.simulation.search.oracles import (
    crashes,
    deletion,
    faults,
    history,
    neighbours,
    problems,
    readiness,
    rest,
    restarts,
    waiting,
    zero,
)
from wakeline.simulation.search.oracles.problems import Problem


@dataclass(frozen=True)
class Finding:
    """One scenario with its faults, and what is wrong with its run."""

    baseline: Baseline
    faults: tuple[Fault, ...]
    ending: Ending
    problems: list[str]
    """Empty if all is well. The lines that are indented are details of the one before."""
    remedy: str = ""
    """The declaration that would accept the first problem."""
    entries: Sequence[Entry] | None = None
    """The scenario as manifests, if they are known to lead to the same."""
    takes_faults: bool = True
    """Whether a run of it that misses a step must still end the same."""


class Judge:
    def __init__(self, baselines: Baselines, invariants: Invariants) -> None:
        self.baselines = baselines
        self.warnings: list[str] = []
        self.notes: list[str] = []
        self._invariants = invariants

    def undisturbed(
        self, baseline: Baseline, *, is_strict: bool, allow_failure: bool = False
    ) -> Finding:
        """For a scenario that its author has written."""
        ending = baseline.ending
        found = self._by_itself(ending)
        if is_strict and not found:
            found = waiting.in_another_namespace(baseline)
        failures = [x for x in ending.evidence.failures if is_strict or not x.is_deliberate]
        if failures and not found:
            found = [] if allow_failure else problems.of_failures(failures)
        elif is_strict and not found:
            found = deletion.check(self.baselines, baseline)
            found = found or neighbours.check(self.baselines, baseline)
            if why := history.why_not_compared(self.baselines, baseline):
                self.notes.append(f"not compared with a fresh install, since {why}")
            elif not found and (fresh := self.fresh(baseline)):
                found = history.check(self.baselines, baseline, fresh, self.warnings)
            found = found or self.when_done(baseline)
        return self.finding(baseline, (), ending, found)

    def disturbed(
        self, baseline: Baseline, schedule: tuple[Fault, ...], *, is_generated: bool = False
    ) -> Finding:
        ending = self.baselines.disturbed(baseline, schedule)
        found = self._by_itself(ending)
        kinds = {each.kind for each in schedule}
        if "drift" in kinds and not ending.evidence.is_drift_noticed:
            found = []
        if not (is_generated and _refuses_a_leap(ending)):
            found += faults.check(self.baselines, baseline, ending, kinds)
        if not (found or crashes.check(baseline.ending) or kinds & {"edit-child", "relabel-child"}):
            found = crashes.check(ending)
        return self.finding(baseline, schedule, ending, found)

    def run(self, entries: Sequence[Entry], like: Options) -> Baseline:
        return self.baselines.of(scenario.from_entries(entries, self.baselines.controllers), like)

    def fresh(self, baseline: Baseline) -> Baseline | None:
        fresh = self.baselines.fresh(baseline)
        return None if fresh is None or fresh.ending.evidence.refusals else fresh

    def when_done(self, baseline: Baseline) -> list[Problem]:
        """The checks that make sense only of a run that has otherwise ended well."""
        found = crashes.check(baseline.ending)
        found = found or readiness.check(self.baselines, baseline.ending, self.warnings)
        found = found or rest.repeated_effects(self.baselines, baseline)
        found = found or rest.rewritten_times(self.baselines, baseline)
        found = found or waiting.after_an_edit(self.baselines, baseline)
        found = found or waiting.for_a_timer(self.baselines, baseline)
        found = found or waiting.by_polling(self.baselines, baseline)
        found = found or readiness.swallowed_errors(self.baselines, baseline)
        found = found or neighbours.lost_notes(baseline, baseline.ending)
        found = found or restarts.check(self.baselines, baseline, self.warnings)
        found = found or waiting.for_what_has_failed(self.baselines, baseline)
        found = found or readiness.dropped_conditions(baseline.ending)
        return found or zero.check(self.baselines, baseline)

    def _by_itself(self, ending: Ending) -> list[Problem]:
        """What any simulation is held to."""
        return [*(Problem(x, []) for x in ending.problems), *deletion.leaks(self.baselines, ending)]

    def finding(
        self, baseline: Baseline, schedule: tuple[Fault, ...], ending: Ending, found: list[Problem]
    ) -> Finding:
        lines = [line for each in found for line in each.lines()]
        lines += self._invariants.broken(baseline, ending)
        remedy = next((each.remedy for each in found[:2] if each.remedy), "")
        remedy, *lines = self.baselines.scrub(ending.scrub([remedy, *lines]))
        names = {name for step in baseline.steps for name in step.place[1:]}
        return Finding(baseline, schedule, ending, lines, problems.for_any_object(remedy, names))


def _refuses_a_leap(ending: Ending) -> bool:
    """It has seen two edits as one, such as two upgrades, and says that it cannot make that."""
    evidence = ending.evidence
    steps = len(evidence.checkpoints) - 1
    has_two_edits = steps > 2
    return has_two_edits and evidence.was_behind and any(x.is_deliberate for x in evidence.failures)
