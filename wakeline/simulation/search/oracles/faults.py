"""Faults do not matter: a disturbed run ends like the undisturbed one, and soon."""

from collections.abc import Set

from wakeline._internal.objects.documents import ABSENT, Json
from wakeline.errors import PermanentError
from wakeline.simulation.ending import Ending
from wakeline.simulation.faults import LAST_LONG
from wakeline.simulation.search import comparison, intent
from wakeline.simulation.search.baselines import Baseline, Baselines
from wakeline.simulation.search.comparison import Difference
from wakeline.simulation.search.oracles import history, neighbours, problems, readiness
from wakeline.simulation.search.oracles.problems import Problem
from wakeline.simulation.tampering import ANNOTATION

_UNLIKE = "it ends unlike the undisturbed run"
_COME_AND_GO = ("Deployment", "a Pod of", "Job", "some ")
_HOLD_DATA = ("PersistentVolumeClaim", "StatefulSet")
_TAMPER = ("delete-child", "edit-child", "relabel-child", "evict", "drift")
_FORCE_ANOTHER_WAY = (*_TAMPER, "handover")
_INTERRUPT_NOTHING = (
    "lose-store",
    "lose-log",
    "skip",
    "duplicate",
    "stale",
    "lag",
    "annotate-child",
)
"""No reconcile is cut short by these. They may change what it is shown, and so what it calls."""
_ARE_FELT = ("error-before", "error-after", "read-error", "conflict", "crash-before", "crash-after")
"""The controller learns of these at once, or is started anew."""


def check(
    baselines: Baselines, baseline: Baseline, ending: Ending, kinds: Set[str]
) -> list[Problem]:
    undisturbed, may_have_missed = baseline.ending, ending.evidence.was_behind
    may_have_missed |= not kinds.isdisjoint(("delete-child", "drift"))  # The new has no history.
    if baselines.until is not None:  # What is missed may also be a run of a schedule.
        may_have_missed |= not kinds.isdisjoint(LAST_LONG)
    if may_have_missed and intent.is_edited(baselines.controllers, baseline.steps):
        return []
    may_count_otherwise = may_have_missed or "edit-child" in kinds
    if may_count_otherwise and intent.hands_over_replicas(undisturbed.records):
        return []
    if not kinds.isdisjoint(_TAMPER) and any(
        map(intent.is_finished, _ours(baselines, undisturbed))
    ):
        return []  # Work that is over is not done again.
    if "drift" in kinds:
        return _after_a_drift(baselines, baseline, ending)

    has_deletions = any(step.action == "delete" for step in baseline.steps)

    def at_the_end() -> list[Difference]:
        aside = baselines.by_any_way if may_have_missed else baselines.never_compared
        found = baselines.compare(undisturbed, ending, aside)
        found = [x for x in found if not (x.is_in_credentials or ANNOTATION in x.field.path)]
        if not may_have_missed:
            return found
        found = [each for each in found if not history.is_of_the_past(each)]
        if ending.evidence.was_behind:  # What it never made, it cannot have left behind.
            done = history.changed_by_finished_work(baseline) if has_deletions else set()
            found = [x for x in found if x.name not in done]
            found = [x for x in found if not history.is_retained(baselines, undisturbed, x)]
        return history.without_retained(baselines, ending, found)

    def on_the_way() -> list[str]:
        if undisturbed.evidence.was_behind or not kinds.isdisjoint(_FORCE_ANOTHER_WAY):
            return []
        aside, interrupts = baselines.by_any_way, not kinds <= set(_INTERRUPT_NOTHING)
        lines = comparison.done_too_often(undisturbed, ending, aside, may_repeat=interrupts)
        if ending.evidence.was_behind and not kinds.isdisjoint(("outage-before", "outage-after")):
            return []  # It comes back to work that is half done, and to another spec.
        if may_have_missed:  # Two steps that it sees as one may take other rollouts and runs.
            lines = [each for each in lines if not each.startswith(_COME_AND_GO)]
        if ending.evidence.saw_another_order:  # All may follow that order, but no data may go.
            lines = [x for x in lines if x.startswith(_HOLD_DATA)]
        if not may_have_missed and kinds.isdisjoint(_INTERRUPT_NOTHING):
            lines += comparison.skipped(undisturbed, ending, aside)
        return lines

    found = [] if undisturbed.evidence.failures else problems.of_failures(ending.evidence.failures)
    differences = baselines.beyond_chance(baseline, at_the_end)
    remedy = problems.to_accept(differences) if may_have_missed else ""
    found += problems.of_differences(_UNLIKE, differences, remedy)
    if lines := baselines.beyond_chance(baseline, on_the_way):
        found.append(Problem("it makes other changes than the undisturbed run", lines))
    found += neighbours.lost_notes(baseline, ending)
    if kinds <= {*_ARE_FELT, "delete-child", "edit-child", "lose-store", "lose-log"}:
        found += _late_repairs(undisturbed, ending)
    if kinds <= set(_ARE_FELT) and not (found or ending.evidence.was_behind):
        found += readiness.check(baselines, ending, warnings=[])
    return found


def _ours(baselines: Baselines, ending: Ending) -> list[Json]:
    kinds = {each.kind.path for each in baselines.controllers}
    return [each for place, each in ending.objects.items() if place[1] in kinds]


def _after_a_drift(baselines: Baselines, baseline: Baseline, ending: Ending) -> list[Problem]:
    """It must mend what it sees, or say that something is wrong. What came back, it cannot know."""
    if not ending.evidence.is_drift_noticed:
        return []
    # Retrying cannot help, so only a `PermanentError` is a refusal here.
    retried = [x for x in ending.evidence.failures if not isinstance(x.error, PermanentError)]

    def differences() -> list[Difference]:
        found = baselines.compare(baseline.ending, ending, baselines.by_any_way)
        has_said_so = any(
            each.field.path.startswith(("status.conditions", "status.phase")) for each in found
        )
        services = ending.evidence.holdings
        return [
            x
            for x in found
            if x.field.kind in services and x.expected is not ABSENT and not has_said_so
        ]

    if ending.evidence.failures:
        return problems.of_failures(retried)
    found = baselines.beyond_chance(baseline, differences)
    return problems.of_differences(_UNLIKE, found, problems.to_accept(found))


def _late_repairs(undisturbed: Ending, ending: Ending) -> list[Problem]:
    if undisturbed.evidence.late or undisturbed.evidence.is_scheduled:
        return []
    lines = [
        f"{subject} is put right by a timer of {wait:.0f} s"
        for subject, wait in ending.evidence.late.items()
    ]
    return [Problem("only a distant timer repairs the fault", lines)] if lines else []
