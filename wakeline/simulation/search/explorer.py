"""Searching for a scenario and a schedule of faults that a controller does not survive."""

import math
import re
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from wakeline.errors import SetupError
from wakeline.replay import isolation
from wakeline.simulation.search import coverage, given, idle_fields, report, rewriting, shrinking
from wakeline.simulation.search.baselines import Baselines
from wakeline.simulation.search.coverage import Coverage
from wakeline.simulation.search.generation import constants
from wakeline.simulation.search.generation.planner import Planner
from wakeline.simulation.search.invariants import Invariants
from wakeline.simulation.search.judge import Judge
from wakeline.simulation.search.outcomes import Outcome, Sight, Trial
from wakeline.simulation.search.question import Question
from wakeline.simulation.search.report import Report
from wakeline.simulation.search.samples import Samples
from wakeline.simulation.search.trials import Bench, summed_up
from wakeline.simulation.search.workers import Workers

_USUAL_WORK = 22_000
"""It takes two cores about 10 s. Unlike a time, it gives the same search on any machine."""
_FEWEST_RUNS = 150
_AHEAD = 8
"""So many trials are chosen before their outcomes are known, and more as a search goes on. It
must not depend on the number of cores, or the search would."""
_ALIKE = 3
"""Of the warnings that begin alike, so many are shown."""
_AS_GIVEN = Trial(0, None, ())

Progress = Callable[[int, float], None]
"""Is told the number of runs so far, and the share of the budget that is spent."""


@dataclass(frozen=True)
class Budget:
    """Whichever ends first. With neither, a search does its usual amount of work."""

    runs: int | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        if self.seconds is not None and not 0 < self.seconds < math.inf:
            raise SetupError("the time for a search must be a number of seconds above zero")

    def spent(self, runs: int, work: int, seconds: float) -> float:
        if self.runs is None and self.seconds is None:
            return min(work / _USUAL_WORK, runs / _FEWEST_RUNS)
        by_runs = 0 if self.runs is None else runs / max(1, self.runs)
        return max(by_runs, seconds / (self.seconds or math.inf))


@dataclass
class Result:
    report: Report | None = None
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    runs: int = 0
    """Those of a scenario with its faults. What each is compared with is not counted."""
    scenarios: int = 0
    unreached: str = ""
    """The lines of the author's code that no run has executed."""

    def success(self) -> str:
        with_faults = self.runs - self.scenarios
        return (
            f"no problem in {self.runs} runs: {self.scenarios} without faults, {with_faults} with"
        )


def explore(
    question: Question,
    budget: Budget,
    *,
    seed: int = 0,
    derive: bool = True,
    allow_failure: bool = False,
    progress: Progress = lambda runs, share: None,
) -> Result:
    started = time.monotonic()
    bench, first, notes = isolation.apart(partial(_begin, question, derive, allow_failure))
    tally = _Tally()
    if first.report:
        tally.add(_AS_GIVEN, first)
        return tally.result(notes)

    def spent(more_runs: int = 0) -> float:
        return budget.spent(tally.runs + more_runs, tally.work, time.monotonic() - started)

    covered, under_way = Coverage(question.controllers), deque[Trial]()
    bench.baselines.probes_hit = covered.hits
    with Workers(bench.run, covered.install) as workers:
        workers.give(_AS_GIVEN)
        measured = workers.take()
        tally.add(
            _AS_GIVEN,
            first := replace(
                first, hits=measured.hits, work=measured.work, occasions=measured.occasions
            ),
        )
        found = constants.of(covered.modules.values(), covered.functions(first.hits))
        planner = Planner(bench.samples, found, first, seed)
        while not tally.report and spent() < 1:
            while len(under_way) < _AHEAD + tally.runs // 16 and spent(len(under_way)) < 1:
                if (trial := planner.next()) is None:
                    break
                workers.give(trial)
                under_way.append(trial)
            if not under_way:
                break
            trial, outcome = under_way.popleft(), workers.take()
            tally.add(trial, outcome)
            planner.learn(trial, outcome)
            progress(tally.runs, min(1, spent()))
    result = tally.result(notes)
    if not result.report:
        idle = idle_fields.found(planner.has_effect, question.controllers)
        unread = [each for each in idle if covered.is_unread(each, tally.hits)]
        # A field that the author's own sample sets is presumably for someone else to read.
        unread = [each for each in unread if bench.samples and not bench.samples.has_value(each)]
        if tally.runs < _FEWEST_RUNS:  # It may not have come to the case in which one matters.
            unread = []
        result.report = report.of_unread(unread, question) if unread else None
        result.warnings += (f"an edit of {x} changes nothing" for x in idle if x not in unread)
        result.unreached = coverage.spelt(covered.unreached(tally.hits))
        result.notes += [f"never reached: {result.unreached}"] * bool(result.unreached)
        if names := ", ".join(covered.unmeasured):
            result.notes.append(f"not known which lines were reached, for want of source: {names}")
    return result


def _begin(
    question: Question, derive: bool, allow_failure: bool
) -> tuple[Bench, Outcome, list[str]]:
    """The author's own scenario. The last of the three are notes."""
    controllers = question.controllers
    baselines = Baselines(controllers, question.until, question.incident)
    invariants = Invariants(question.invariants)
    baseline, judge = baselines.of(question.steps), Judge(baselines, invariants)
    ending, evidence = baseline.ending, baseline.ending.evidence
    judge.warnings += ending.warnings
    for stuck in evidence.stuck_pods[:1]:
        judge.warnings.append(f"{stuck}, so it never starts, and what follows is not explored")
    if not ending.problems:
        baselines.repeat(baseline)
    found = given.judged(judge, question, baseline, True, allow_failure)
    outcome = Outcome(sight=Sight.of(ending, works=True))
    if found.problems:
        is_of_the_incident = bool(question.incident.failures)
        found = found if is_of_the_incident else shrinking.shrunk(judge, found, None, baseline)
        outcome.report = report.of(found, question, baselines.scrub)
    is_an_install = all(step.action == "create" and not step.is_recorded for step in question.steps)
    samples = None
    if derive and is_an_install and not evidence.failures:
        samples = Samples(
            rewriting.as_entries(question.steps, controllers), controllers, ending.scrub
        )
    if samples and question.invariants and not outcome.report:
        empty = baselines.of(rewriting.without_objects(question.steps), baseline.options).ending
        invariants = Invariants.sorted_by(question.invariants, empty, baseline)
    notes = [*judge.notes, *given.notes(question, baseline), *invariants.notes()]
    bench = Bench(question, baselines, baseline, samples, invariants)
    return bench, summed_up(outcome, judge), notes


class _Tally:
    def __init__(self) -> None:
        self.report: Report | None = None
        self.runs = self.work = self._scenarios = 0
        self.hits: set[int] = set()
        self._warnings: dict[str, dict[str, str]] = {}
        """By how they begin, and then by their words without values."""
        self._chance: dict[str, None] = {}
        self._timers: dict[str, None] = {}

    def add(self, trial: Trial, outcome: Outcome) -> None:
        self.report = outcome.report
        self.runs += 1
        self.work += outcome.work
        self._scenarios += not trial.faults
        self.hits |= outcome.hits
        self._chance |= dict.fromkeys(outcome.left_to_chance)
        self._timers |= dict.fromkeys(outcome.left_to_timers)
        for warning in outcome.warnings:
            alike = self._warnings.setdefault(warning.partition(":")[0], {})
            alike.setdefault(re.sub(r"\S*[/\d'\"]\S*(?!$)", "", warning), warning)

    def result(self, notes: list[str]) -> Result:
        warnings = [x for alike in self._warnings.values() for x in list(alike.values())[:_ALIKE]]
        notes = [*report.not_compared(list(self._chance), list(self._timers)), *notes]
        return Result(self.report, warnings, notes, self.runs, self._scenarios)
