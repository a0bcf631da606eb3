"""The scenarios that follow from one install: a deletion, each edit, and each edit undone.

Nobody has said that a derived value works, so a run may fail without being wrong.

after an edit                                    verdict
the API server or a webhook refuses it           it is left out
a fresh install with it does not work either     a bad value: only its undoing is judged
the controller raises a ReconcileError           a refusal: only its undoing is judged
the controller raises anything else              a finding, or a warning for invented text
otherwise                                        it must end like a fresh install
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from wakeline._internal.documents import Json
from wakeline.errors import PermanentError
from wakeline.simulation import readings, scenario
from wakeline.simulation.apiserver.cluster import ALWAYS_SERVED
from wakeline.simulation.ending import Ending
from wakeline.simulation.manifests import SETTLE, Entry
from wakeline.simulation.run import TooLarge
from wakeline.simulation.scenario import Step
from wakeline.simulation.search import edits, rewriting
from wakeline.simulation.search.baselines import Baseline
from wakeline.simulation.search.edits import Edit
from wakeline.simulation.search.judge import Finding, Judge
from wakeline.simulation.trace import Failure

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
        resources = ALWAYS_SERVED | scenario.resources_of(controllers)
        self._entries = rewriting.as_entries(install.steps, resources)
        models = {each.kind.path: each.resource for each in controllers}
        subjects: dict[str, Json] = {}
        for step, entry in zip(install.steps, self._entries, strict=True):
            if step.place.resource in models:
                subjects.setdefault(step.place.resource, entry.manifest)
        self._subjects = list(subjects.values())
        """The first manifest of each controlled kind."""
        self._edits = [
            (x, edit) for path, x in subjects.items() for edit in edits.of(x, models[path])
        ]
        # What a controller reads may change too, such as a Secret that is rotated.
        read = {x.__kind__.path for c in controllers for x in (*c.reads, *c.followed, *c.writes)}
        self._edits[:0] = [
            (entry.manifest, edit)
            for step, entry in zip(install.steps, self._entries, strict=True)
            if step.place.resource in read - models.keys()
            for edit in edits.of_entries(entry.manifest)
        ]
        self._effects: dict[str, bool] = {}
        """By field, whether any edit of it has changed anything."""
        self._unguarded: dict[str, str] = {}
        """By field, how a value fails that neither the model nor the controller refuses."""
        self._too_large: list[str] = []
        self.edits_left = len(self._edits)

    def scenarios(self) -> Iterator[Judged]:
        for manifest in self._subjects:
            deletion = Entry(manifest, "delete")
            for entries in ([deletion], [deletion, Entry(manifest)]):
                yield self._judged(self._baseline(*entries))
        for manifest, edit in self._edits:
            self.edits_left -= 1
            try:
                yield from self._of_edit(Entry(manifest), edit)
            except TooLarge:
                self._too_large.append(f"{edit.field} of {edit.trial.value}")

    def warnings(self) -> Iterator[str]:
        yield from (f"an edit of {field} changes nothing" for field in self._idle_fields())
        yield from (f"a {each} makes too many objects to try" for each in self._too_large)
        for field, failure in islice(self._unguarded.items(), _SHOWN):
            yield f"the model allows a {field} that fails: {failure}"
        if more := list(self._unguarded)[_SHOWN:]:
            yield f"the model also allows values that fail in {', '.join(more)}"

    def _idle_fields(self) -> list[str]:
        """Those whose edits have all changed nothing. Of nested ones, the outermost."""
        busy = [field for field, has_effect in self._effects.items() if has_effect]
        idle = [x for x in self._effects if not any(f"{y}.".startswith(f"{x}.") for y in busy)]
        return [x for x in idle if not any(x.startswith(f"{other}.") for other in idle)]

    def _of_edit(self, original: Entry, edit: Edit) -> Iterator[Judged]:
        limit = None
        if type(edit.trial.value) is int and edit.trial.value > _A_FEW:
            limit = len(self._install.ending.objects) + _MORE_OBJECTS
        edited = self._baseline(Entry(edit.manifest), max_objects=limit)
        fresh = self._baselines.fresh(edited)
        if edited.ending.evidence.refusals or fresh is None or edited is self._install:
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
        field = f"{original.manifest['kind']} {edit.field}"
        is_of_spec = original.manifest in self._subjects and edit.path[0] != "metadata"
        if not is_of_spec or self._effects.get(field):
            return
        has_effect = any(self._differ(self._install.ending, each.ending) for each in runs)
        if not has_effect and any(each.cleaner for each in self._baselines.controllers):
            deletion = Entry(original.manifest, "delete")  # It may be a policy for the clean-up.
            edited = self._baseline(Entry(edit.manifest), deletion)
            has_effect = self._differ(self._baseline(deletion).ending, edited.ending)
        if has_effect or edit.trial.value not in ({}, [{}]):  # An empty part asks for nothing.
            self._effects[field] = has_effect

    def _differ(self, install: Ending, ending: Ending) -> bool:
        """In anything beyond their manifests."""
        usual, done = ({mark.what for mark in each.evidence.marks} for each in (install, ending))
        if ending.evidence.failures or done - usual:
            return True
        kinds = {each.kind.name for each in self._baselines.controllers}
        found = self._baselines.compare(install, ending, self._baselines.by_chance)
        return any(
            each.field.kind not in kinds or each.field.path.startswith(("status", "metadata"))
            for each in found
        )

    def _baseline(self, *more: Entry, max_objects: int | None = None) -> Baseline:
        entries = [*self._entries, *(each for entry in more for each in (SETTLE, entry))]
        steps = scenario.from_entries(entries, self._baselines.controllers)
        return self._baselines.of(steps, self._install.options, max_objects)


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
