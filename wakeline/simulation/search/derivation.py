"""The scenarios that follow from one install: a deletion, each edit, and each edit undone.

Nobody has said that a derived value works, so a run may fail without being wrong.

after an edit                                    verdict
the API server or a webhook refuses it           it is left out
a rule that cannot be checked might refuse it    it is left out
a fresh install with it does not work either     a bad value: only its undoing is judged
the controller raises a ReconcileError           a refusal: only its undoing is judged
the controller raises anything else              a finding, or a warning for invented text
otherwise                                        it must end like a fresh install
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from wakeline._internal.objects.documents import Json
from wakeline.controller import Controller
from wakeline.errors import PermanentError
from wakeline.resource import Resource
from wakeline.simulation import readings, scenario
from wakeline.simulation.ending import Ending
from wakeline.simulation.manifests import SETTLE, Entry
from wakeline.simulation.run import TooLarge
from wakeline.simulation.scenario import Step
from wakeline.simulation.search import edits, rewriting
from wakeline.simulation.search.baselines import Baseline
from wakeline.simulation.search.edits import Edit
from wakeline.simulation.search.idle_fields import IdleFields
from wakeline.simulation.search.judge import Finding, Judge
from wakeline.simulation.trace import Failure
from wakeline.simulation.workloads.world import is_deleted

_SHOWN = 3
_A_FEW = 20
_MORE_OBJECTS = 100
"""A number that is more than a few may ask for thousands of Pods."""
_NEVER_THE_VALUES_FAULT = (AttributeError, IndexError, NameError, TypeError)
"""Text is rejected with a `ValueError`, a `KeyError` or a parser's own error."""


class Judged(NamedTuple):
    finding: Finding
    works: bool = True
    """If not, faults are not tried on it."""


def is_an_install(steps: Sequence[Step]) -> bool:
    return all(step.action == "create" and not step.is_recorded for step in steps)


class Derivation:
    def __init__(self, judge: Judge, install: Baseline) -> None:
        self._judge = judge
        self._baselines = judge.baselines
        self._install = install
        controllers = judge.baselines.controllers
        self._entries = rewriting.as_entries(install.steps, controllers)
        paths = (step.place.resource for step in install.steps)
        manifests = list(zip(paths, (each.manifest for each in self._entries), strict=True))
        self._subjects = _first_of_each_kind(manifests, controllers)
        self._edits = _edits_of_what_is_read(manifests, controllers)
        self._edits += (
            (manifest, edit)
            for resource, manifest in self._subjects.items()
            for edit in edits.of(manifest, resource)
        )
        self._idle = IdleFields(judge.baselines)
        self._unguarded: dict[str, str] = {}
        """By field, how a value fails that neither the model nor the controller refuses."""
        self._too_large: list[str] = []
        self._unchecked: set[str] = set()
        self.edits_left = len(self._edits)

    def scenarios(self) -> Iterator[Judged]:
        for manifest in self._subjects.values():
            doomed = [manifest, *self._awaited_by_deletion_of(manifest)]
            deletions = [Entry(each, "delete") for each in doomed]
            if self._baseline(*deletions).ending.evidence.refusals:
                continue  # A webhook protects it.
            for entries in (deletions, [*deletions, *map(Entry, doomed)]):
                yield self._judged(self._baseline(*entries))
        for manifest, edit in self._edits:
            self.edits_left -= 1
            try:
                yield from self._of_edit(Entry(manifest), edit)
            except TooLarge:
                self._too_large.append(f"{edit.field} of {edit.trial.value}")

    def warnings(self) -> Iterator[str]:
        yield from (f"an edit of {field} changes nothing" for field in self._idle.found())
        yield from (f"a {each} makes too many objects to try" for each in self._too_large)
        if fields := ", ".join(sorted(self._unchecked)):
            yield f"no edit of {fields} is tried, since a rule that is not checked may forbid it"
        for field, failure in islice(self._unguarded.items(), _SHOWN):
            yield f"the model allows a {field} that fails: {failure}"
        if more := list(self._unguarded)[_SHOWN:]:
            yield f"the model also allows values that fail in {', '.join(more)}"

    def _awaited_by_deletion_of(self, manifest: Json) -> list[Json]:
        """A deletion may rightly wait for those of the objects that depend on this one."""
        ending = self._baseline(Entry(manifest, "delete")).ending
        is_waiting = any(map(is_deleted, ending.objects.values())) and not ending.failures
        controllers = self._baselines.controllers
        watched = {x.resource.__kind__.name for each in controllers for x in each.watched}
        others = (each.manifest for each in self._entries if each.manifest is not manifest)
        return [each for each in others if each["kind"] in watched] if is_waiting else []

    def _of_edit(self, original: Entry, edit: Edit) -> Iterator[Judged]:
        limit = None
        if type(edit.trial.value) is int and edit.trial.value > _A_FEW:
            limit = len(self._install.ending.objects) + _MORE_OBJECTS
        edited = self._baseline(Entry(edit.manifest), max_objects=limit)
        fresh = self._baselines.fresh(edited)
        if edited.ending.evidence.refusals or fresh is None or edited is self._install:
            return
        if edited.ending.evidence.has_unchecked_edit:
            self._unchecked.add(edit.field)
            return
        self._note_effect(original, edit, edited, fresh)
        failures = edited.ending.evidence.failures
        is_bad = self._is_bad(fresh, edit)
        works = not (failures or is_bad)
        unexpected = [each for each in failures if not each.is_deliberate]
        if not is_bad and fresh.ending.problems and not fresh.ending.evidence.refusals:
            yield self._judged(fresh)
        if works or (unexpected and not is_bad) or any(_is_a_mistake(x, edit) for x in unexpected):
            yield self._judged(edited)
        elif not edit.trial.is_bad:
            stuck = [] if edit.trial.is_invented else fresh.ending.evidence.stuck_pods
            for how in [*map(str, unexpected), *stuck][:1]:
                self._unguarded.setdefault(edit.field, edited.ending.scrub(how))
        undone = self._baseline(Entry(edit.manifest), original)
        failures = undone.ending.evidence.failures
        if works and failures and all(_refuses_to_go_back(each, edit) for each in failures):
            return
        if not undone.ending.evidence.refusals:
            yield self._judged(undone, works)

    def _judged(self, baseline: Baseline, works: bool = True) -> Judged:
        return Judged(self._judge.undisturbed(baseline, is_strict=True), works)

    def _is_bad(self, fresh: Baseline, edit: Edit) -> bool:
        """Whether even a fresh install does not work with the edit."""
        ending, usual = fresh.ending, self._install.ending
        if ending.evidence.failures or (ending.problems and edit.trial.is_bad):
            return True
        if ending.evidence.stuck_pods and not usual.evidence.stuck_pods:
            return True
        # Invented text may name a thing that is not there, which a controller then waits for.
        does_less = ending.objects.keys() < usual.objects.keys() or _ready(ending) < _ready(usual)
        return does_less and edit.trial.is_invented and isinstance(edit.trial.value, str | dict)

    def _note_effect(self, original: Entry, edit: Edit, *runs: Baseline) -> None:
        if not (original.manifest in self._subjects.values() and self._idle.is_undecided(edit)):
            return
        has_effect = any(self._idle.differ(self._install.ending, each.ending) for each in runs)
        if not has_effect and any(each.cleaner for each in self._baselines.controllers):
            deletion = Entry(original.manifest, "delete")  # It may be a policy for the clean-up.
            edited = self._baseline(Entry(edit.manifest), deletion)
            has_effect = self._idle.differ(self._baseline(deletion).ending, edited.ending)
        self._idle.note(edit, has_effect=has_effect)

    def _baseline(self, *more: Entry, max_objects: int | None = None) -> Baseline:
        entries = [*self._entries, *(each for entry in more for each in (SETTLE, entry))]
        steps = scenario.from_entries(entries, self._baselines.controllers)
        return self._baselines.of(steps, self._install.options, max_objects)


def _first_of_each_kind(
    manifests: list[tuple[str, Json]], controllers: Sequence[Controller[Any]]
) -> dict[type[Resource], Json]:
    """`manifests` come with their kinds' paths. Only the controlled kinds count."""
    models = {each.kind.path: each.resource for each in controllers}
    found: dict[type[Resource], Json] = {}
    for path, manifest in manifests:
        if path in models:
            found.setdefault(models[path], manifest)
    return found


def _edits_of_what_is_read(
    manifests: list[tuple[str, Json]], controllers: Sequence[Controller[Any]]
) -> list[tuple[Json, Edit]]:
    """Such as a Secret that is rotated. Each comes with the manifest that it edits."""
    read = {
        x.__kind__.path for each in controllers for x in (*each.reads, *each.writes, *each.followed)
    }
    read -= {each.kind.path for each in controllers}
    return [
        (manifest, edit)
        for path, manifest in manifests
        if path in read
        for edit in edits.of_entries(manifest)
    ]


def _ready(ending: Ending) -> int:
    """How many objects say that they are."""
    return sum(bool(readings.readiness(each)) for each in ending.objects.values())


def _refuses_to_go_back(failure: Failure, edit: Edit) -> bool:
    """As a volume refuses to shrink. To stay with a bad value, it must say that this is final."""
    is_final = isinstance(failure.error, PermanentError)
    return failure.is_deliberate and (is_final or not edit.trial.is_bad)


def _is_a_mistake(failure: Failure, edit: Edit) -> bool:
    if failure.is_refusal:
        return False
    return not edit.trial.is_invented or isinstance(failure.error, _NEVER_THE_VALUES_FAULT)
