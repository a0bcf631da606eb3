"""Searching for a scenario and a schedule of faults that a controller does not survive."""

import inspect
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

from wakeline.controller import Controller
from wakeline.errors import SetupError
from wakeline.replay import isolation
from wakeline.simulation.faults import Fault
from wakeline.simulation.incident import Incident
from wakeline.simulation.run import Options, simulate
from wakeline.simulation.scenario import Step
from wakeline.simulation.search import derivation, ordering, recurrence, shrinking
from wakeline.simulation.search.baselines import Baseline, Baselines
from wakeline.simulation.search.derivation import Derivation
from wakeline.simulation.search.judge import Finding, Invariant, Judge

MAX_RUNS = 300

_SHARE_OF_SCENARIOS = 3
"""At most one run in so many goes to a derived scenario. The others are for faults."""
_LONGER = 5
_SHORT = 40
"""An edit can make a run far longer, as a short interval does. No faults are tried on that."""


@dataclass(frozen=True)
class Question:
    """A scenario, and what it is held to."""

    steps: Sequence[Step]
    controllers: Sequence[Controller[Any]]
    invariants: Sequence[Invariant] = ()
    """For this scenario alone: they may not be true of a derived one."""
    until: float | None = None
    incident: Incident = field(default_factory=Incident)

    def __post_init__(self) -> None:
        if any(map(inspect.iscoroutinefunction, self.invariants)):
            raise SetupError("an invariant may not do I/O: declare it with def, not async def")


@dataclass
class Result:
    finding: Finding
    """Without problems, it is the undisturbed run."""
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    runs: int = 1
    """Those of a scenario with its faults. What each is compared with is not counted."""
    scenarios: int = 1
    edits_left: int = 0
    single_faults: int = 0
    """How many there are in all the scenarios."""


def try_once(
    question: Question, faults: tuple[Fault, ...], *, is_strict: bool, allow_failure: bool = False
) -> Result:
    return isolation.apart(partial(_try_once, question, faults, is_strict, allow_failure))


def explore(
    question: Question,
    max_runs: int = MAX_RUNS,
    *,
    derive: bool = True,
    allow_failure: bool = False,
) -> Result:
    """The scenario, those derived from it, single faults, and then a seeded sample of pairs."""
    return isolation.apart(partial(_explore, question, max_runs, derive, allow_failure))


def _try_once(
    question: Question, faults: tuple[Fault, ...], is_strict: bool, allow_failure: bool
) -> Result:
    judge = Judge(Baselines(question.controllers, question.until, question.incident))
    if faults or is_strict:
        baseline = judge.baselines.of(question.steps)
    else:  # One run, which is compared with no other.
        options = Options(until=question.until, incident=question.incident)
        ending = simulate(question.steps, question.controllers, options)
        baseline = Baseline(question.steps, options, ending)
    found = _as_given(judge, question, baseline, bool(faults), is_strict, allow_failure)
    is_failing = bool(baseline.ending.evidence.failures)
    if faults and not (found.problems and (is_strict or is_failing)):
        found = judge.disturbed(baseline, faults, question.invariants)
        if len(found.ending.schedule.suffered) < len(faults):
            raise SetupError(
                "one of the faults never happened: its number is too high. "
                "If the controller's calls have changed, explore the scenario again"
            )
    notes = [*judge.baselines.notes(), *_of_the_run(question, baseline)]
    if baseline.ending.evidence.is_scheduled and not (faults or is_strict):
        notes.append("it changes things on a timer for ever: say until when it should run")
    return Result(found, [*baseline.ending.warnings, *judge.warnings], notes)


def _explore(question: Question, max_runs: int, derive: bool, allow_failure: bool) -> Result:
    judge = Judge(Baselines(question.controllers, question.until, question.incident))
    given = judge.baselines.of(question.steps)
    evidence = given.ending.evidence
    judge.warnings += given.ending.warnings
    for stuck in evidence.stuck_pods[:1]:
        judge.warnings.append(f"{stuck}, so it never starts, and what follows is not explored")
    if not given.ending.problems:
        judge.baselines.repeat(given)
    result = Result(_as_given(judge, question, given, False, True, allow_failure))
    is_of_the_incident = bool(question.incident.failures and result.finding.problems)
    baselines = [given]
    if derive and derivation.is_an_install(question.steps) and not evidence.failures:
        baselines += _try_scenarios(judge, result, max(0, max_runs) // _SHARE_OF_SCENARIOS)
    if not result.finding.problems:
        _try_faults(judge, result, baselines, question.invariants, max_runs)
    result.warnings = [*dict.fromkeys(judge.warnings), *judge.baselines.warnings()]
    result.notes = [*judge.baselines.notes(), *_of_the_run(question, given)]
    if result.finding.problems and not is_of_the_incident:
        result.finding = shrinking.shrunk(judge, result.finding)
    return result


def _as_given(
    judge: Judge,
    question: Question,
    baseline: Baseline,
    has_faults: bool,
    is_strict: bool,
    allow_failure: bool,
) -> Finding:
    """The scenario itself, undisturbed. With faults, the invariants are for the run with those."""
    invariants, ending = () if has_faults else question.invariants, baseline.ending
    found = judge.undisturbed(
        baseline, invariants, is_strict=is_strict, allow_failure=allow_failure
    )
    if allow_failure:
        return found
    recurring = list(recurrence.problems(question.incident, ending, question.controllers))
    if not (recurring or found.problems):
        crashes = ending.evidence.trace.crashes_until_an_edit
        recurring = [f"it kept failing until a later step: {each}" for each in crashes[:1]]
    return replace(found, problems=[*ending.scrub(recurring), *found.problems])


def _of_the_run(question: Question, baseline: Baseline) -> list[str]:
    notes = baseline.ending.scrub(list(recurrence.notes(question.incident, baseline.ending)))
    if stubbed := ", ".join(sorted(baseline.ending.evidence.stubbed_effects)):
        notes.append(
            f"not checked for leaks or duplicates, for want of a fake with an inventory: {stubbed}"
        )
    return notes


def _try_scenarios(judge: Judge, result: Result, most: int) -> list[Baseline]:
    """Returns those on which faults can be tried."""
    if result.finding.problems:
        return []
    derived, working = Derivation(judge, result.finding.baseline), []
    longest = _LONGER * max(_SHORT, len(result.finding.ending.records))
    for found, works in islice(derived.scenarios(), most):
        result.runs += 1
        result.scenarios += 1
        if found.problems:
            result.finding = found
            return []
        if works and len(found.ending.records) <= longest:
            working.append(found.baseline)
    result.edits_left = derived.edits_left
    judge.warnings += derived.warnings()
    return working


def _try_faults(
    judge: Judge,
    result: Result,
    baselines: list[Baseline],
    invariants: Sequence[Invariant],
    max_runs: int,
) -> None:
    chance = random.Random(0)
    singles = ordering.in_order([each.ending for each in baselines], chance)
    result.single_faults = len(singles)
    pairs: set[tuple[int, tuple[Fault, ...]]] = set()

    def schedules() -> Iterator[tuple[int, tuple[Fault, ...]]]:
        yield from ((index, (fault,)) for index, fault in singles)
        yield from chance.sample(sorted(pairs), min(len(pairs), max_runs))

    for index, faults in islice(schedules(), max(0, max_runs - result.runs)):
        result.runs += 1
        found = judge.disturbed(baselines[index], faults, () if index else invariants)
        if found.problems:
            result.finding = found
            return
        if len(faults) == 1 and len(singles) < max_runs:
            others = (x for x, _ in ordering.possible_in(found.ending) if x not in faults)
            pairs.update((index, tuple(sorted((*faults, other)))) for other in others)
