"""Judging a generated scenario. The oracles are those of any, but it may have an excuse."""

from collections.abc import Sequence
from dataclasses import replace

from wakeline.simulation.manifests import Entry
from wakeline.simulation.search import rewriting
from wakeline.simulation.search.baselines import Baseline
from wakeline.simulation.search.excuses import Excuses
from wakeline.simulation.search.judge import Finding, Judge
from wakeline.simulation.search.oracles import (
    deletion,
    history,
    neighbours,
    problems,
    readiness,
    waiting,
)
from wakeline.simulation.search.oracles.problems import Problem
from wakeline.simulation.search.samples import Samples


def judged(
    judge: Judge, entries: Sequence[Entry], samples: Samples, given: Baseline
) -> Finding | None:
    """`None` if a real cluster would or might refuse a step. `given` is the samples' run."""
    baseline = judge.run(entries, given.options)
    if not _is_possible(baseline, given) or _withdraws_a_stand_in(baseline, given):
        return None
    case = _Case(judge, baseline, given, Excuses(samples, entries, baseline))
    found = case.problems()
    if not found and (install := case.failing_install()):
        has_ours = any(each.manifest.get("kind") in samples.controlled for each in install)
        is_shorter = len(install) < len(entries)
        by_itself = judged(judge, install, samples, given) if has_ours and is_shorter else None
        if by_itself and by_itself.problems:
            return by_itself
    has_always_worked = all(map(history.works, baseline.ending.evidence.checkpoints))
    # A controller that is held up may still need what a later step deletes.
    deleted = [each.manifest["kind"] for each in entries if each.intent == "delete"]
    is_in_order = len(deleted) <= 1 and samples.controlled.issuperset(deleted)
    takes_faults = case.is_like_fresh and has_always_worked and is_in_order
    finding = judge.finding(baseline, (), baseline.ending, found)
    return replace(finding, entries=entries, takes_faults=takes_faults and not case.has_rivals)


def _is_possible(baseline: Baseline, given: Baseline) -> bool:
    ending = baseline.ending
    is_unchecked = not ending.evidence.unchecked <= given.ending.evidence.unchecked
    names_nothing = any(each.startswith("a step names nothing") for each in ending.problems)
    return not (ending.evidence.refusals or is_unchecked or names_nothing)


def _withdraws_a_stand_in(baseline: Baseline, given: Baseline) -> bool:
    """The user made a child's Secret, say, which served well. No controller need watch that one."""
    last, checkpoints = baseline.steps[-1], baseline.ending.evidence.checkpoints
    if last.action != "delete" or last.place not in given.ending.evidence.sent:
        return False
    return history.works(checkpoints[-2]) and bool(baseline.ending.problems)


class _Case:
    def __init__(self, judge: Judge, baseline: Baseline, given: Baseline, excuses: Excuses) -> None:
        self._judge = judge
        self._baselines = judge.baselines
        self._baseline = baseline
        self._ending = baseline.ending
        self._last = baseline.ending.evidence.checkpoints[-1]
        self._lasting = [x for x in baseline.ending.evidence.failures if x in self._last.failures]
        self._excuses = excuses
        self.has_rivals = excuses.has_rivals()
        # The user has asked for a fight, and the controller does not claim to settle those.
        self._is_a_fight = self.has_rivals and not excuses.has_ever_complained()
        fresh = None if self._is_a_fight else judge.fresh(baseline)
        self._fresh = fresh if fresh and _is_possible(fresh, given) else None
        self.is_like_fresh = False

    def problems(self) -> list[Problem]:
        if self._is_a_fight:
            return []
        if mistakes := self._mistakes():
            return mistakes
        if self._ending.problems:
            is_excused = self._last.is_hindered or self._excuses.has_bad_value
            return [] if is_excused else [Problem(each, []) for each in self._ending.problems]
        found = self._of_deletions() or waiting.in_another_namespace(self._baseline)
        return found or self._of_neighbours() or self._of_history()

    def failing_install(self) -> list[Entry] | None:
        """The last manifests, if they fail from the start although they work after these steps."""
        fresh, ending = self._fresh, self._ending
        if fresh is None or ending.problems or ending.evidence.failures:
            return None
        if not (fresh.ending.problems or fresh.ending.evidence.failures):
            return None
        return rewriting.as_entries(fresh.steps, self._baselines.controllers)

    def _mistakes(self) -> list[Problem]:
        errors = [x for x in self._lasting if not (x.is_deliberate or neighbours.is_a_clash(x))]
        works_afresh = self._fresh and history.works(self._fresh.ending.evidence.checkpoints[-1])
        mistakes = [x for x in errors if works_afresh or not self._excuses.is_the_values_fault(x)]
        if errors and not mistakes:
            said = self._ending.scrub(str(errors[0]))
            self._judge.warnings.append(f"the model allows a value that fails: {said}")
        return problems.of_failures(mistakes)

    def _of_deletions(self) -> list[Problem]:
        is_blind = history.has_cleaned_up_blindly(self._baseline)
        leaks = [] if is_blind else deletion.leaks(self._baselines, self._ending)
        return leaks or deletion.check(self._baselines, self._baseline)

    def _of_neighbours(self) -> list[Problem]:
        if self._excuses.is_turned_away():
            return neighbours.all_turned_away(self._baselines, self._baseline)
        if self.has_rivals:
            return []
        return neighbours.check(self._baselines, self._baseline)

    def _of_history(self) -> list[Problem]:
        baselines, baseline, excuses = self._baselines, self._baseline, self._excuses
        if self._fresh is None or history.why_not_compared(baselines, baseline):
            return []
        # Once only one rival is left, it should have things to itself.
        depends_on_order = excuses.shares_out() or (self.has_rivals and self._has_two_of_a_kind())
        if depends_on_order or excuses.is_refused(self._fresh.ending):
            return readiness.dropped_conditions(self._ending)
        if found := history.check(baselines, baseline, self._fresh, self._judge.warnings):
            return [*problems.of_failures(self._lasting), *found]
        self.is_like_fresh = True
        return self._judge.when_done(baseline)

    def _has_two_of_a_kind(self) -> bool:
        controlled = {each.kind.name for each in self._baselines.controllers}
        kinds = [x["kind"] for x in self._ending.objects.values() if x["kind"] in controlled]
        return len(kinds) > len(set(kinds))
