"""Judging the scenario that the author has given: all of `simulate`, and the start of a search."""

from dataclasses import dataclass, replace
from functools import partial

from wakeline.errors import SetupError
from wakeline.replay import isolation
from wakeline.simulation.faults import Fault
from wakeline.simulation.run import Options, simulate
from wakeline.simulation.search import recurrence, report
from wakeline.simulation.search.baselines import Baseline, Baselines
from wakeline.simulation.search.invariants import Invariants
from wakeline.simulation.search.judge import Finding, Judge
from wakeline.simulation.search.question import Question


@dataclass(frozen=True)
class Verdict:
    finding: Finding
    warnings: list[str]
    notes: list[str]


def try_once(
    question: Question, faults: tuple[Fault, ...], *, is_strict: bool, allow_failure: bool = False
) -> Verdict:
    return isolation.apart(partial(_try_once, question, faults, is_strict, allow_failure))


def judged(
    judge: Judge, question: Question, baseline: Baseline, is_strict: bool, allow_failure: bool
) -> Finding:
    """Its undisturbed run."""
    found = judge.undisturbed(baseline, is_strict=is_strict, allow_failure=allow_failure)
    if allow_failure:
        return found
    ending = baseline.ending
    recurring = list(recurrence.problems(question.incident, ending, question.controllers))
    if not (recurring or found.problems):
        crashes = ending.evidence.trace.crashes_until_an_edit
        recurring = [f"it kept failing until a later step: {each}" for each in crashes[:1]]
    return replace(found, problems=[*ending.scrub(recurring), *found.problems])


def notes(question: Question, baseline: Baseline) -> list[str]:
    found = baseline.ending.scrub(list(recurrence.notes(question.incident, baseline.ending)))
    if stubbed := ", ".join(sorted(baseline.ending.evidence.stubbed_effects)):
        found.append(f"not checked for leaks or duplicates, for want of a fake: {stubbed}")
    return found


def _try_once(
    question: Question, faults: tuple[Fault, ...], is_strict: bool, allow_failure: bool
) -> Verdict:
    baselines = Baselines(question.controllers, question.until, question.incident)
    if faults or is_strict:
        baseline = baselines.of(question.steps)
    else:  # One run, which is compared with no other.
        options = Options(until=question.until, incident=question.incident)
        ending = simulate(question.steps, question.controllers, options)
        baseline = Baseline(question.steps, options, ending)
    # With faults, the invariants are for the run with those.
    judge = Judge(baselines, Invariants(() if faults else question.invariants))
    found = judged(judge, question, baseline, is_strict, allow_failure)
    is_failing = bool(baseline.ending.evidence.failures)
    if faults and not (found.problems and (is_strict or is_failing)):
        found = Judge(baselines, Invariants(question.invariants)).disturbed(baseline, faults)
        if len(found.ending.schedule.suffered) < len(faults):
            raise SetupError(
                "one of the faults never happened: its number is too high. "
                "If the controller's calls have changed, explore the scenario again"
            )
    said = report.not_compared(baselines.left_to_chance(), baselines.left_to_timers())
    said += [*judge.notes, *notes(question, baseline)]
    if baseline.ending.evidence.is_scheduled and not (faults or is_strict):
        said.append("it changes things on a timer for ever: say until when it should run")
    return Verdict(found, [*baseline.ending.warnings, *judge.warnings], said)
