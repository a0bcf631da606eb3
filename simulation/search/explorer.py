"""Searching for a scenario and a schedule of faults that a controller does not survive."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from wakeline.controller import Controller
from wakeline.simulation.faults import Fault
from wakeline.simulation.scenario import Step
from wakeline.simulation.search import derivation, finding, ordering, shrinking
from wakeline.simulation.search.derivation import Derivation
from wakeline.simulation.search.finding import Finding
from wakeline.simulation.search.judge import Baseline, Invariant, Judge

MAX_RUNS = 300

_SHARE_OF_SCENARIOS = 3
"""At most one run in so many goes to a derived scenario. The others are for faults."""


@dataclass(frozen=True)
class Question:
    """A scenario, and what it is held to."""

    steps: Sequence[Step]
    controllers: Sequence[Controller[Any]]
    invariants: Sequence[Invariant] = ()
    """For this scenario alone: they may not be true of a derived one."""
    until: float | None = None


@dataclass
class Result:
    finding: Finding
    """Without problems, it is the undisturbed run."""
    warnings: list[str]
    notes: list[str]
    runs: int = 1
    scenarios: int = 1
    edits_left: int = 0
    single_faults: int = 0
    """How many there are in all the scenarios."""


def try_once(question: Question, faults: tuple[Fault, ...], *, is_strict: bool) -> Result:
    judge = Judge(question.controllers, question.until)
    baseline = judge.baseline(question.steps)
    judge.warn(*baseline.ending.warnings)
    if faults or is_strict:
        _prepare(judge, baseline)
    invariants = () if faults else question.invariants
    found = finding.undisturbed(judge, baseline, invariants, is_strict=is_strict)
    if faults and not (is_strict and found.problems):
        found = finding.disturbed(judge, baseline, faults, question.invariants)
        finding.require_faults_to_have_struck(found)
    elif not is_strict:
        unexpected = (each for each in baseline.ending.evidence.failures if not each.is_deliberate)
        scrub = baseline.ending.evidence.trace.redactor.scrub
        judge.warn(*(scrub(f"it keeps failing: {each}") for each in unexpected))
    return Result(found, list(judge.warnings), judge.notes())


def explore(
    question: Question,
    max_runs: int = MAX_RUNS,
    *,
    derive: bool = True,
    allow_failure: bool = False,
) -> Result:
    """The scenario, those derived from it, each single fault, and a seeded sample of pairs."""
    judge = Judge(question.controllers, question.until)
    given = judge.baseline(question.steps)
    judge.warn(*given.ending.warnings, *_never_starting(given))
    if not given.ending.problems:
        _prepare(judge, given)
        judge.repeat(given)
    first = finding.undisturbed(
        judge, given, question.invariants, is_strict=True, allow_failure=allow_failure
    )
    search = _Search(judge, question, Result(first, [], []), max_runs)
    if not first.problems:
        is_derivable = (
            derivation.is_an_install(question.steps) and not given.ending.evidence.failures
        )
        search.run(given, Derivation(judge, given) if derive and is_derivable else None)
    result = search.result
    result.warnings, result.notes = list(judge.warnings), judge.notes()
    if result.finding.problems and not _is_of_an_invariant(result.finding):
        result.finding = shrinking.shrunk(judge, result.finding)
    return result


class _Search:
    def __init__(self, judge: Judge, question: Question, result: Result, max_runs: int) -> None:
        self._judge = judge
        self._question = question
        self.result = result
        self._max_runs = max_runs
        self._chance = random.Random(0)
        self._followers: dict[tuple[int, Fault], list[Fault]] = {}

    def run(self, given: Baseline, derived: Derivation | None) -> None:
        baselines, result = [given], self.result
        if derived:
            for judged in islice(derived.scenarios(), self._max_runs // _SHARE_OF_SCENARIOS):
                result.scenarios = result.runs = result.runs + 1
                if judged.problems:
                    result.finding = Finding(
                        judged.baseline, (), judged.baseline.ending, judged.problems
                    )
                    return
                baselines += [self._judge.shortened(judged.baseline)] if judged.works else []
            result.edits_left = derived.edits_left
            self._judge.warn(*derived.warnings())
        for index, faults in islice(self._schedules(baselines), self._max_runs - result.runs):
            result.runs += 1
            invariants = () if index else self._question.invariants
            found = finding.disturbed(self._judge, baselines[index], faults, invariants)
            if found.problems:
                result.finding = found
                return
            if len(faults) == 1:
                self._followers[index, faults[0]] = [
                    x for x, _ in ordering.possible_in(found.ending)
                ]

    def _schedules(self, baselines: list[Baseline]) -> Iterator[tuple[int, tuple[Fault, ...]]]:
        singles = ordering.in_order([each.ending for each in baselines], self._chance)
        self.result.single_faults = len(singles)
        yield from ((index, (fault,)) for index, fault in singles)
        pairs = sorted(
            {
                (index, tuple(sorted((first, second))))
                for (index, first), followers in self._followers.items()
                for second in followers
                if first != second
            }
        )
        yield from self._chance.sample(pairs, min(len(pairs), self._max_runs))


def _prepare(judge: Judge, baseline: Baseline) -> None:
    if judge.until is not None:
        judge.learn_schedule(baseline)
    judge.shortened(baseline)


def _never_starting(baseline: Baseline) -> list[str]:
    remedy = "What follows it is not explored: add what it needs to the scenario"
    return [f"it never starts: {x}. {remedy}" for x in baseline.ending.evidence.stuck_pods[:1]]


def _is_of_an_invariant(found: Finding) -> bool:
    """It was written for the author's scenario, and may not hold in a smaller one anyway."""
    return " does not hold" in found.problems[0]
