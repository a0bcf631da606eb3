"""One trial of a search: a scenario and its faults are run and judged. It runs in a worker."""

from dataclasses import dataclass, replace

from wakeline.errors import SetupError
from wakeline.simulation import scenario
from wakeline.simulation.run import TooLarge
from wakeline.simulation.search import generated, idle_fields, report, shrinking
from wakeline.simulation.search.baselines import Baseline, Baselines
from wakeline.simulation.search.invariants import Invariants
from wakeline.simulation.search.judge import Finding, Judge
from wakeline.simulation.search.oracles import history
from wakeline.simulation.search.outcomes import Outcome, Sight, Trial
from wakeline.simulation.search.question import Question
from wakeline.simulation.search.samples import Samples

_MORE_OBJECTS = 100
"""A number may ask for thousands of Pods."""


@dataclass(frozen=True)
class Bench:
    """What all the trials of a search share. None changes it."""

    question: Question
    baselines: Baselines
    given: Baseline
    samples: Samples | None
    invariants: Invariants

    def run(self, trial: Trial) -> Outcome:
        judge = Judge(self.baselines.branch(), self._invariants_of(trial))
        judge.baselines.max_objects = 3 * len(self.given.ending.objects) + _MORE_OBJECTS
        try:
            outcome = (self._with_faults if trial.faults else self._scenario)(judge, trial)
        except TooLarge:
            outcome = Outcome(warnings=["a value that makes over 100 more objects is not tried"])
        return summed_up(outcome, judge)

    def _invariants_of(self, trial: Trial) -> Invariants:
        return self.invariants if trial.scenario else Invariants(self.question.invariants)

    def _scenario(self, judge: Judge, trial: Trial) -> Outcome:
        if not (trial.scenario and self.samples):
            return Outcome(occasions=judge.baselines.measured(self.given).schedule.occasions)
        try:
            scenario.from_entries(trial.scenario, self.question.controllers)
        except SetupError:
            return Outcome()  # Such as a name that no object can have.
        if (found := generated.judged(judge, trial.scenario, self.samples, self.given)) is None:
            return Outcome()
        if found.problems:
            return self._reported(judge, found)
        ending = found.ending
        works = history.works(ending.evidence.checkpoints[-1]) and not ending.problems
        outcome = Outcome(sight=Sight.of(ending, works=works))
        outcome.length = len(ending.schedule.occasions) / max(
            1, len(self.given.ending.schedule.occasions)
        )
        outcome.occasions = ending.schedule.occasions if found.takes_faults else ()
        if trial.without_edit:
            outcome.has_effect = idle_fields.has_effect(
                judge, trial.without_edit, trial.scenario, found.baseline
            )
        return outcome

    def _with_faults(self, judge: Judge, trial: Trial) -> Outcome:
        baseline = judge.run(trial.scenario, self.given.options) if trial.scenario else self.given
        found = judge.disturbed(baseline, trial.faults, is_generated=bool(trial.scenario))
        if found.problems:
            return self._reported(judge, replace(found, entries=trial.scenario))
        return Outcome(occasions=found.ending.schedule.occasions)

    def _reported(self, judge: Judge, found: Finding) -> Outcome:
        samples = self.samples if found.entries else None
        smallest = shrinking.shrunk(judge, found, samples, self.given)
        return Outcome(report=report.of(smallest, self.question, judge.baselines.scrub))


def summed_up(outcome: Outcome, judge: Judge) -> Outcome:
    baselines = judge.baselines
    return replace(
        outcome,
        work=baselines.work + 1,
        hits=baselines.hits,
        warnings=[*outcome.warnings, *judge.warnings, *baselines.warnings()],
        left_to_chance=baselines.left_to_chance(),
        left_to_timers=baselines.left_to_timers(),
    )
