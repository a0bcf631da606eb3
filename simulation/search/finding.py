"""One scenario with its faults, and what is wrong with its run."""

from collections.abc import Sequence
from dataclasses import dataclass

from wakeline.errors import SetupError
from wakeline.simulation.ending import Ending
from wakeline.simulation.faults import Fault
from wakeline.simulation.manifests import Entry
from wakeline.simulation.search.judge import Baseline, Invariant, Judge, broken, failing


@dataclass(frozen=True)
class Finding:
    baseline: Baseline
    faults: tuple[Fault, ...]
    ending: Ending
    problems: list[str]
    """Empty if all is well."""
    entries: Sequence[Entry] | None = None
    """The scenario as manifests, if it is known that they lead to the same."""


def undisturbed(
    judge: Judge,
    baseline: Baseline,
    invariants: Sequence[Invariant] = (),
    *,
    is_strict: bool,
    allow_failure: bool = False,
) -> Finding:
    ending = baseline.ending
    problems = judge.by_itself(ending)
    if is_strict and not (problems or allow_failure):
        problems = ending.evidence.trace.redactor.scrub(failing(ending.evidence.failures))
    if is_strict and not (problems or ending.evidence.failures):
        problems = judge.unlike_fresh(baseline)
    return Finding(baseline, (), ending, problems + broken(invariants, ending))


def disturbed(
    judge: Judge,
    baseline: Baseline,
    faults: tuple[Fault, ...],
    invariants: Sequence[Invariant] = (),
) -> Finding:
    ending = judge.run(baseline, faults)
    problems = judge.by_itself(ending) + judge.unlike_undisturbed(baseline, ending, faults)
    return Finding(baseline, faults, ending, problems + broken(invariants, ending))


def require_faults_to_have_struck(finding: Finding) -> None:
    if len(finding.ending.schedule.suffered) < len(finding.faults):
        raise SetupError(
            "one of the faults never happened: its number is too high. "
            "If the controller's calls have changed, explore the scenario again"
        )
