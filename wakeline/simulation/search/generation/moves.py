"""The scenarios that are one move away from a given one.

A move adds a step, or changes how the scenario began. What can be moved comes from the manifests
and from what the controller was seen to do with them, so sequences of any length follow.
"""

import random
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from wakeline._internal.objects.documents import Json, merge_patch, patched
from wakeline.simulation.manifests import SETTLE, Entry
from wakeline.simulation.search import intent
from wakeline.simulation.search.generation import edits, newcomers
from wakeline.simulation.search.generation.constants import Constants
from wakeline.simulation.search.generation.edits import Edit
from wakeline.simulation.search.generation.values import Hints
from wakeline.simulation.search.outcomes import Sight
from wakeline.simulation.search.samples import Name, Samples, live, tidied

Scenario = tuple[Entry, ...]

_COMBINATIONS = 8
_WORKLOADS = ("Deployment", "StatefulSet", "PersistentVolumeClaim", "Pod", "Job")


@dataclass(frozen=True)
class Move:
    family: str
    key: Hashable
    """Equal for much the same move from another scenario."""
    make: Callable[[], Sequence[Entry]]
    rarity: float = 0
    field: str = ""
    """The one that it edits, with its kind, if that should have an effect."""
    instead: "Move | None" = None
    """To be tried if a step is refused."""
    is_last: bool = False
    """No move or fault follows it."""
    is_idle: bool = False
    """It should make no difference, so it is continued only if it does."""


class Moves:
    def __init__(self, samples: Samples, constants: Constants, chance: random.Random) -> None:
        self._samples = samples
        self._constants = constants
        self._chance = chance
        self._declared_kinds = {
            x.__kind__.name for each in samples.controllers for x in each.models
        }
        self._edits: dict[str, list[Edit]] = {}

    def of(self, scenario: Scenario, sight: Sight, last: Hashable) -> Iterator[Move]:
        """`last` is the key of the move that led to the scenario."""
        objects = live(scenario)
        yield from _going_back(scenario, objects, last)
        yield from self._corrections(scenario, objects, sight, last)
        yield from self._reversals(scenario, objects, last)
        yield from self._deletions(scenario, objects)
        yield from self._supplies(scenario, objects, sight)
        for name in (each for each in objects if each.kind in self._declared_kinds):
            yield from self._edits_of(scenario, objects, name)
        if sight.works:
            yield from self._absences(scenario, objects)
            yield from self._company(scenario, objects)
            yield from self._trouble(scenario, objects, sight)

    def _corrections(
        self, scenario: Scenario, objects: dict[Name, Json], sight: Sight, last: Hashable
    ) -> Iterator[Move]:
        """An object that began otherwise becomes like its sample."""
        for name, sample in live(self._samples.entries).items():
            versions = [x for x in scenario if x.manifest and Name.of(x.manifest) == name]
            if len(versions) == 1 and objects.get(name) != sample:
                key, rarity = ("undo", "to the sample", last), 0.3 * sight.works
                yield Move("undo", key, partial(_then, scenario, sample), rarity)

    def _reversals(
        self, scenario: Scenario, objects: dict[Name, Json], last: Hashable
    ) -> Iterator[Move]:
        """An earlier edit is undone, and what came after it stays."""
        *earlier, step = scenario
        before = live(earlier)
        for name, sample in live(self._samples.entries).items():
            if step.intent != "apply" or name not in before or before[name] == sample:
                continue
            undone = patched(objects[name], merge_patch(before[name], sample))
            if undone != sample or Name.of(step.manifest) != name:
                rarity = 0.6 * (Name.of(step.manifest) == name)
                key = "undo", "the earlier", last
                yield Move("reversal", key, partial(_then, scenario, undone), rarity)

    def _absences(self, scenario: Scenario, objects: dict[Name, Json]) -> Iterator[Move]:
        """An object comes last, or never."""
        names = [
            Name.of(x.manifest) if x.intent == "apply" or x.intent == "delete" else None
            for x in scenario
        ]
        if any(each.intent == "neighbour" for each in scenario):
            return
        for name in (each for each in dict.fromkeys(names) if each and each.kind != "Namespace"):
            rest = tuple(entry for entry, of in zip(scenario, names, strict=True) if of != name)
            if any(x and x != name and x.kind in self._samples.controlled for x in names):
                yield Move("late", ("never", name), partial(tidied, rest))
                if any(each.cleaner for each in self._samples.controllers):
                    deleting = partial(_then, tidied(rest), *self._deleting_ours(live(rest)))
                    yield Move("delete", ("unmet", name), deleting, is_last=True)
            if name in list(objects)[:-1]:
                yield Move("late", ("late", name), partial(_then, tidied(rest), objects[name]))

    def _edits_of(
        self, scenario: Scenario, objects: dict[Name, Json], name: Name
    ) -> Iterator[Move]:
        manifest, hints = objects[name], self._hints(objects, name)
        schema = self._samples.schema(name.kind)
        if (known := repr((manifest, hints.names))) not in self._edits:
            self._edits[known] = edits.of(manifest, schema, hints)
        possible = self._edits[known]

        def both(
            family: str, key: Hashable, edited: Callable[[], Json], rarity: float, field: str = ""
        ) -> list[Move]:
            """As a later step, and from the start, which is all that an immutable field allows."""
            born = partial(_from_the_start, scenario, manifest, edited)
            at_once = Move("start", ("start", key), born, rarity, field)
            later = Move(family, key, lambda: _then(scenario, edited()), rarity, field, at_once)
            return [later, Move("start", at_once.key, born, rarity + 0.5)]

        sample = live(self._samples.entries).get(name)
        if sample and intent.is_paused(manifest) and not intent.is_paused(sample):
            resuming = merge_patch(manifest, sample)
            for edit in (each for each in possible if each.path[0] != "metadata"):
                steps = partial(_edited_and_resumed, scenario, edit, resuming)
                key: Hashable = "undo", "while paused", edit.field, repr(edit.value)
                yield Move("reversal", key, steps, edit.rarity)
        for edit in possible:
            key = name.kind, edit.field, repr(edit.value)
            field = f"{name.kind} {'.'.join(_declared(edit.path, schema))}"
            is_ours = name.kind in self._samples.controlled and edit.path[0] != "metadata"
            later, born = both("edit", key, partial(_edited, edit), edit.rarity, field * is_ours)
            if edit.path[0] != "metadata" or edit.path[1] in self._samples.vocabulary:
                yield from (later, born)
            elif len(scenario) == len(self._samples.entries):
                yield replace(later, is_idle=True)
        if name.kind not in self._samples.controlled:
            return
        for flips in (False, True):
            full = partial(edits.filled, manifest, schema, hints, flips=flips)
            yield from both("edits", (name.kind, "filled", flips), full, 0)
        if len(least := edits.least_numbers(possible)) > 1:
            yield from both("edits", (name.kind, "least"), partial(_combined, manifest, least), 0)
        likely = [each for each in possible if each.rarity < 1 and each.path[0] != "metadata"]
        for number in range(_COMBINATIONS if len(likely) > 1 else 0):
            chosen = self._chance.sample(likely, min(len(likely), 2 + number % 3))
            key = name.kind, "several", repr(sorted({each.field for each in chosen}))
            yield from both("edits", key, partial(_combined, manifest, chosen), 0.6)
        for place, note in self._constants.notes:
            # Many ask for something once, so taking one away again is no fair test.
            marked = patched(manifest, {"metadata": {place: {note: "true"}}})
            yield Move("edit", (name.kind, note), partial(_then, scenario, marked), is_last=True)

    def _deletions(self, scenario: Scenario, objects: dict[Name, Json]) -> Iterator[Move]:
        def deleting(*names: Name) -> Scenario:
            return _then(scenario, *(Entry(objects[each], "delete") for each in names))

        for name in objects:
            rarity = 0 if name.kind in self._samples.controlled else 0.2
            yield Move("delete", ("delete", name), partial(deleting, name), rarity)
        names = [each for each in objects if each.kind != "Namespace"]
        if len(names) > 1:
            orders = names, names[::-1], self._chance.sample(names, len(names))
            for number, order in enumerate(orders):
                yield Move("delete", ("all", number), partial(deleting, *order), is_last=True)

    def _supplies(
        self, scenario: Scenario, objects: dict[Name, Json], sight: Sight
    ) -> Iterator[Move]:
        """What the controller has looked for comes into being: late, or in good time."""
        hints = self._hints(objects, None)
        for manifest in newcomers.sought(self._samples, objects, sight, hints, self._constants):
            key = "supply", Name.of(manifest)
            yield Move("supply", key, partial(_then, scenario, manifest))
            yield Move("supply", (key, "first"), partial(_inserted, scenario, 0, [Entry(manifest)]))

    def _company(self, scenario: Scenario, objects: dict[Name, Json]) -> Iterator[Move]:
        if len(objects) > 2 * len(self._samples.entries) + 1:
            return
        for key, _, entries in newcomers.copies(self._samples, objects, like=objects):
            yield Move("company", (key, "after"), partial(_then, scenario, *entries))
        for key, entry in newcomers.with_long_names(self._samples, objects):
            yield Move("company", key, partial(_then, scenario, entry), 0.3, is_last=True)
        names = [Name.of(each.manifest) if each.manifest else None for each in scenario]
        originals = live(self._samples.entries)
        for key, original, entries in newcomers.copies(self._samples, objects, like=originals):
            at_first = partial(_inserted, scenario, names.index(original), entries)
            yield Move("company", (key, "before"), at_first)

    def _trouble(
        self, scenario: Scenario, objects: dict[Name, Json], sight: Sight
    ) -> Iterator[Move]:
        """A child's name is taken, or a workload fails."""
        deletions = self._deleting_ours(objects)
        is_alone = all(each.intent != "neighbour" for each in scenario)
        for child in (each for each in sight.children if Name.of(each) not in objects):
            name = Name.of(child)
            if is_alone and name.kind not in (*_WORKLOADS, "Namespace", *self._samples.controlled):
                taken = _inserted(scenario, 0, [Entry(child)])
                for how, steps in (("taken", deletions), ("freed", [Entry(child, "delete")])):
                    yield Move("taken", (how, name), partial(_then, taken, *steps), is_last=True)
            if name.kind in _WORKLOADS:
                failure = Entry(child, "fail")
                at_first = partial(_inserted, scenario, 0, [failure])
                yield Move("failure", ("fails at first", name), at_first)
                if not _runs_once(child):
                    yield Move("failure", ("fails", name), partial(_then, scenario, failure))

    def _deleting_ours(self, objects: dict[Name, Json]) -> list[Entry]:
        controlled = self._samples.controlled
        return [Entry(each, "delete") for name, each in objects.items() if name.kind in controlled]

    def _hints(self, objects: dict[Name, Json], subject: Name | None) -> Hints:
        others = [each for each in objects if each != subject and each.kind != "Namespace"]
        others = [x for x in others if not subject or x.namespace in (subject.namespace, "")]
        namesakes = {
            each.name: tuple(x.name for x in others if x.kind == each.kind and x != each)
            for each in others
        }
        return Hints(
            self._constants.compared,
            namesakes,
            tuple(each.name for each in others),
            self._samples.with_secrets,
        )


def _going_back(scenario: Scenario, objects: dict[Name, Json], last: Hashable) -> Iterator[Move]:
    """The last step is undone: once all has settled, or while it is still being worked on."""
    *earlier, (manifest, action) = scenario
    before = live(earlier).get(Name.of(manifest))
    undoing = Entry(before) if before else None
    if action == "delete" and manifest["kind"] == "Namespace":
        undoing = None
    failures = [each for each in scenario if each.intent in ("fail", "recover")]
    if failures and failures[-1].intent == "fail" and not _runs_once(failures[-1].manifest):
        undoing = Entry(failures[-1].manifest, "recover")
    if undoing and not (isinstance(last, tuple) and last[0] == "undo"):
        yield Move("undo", ("undo", last), partial(_then, scenario, undoing))
        yield Move("haste", ("undo", "at once", last), lambda: (*scenario, undoing), 0.5)
    if earlier[-1:] == [SETTLE] and len(earlier) > len(objects) + 1:
        yield Move("haste", ("haste", last), lambda: (*earlier[:-1], scenario[-1]), 0.5)


def _then(scenario: Scenario, *steps: Entry | Json) -> Scenario:
    entries = (each if isinstance(each, Entry) else Entry(each) for each in steps)
    return *scenario, *(each for entry in entries for each in (SETTLE, entry))


def _inserted(scenario: Scenario, place: int, entries: Sequence[Entry]) -> Scenario:
    return *scenario[:place], *entries, *scenario[place:]


def _declared(path: edits.Path, schema: Json) -> Iterator[str]:
    """The steps of a path, down to the first that is a key of a map."""
    for step in path:
        if isinstance(step, int):
            schema = schema.get("items", {})
        elif step in schema.get("properties", ()):
            schema = schema.get("properties", {}).get(step, {})
            yield step
        else:
            return


def _edited(edit: Edit) -> Json:
    return edit.manifest


def _edited_and_resumed(scenario: Scenario, edit: Edit, resuming: Json) -> Scenario:
    return _then(scenario, edit.manifest, patched(edit.manifest, resuming))


def _combined(manifest: Json, chosen: list[Edit]) -> Json:
    result = manifest
    for edit in chosen:
        result = patched(result, merge_patch(manifest, edit.manifest))
    return result


def _from_the_start(scenario: Scenario, manifest: Json, edited: Callable[[], Json]) -> Scenario:
    name, patch = Name.of(manifest), merge_patch(manifest, edited())
    return tuple(
        Entry(patched(each.manifest, patch), each.intent)
        if each.intent in ("apply", "neighbour") and Name.of(each.manifest) == name
        else each
        for each in scenario
    )


def _runs_once(workload: Json) -> bool:
    policy = workload.get("spec", {}).get("restartPolicy", "Always")
    return bool(workload["kind"] == "Job" or policy != "Always")
