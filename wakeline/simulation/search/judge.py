"""Which oracles a run is held to, and what they find."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from wakeline.errors import describe
from wakeline.simulation import scenario
from wakeline.simulation.ending import Ending
from wakeline.simulation.faults import Fault
from wakeline.simulation.manifests import Entry
from wakeline.simulation.run import Options
from wakeline.simulation.search import rewriting
from wakeline.simulation.search.baselines import Baseline, Baselines
from wakeline.simulation.search.excuses import Excuses
from wakeline.simulation.search.oracles import (
    deletion,
    faults,
    history,
    neighbours,
    problems,
    readiness,
    zero,
)
from wakeline.simulation.search.oracles.problems import Problem
from wakeline.simulation.search.samples import Samples

Invariant = Callable[[Ending], object]
"""It fails by raising, or by returning a false value other than `None`."""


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
    def __init__(self, baselines: Baselines, invariants: Sequence[Invariant]) -> None:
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
        failures = [x for x in ending.evidence.failures if is_strict or not x.is_deliberate]
        if failures and not found:
            found = [] if allow_failure else problems.of_failures(failures)
        elif is_strict and not found:
            found = deletion.check(self.baselines, baseline)
            found = found or neighbours.check(self.baselines, baseline)
            if why := history.why_not_compared(self.baselines, baseline):
                self.notes.append(f"not compared with a fresh install, since {why}")
            elif not found and (fresh := self._fresh(baseline)):
                found = history.check(self.baselines, baseline, fresh, self.warnings)
            found = found or self._when_done(baseline)
        return self._finding(baseline, (), ending, found)

    def generated(
        self, entries: Sequence[Entry], samples: Samples, like: Baseline
    ) -> Finding | None:
        """`None` if a real cluster would or might refuse a step. `like` is of the samples."""
        baseline = self.run(entries, like.options)
        ending, evidence = baseline.ending, baseline.ending.evidence
        names_nothing = any(each.startswith("a step names nothing") for each in ending.problems)
        if (
            evidence.refusals
            or names_nothing
            or evidence.unchecked - like.ending.evidence.unchecked
        ):
            return None
        excuses = Excuses(samples, entries, baseline)
        has_rivals = excuses.has_rivals()
        fresh = None if has_rivals and not excuses.has_ever_complained() else self._fresh(baseline)
        if fresh and not fresh.ending.evidence.unchecked <= like.ending.evidence.unchecked:
            fresh = None
        found, is_compared = self._of_generated(baseline, fresh, excuses, has_rivals)
        if fresh and not found and (fresh.ending.problems or fresh.ending.evidence.failures):
            again = rewriting.as_entries(fresh.steps, self.baselines.controllers)
            has_ours = any(x.manifest.get("kind") in samples.controlled for x in again)
            if (
                has_ours
                and len(again) < len(entries)
                and not (evidence.failures or ending.problems)
            ):
                by_itself = self.generated(again, samples, like)
                if by_itself and by_itself.problems:
                    return by_itself
        is_plain = is_compared and not has_rivals and all(map(history.works, evidence.checkpoints))
        is_plain &= sum(each.intent == "delete" for each in entries) <= 1
        finding = self._finding(baseline, (), ending, found)
        return replace(finding, entries=entries, takes_faults=is_plain)

    def disturbed(
        self, baseline: Baseline, schedule: tuple[Fault, ...], *, is_generated: bool = False
    ) -> Finding:
        ending = self.baselines.disturbed(baseline, schedule)
        found = self._by_itself(ending)
        kinds = {each.kind for each in schedule}
        if "drift" in kinds and not ending.evidence.is_drift_noticed:
            found = []
        # Two edits that it sees as one may be a change that it refuses.
        is_refused = (
            is_generated and ending.evidence.was_behind and len(ending.evidence.checkpoints) > 3
        )
        if not (is_refused and any(each.is_deliberate for each in ending.evidence.failures)):
            found += faults.check(self.baselines, baseline, ending, kinds)
        return self._finding(baseline, schedule, ending, found)

    def run(self, entries: Sequence[Entry], like: Options) -> Baseline:
        return self.baselines.of(scenario.from_entries(entries, self.baselines.controllers), like)

    def _of_generated(
        self, baseline: Baseline, fresh: Baseline | None, excuses: Excuses, has_rivals: bool
    ) -> tuple[list[Problem], bool]:
        """Also whether it has ended like a fresh install."""
        ending, last = baseline.ending, baseline.ending.evidence.checkpoints[-1]
        lasting = [each for each in ending.evidence.failures if each in last.failures]
        errors = [x for x in lasting if not (x.is_deliberate or neighbours.is_a_clash(x))]
        if has_rivals and not excuses.has_ever_complained():
            return [], False  # The user has asked for a fight.
        fresh_works = fresh and history.works(fresh.ending.evidence.checkpoints[-1])
        if mistakes := [x for x in errors if fresh_works or not excuses.is_the_values_fault(x)]:
            return problems.of_failures(mistakes), False
        self.warnings += (
            f"the model allows a value that fails: {x}"
            for x in ending.scrub([*map(str, errors)])[:1]
        )
        if ending.problems and (last.is_hindered or excuses.has_bad_value):
            return [], False
        leaks = (
            []
            if history.has_cleaned_up_blindly(baseline)
            else deletion.leaks(self.baselines, ending)
        )
        found = [Problem(each, []) for each in ending.problems] + leaks
        found = found or deletion.check(self.baselines, baseline)
        if not (found or has_rivals or excuses.is_turned_away()):
            found = neighbours.check(self.baselines, baseline)
        if found or not fresh or history.why_not_compared(self.baselines, baseline):
            return found, False
        has_order = excuses.shares_out() or (has_rivals and _has_several(ending, self.baselines))
        if has_order or excuses.is_refused(fresh.ending):
            return [], False
        found = history.check(self.baselines, baseline, fresh, self.warnings)
        if found and lasting:
            found = problems.of_failures(lasting) + found
        return found or self._when_done(baseline), True

    def _fresh(self, baseline: Baseline) -> Baseline | None:
        fresh = self.baselines.fresh(baseline)
        return None if fresh is None or fresh.ending.evidence.refusals else fresh

    def _when_done(self, baseline: Baseline) -> list[Problem]:
        found = readiness.check(self.baselines, baseline.ending, self.warnings)
        found = found or readiness.repeated_effects(self.baselines, baseline)
        found = found or readiness.swallowed_errors(self.baselines, baseline)
        found = found or neighbours.lost_notes(baseline, baseline.ending)
        return found or zero.check(self.baselines, baseline)

    def _by_itself(self, ending: Ending) -> list[Problem]:
        """What any simulation is held to."""
        return [*(Problem(x, []) for x in ending.problems), *deletion.leaks(self.baselines, ending)]

    def _finding(
        self, baseline: Baseline, schedule: tuple[Fault, ...], ending: Ending, found: list[Problem]
    ) -> Finding:
        lines = [line for each in found for line in each.lines()]
        lines += _broken(self._invariants, ending)
        remedy = next((each.remedy for each in found[:2] if each.remedy), "")
        remedy, *lines = self.baselines.scrub(ending.scrub([remedy, *lines]))
        return Finding(baseline, schedule, ending, lines, remedy)


def _has_several(ending: Ending, baselines: Baselines) -> bool:
    """Of one controlled kind. Once only one is left, it should have things to itself."""
    controlled = {each.kind.name for each in baselines.controllers}
    kinds = [each["kind"] for each in ending.objects.values() if each["kind"] in controlled]
    return len(kinds) > len(set(kinds))


def _broken(invariants: Sequence[Invariant], ending: Ending) -> list[str]:
    lines = []
    for invariant in invariants:
        name = getattr(invariant, "__name__", "an invariant")
        try:
            if (verdict := invariant(ending)) is not None and not verdict:
                lines.append(f"{name} does not hold")
        except Exception as error:
            lines.append(f"{name} does not hold: {describe(error)}")
    return lines
