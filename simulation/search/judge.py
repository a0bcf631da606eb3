"""What is wrong with a run, by itself and beside the runs that it should end like.

A problem is a line, and the lines that follow it, indented, are its details.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from wakeline._internal import field_paths
from wakeline._internal.documents import Json
from wakeline.controller import Controller
from wakeline.errors import describe
from wakeline.simulation.apiserver.storage import PODS
from wakeline.simulation.ending import Ending
from wakeline.simulation.faults import Fault
from wakeline.simulation.run import Options, simulate
from wakeline.simulation.scenario import Step, resources_of
from wakeline.simulation.search import comparison, rewriting
from wakeline.simulation.search.comparison import Difference
from wakeline.simulation.search.views import SetAside
from wakeline.simulation.trace import Failure, Field

Invariant = Callable[[Ending], object]
"""It fails by raising, or by returning `False`."""

_MOST_REPEATS = 6
"""A choice between two comes out the same in all of them once in 64 times."""
_SHOWN = 10
_TAMPERING = ("delete-child", "edit-child")
_MAY_TAKE_ANOTHER_WAY = ("lose-store", "lose-log", "skip", "stale", "lag")


@dataclass
class Baseline:
    """A scenario, with its undisturbed run."""

    steps: Sequence[Step]
    options: Options
    ending: Ending
    depends_on_order: bool
    """It may rightly end otherwise if the controller misses a step."""
    needs_shortening: bool
    repeats: int = 0


@dataclass
class Judge:
    controllers: Sequence[Controller[Any]]
    until: float | None = None
    warnings: dict[str, None] = field(default_factory=dict)
    """In the order in which they came."""

    def __post_init__(self) -> None:
        self._by_chance = SetAside()
        self._on_schedule = SetAside()
        self._by_history = SetAside(frozenset(_declared(self.controllers)))
        self._sees_pods = PODS in resources_of(self.controllers)
        self._baselines: dict[str, Baseline] = {}
        self._drawn: set[str] = set()

    def baseline(self, steps: Sequence[Step], like: Options | None = None) -> Baseline:
        options = replace(like or Options(), until=self.until)
        if (name := repr(steps)) not in self._baselines:
            ending = simulate(steps, self.controllers, options)
            evidence = ending.evidence
            has_schedule = evidence.is_scheduled and not (options.is_scheduled or ending.problems)
            if has_schedule:
                self._on_schedule |= SetAside(frozenset(evidence.on_schedule))
                options = replace(options, is_scheduled=True)
            self._by_chance |= SetAside(frozenset(evidence.restless))
            self._baselines[name] = Baseline(
                steps, options, ending, self._edits_history(steps), has_schedule
            )
        return self._baselines[name]

    def shortened(self, baseline: Baseline) -> Baseline:
        """With as few of its timers followed as the runs with faults will have."""
        if baseline.needs_shortening:
            baseline.needs_shortening = False
            baseline.ending = simulate(baseline.steps, self.controllers, baseline.options)
        return baseline

    def fresh(self, baseline: Baseline) -> Baseline | None:
        steps = rewriting.fresh_install(baseline.steps)
        return self.baseline(steps, baseline.options) if steps else None

    def run(self, baseline: Baseline, faults: tuple[Fault, ...]) -> Ending:
        return simulate(baseline.steps, self.controllers, replace(baseline.options, faults=faults))

    def learn_schedule(self, baseline: Baseline) -> None:
        """A run up to a time does not show which of its changes are a schedule's."""
        ending = simulate(baseline.steps, self.controllers)
        self._on_schedule |= SetAside(frozenset(ending.evidence.on_schedule))

    def repeat(self, baseline: Baseline) -> None:
        """Run it again with other luck, and set aside what then differs."""
        baseline.repeats += 1
        options = replace(baseline.options, luck=baseline.repeats)
        again = simulate(baseline.steps, self.controllers, options)
        self._drawn.update(again.evidence.trace.drawn.values())
        found = self._compare(baseline.ending, again, self._aside())
        if elsewhere := {x.field.kind for x in found if not x.field.path} - {
            *again.evidence.holdings
        }:
            self._by_chance |= SetAside(unnamed=frozenset(elsewhere))
            found = self._compare(baseline.ending, again, self._aside())
        self._by_chance |= SetAside(frozenset(each.field for each in found))

    def by_itself(self, ending: Ending) -> list[str]:
        """What any simulation is held to."""
        problems = list(ending.problems)
        controlled = {each.kind.path for each in self.controllers}
        if not any(resource in controlled for _, resource, *_ in ending.objects):
            held = ending.evidence.holdings.items()
            left = (x for name, items in held if not self._by_history.covers(name) for x in items)
            problems += (f"every object is gone, but this is left: {each}" for each in left)
        return _scrubbed(problems, ending)

    def unlike_fresh(self, baseline: Baseline) -> list[str]:
        fresh = None if baseline.depends_on_order else self.fresh(baseline)
        if fresh is None or fresh is baseline or fresh.ending.evidence.refusals:
            return []
        found = self._differences(fresh.ending, baseline, baseline.ending, is_same_way=False)
        for each in (each for each in found if each.is_in_credentials):
            self.warn(f"{each.line.partition(': expected')[0]} does not follow an edit")
        lines = [each.line for each in found if not each.is_in_credentials]
        headline = "it ends unlike a fresh install of its last manifests"
        return _scrubbed(_detailed(headline, lines), baseline.ending, fresh.ending)

    def unlike_undisturbed(
        self, baseline: Baseline, ending: Ending, faults: tuple[Fault, ...]
    ) -> list[str]:
        undisturbed, was_behind = baseline.ending, ending.evidence.was_behind
        if self.until is not None:  # A worker that is down misses runs of a schedule.
            was_behind |= any(each.kind.startswith(("outage", "skip", "lag")) for each in faults)
        if was_behind and baseline.depends_on_order:
            return []
        problems = [] if undisturbed.evidence.failures else failing(ending.evidence.failures)
        found = self._differences(undisturbed, baseline, ending, is_same_way=not was_behind)
        lines = [each.line for each in found if not each.is_in_credentials]
        problems += _detailed("it ends unlike the undisturbed run", lines)
        kinds = {each.kind for each in faults}
        if not (undisturbed.evidence.was_behind or kinds & {*_TAMPERING, "handover"}):
            aside = self._aside() | self._on_schedule | self._by_history
            skips_count = not was_behind and kinds.isdisjoint(_MAY_TAKE_ANOTHER_WAY)
            lines = comparison.on_the_way(undisturbed, ending, aside, skips_count=skips_count)
            problems += _detailed("it takes another way than the undisturbed run", lines)
        return _scrubbed(problems, ending, undisturbed)

    def has_any_effect(self, before: Baseline, after: Baseline) -> bool:
        """Whether the two end with any difference, beyond their manifests."""
        kinds = {each.kind.name for each in self.controllers}
        if (
            after.ending.evidence.failures
            or after.ending.evidence.marks.keys() - before.ending.evidence.marks.keys()
        ):
            return True
        found = self._compare(before.ending, after.ending, self._by_chance)
        return any(
            x.field.kind not in kinds or x.field.path.startswith(("status", "metadata"))
            for x in found
        )

    def warn(self, *warnings: str) -> None:
        self.warnings.update(dict.fromkeys(warnings))

    def notes(self) -> list[str]:
        """What was not compared."""
        values = {"secret": "generated secrets", "id": "ids that a service chose"}
        names = [f"the names of each {kind}" for kind in sorted(self._by_chance.unnamed)]
        chance = [*(values[x] for x in sorted(self._drawn)), *names, *_named(self._by_chance)]
        notes = [f"set aside, since it differs by chance: {', '.join(chance)}"] if chance else []
        if self._on_schedule.fields and self.until is None:
            notes.append(
                f"set aside, since it changes on a timer for ever: "
                f"{', '.join(_named(self._on_schedule))}. To compare that too, run until a time"
            )
        return notes

    def _aside(self) -> SetAside:
        return self._by_chance | self._on_schedule if self.until is None else self._by_chance

    def _differences(
        self, expected: Ending, baseline: Baseline, got: Ending, *, is_same_way: bool
    ) -> list[Difference]:
        """Before any counts, the baseline is repeated until chance is an unlikely cause."""
        while True:
            aside = self._aside()
            if not is_same_way:
                aside |= self._by_history | self._on_schedule
            found = self._compare(expected, got, aside, spare_retained=got is baseline.ending)
            if not found or baseline.repeats >= _MOST_REPEATS:
                return found
            self.repeat(baseline)

    def _compare(
        self, expected: Ending, got: Ending, aside: SetAside, *, spare_retained: bool = False
    ) -> list[Difference]:
        return comparison.of_ends(
            expected, got, aside, sees_pods=self._sees_pods, spare_retained=spare_retained
        )

    def _edits_history(self, steps: Sequence[Step]) -> bool:
        """Whether a step edits a field that is declared to make the outcome depend on history."""
        last_deletion = {x.place: n for n, x in enumerate(steps) if x.action == "delete"}
        lasting = [x for n, x in enumerate(steps) if n > last_deletion.get(x.place, -1)]
        return any(
            not history.paths or any(_touches(step.body, path) for path in history.paths)
            for controller in self.controllers
            for history in controller.histories
            if getattr(history.subject, "__kind__", None) == controller.kind
            for step in lasting
            if step.action == "patch" and step.place.resource == controller.kind.path
        )


def failing(failures: Iterable[Failure]) -> list[str]:
    return _detailed("it keeps failing", [*dict.fromkeys(map(str, failures))])


def broken(invariants: Sequence[Invariant], ending: Ending) -> list[str]:
    problems = []
    for invariant in invariants:
        name = getattr(invariant, "__name__", "an invariant")
        try:
            if invariant(ending) is False:
                problems.append(f"{name} does not hold")
        except Exception as error:
            problems.append(f"{name} does not hold: {describe(error)}")
    return _scrubbed(problems, ending)


def _detailed(headline: str, lines: list[str]) -> list[str]:
    more = [f"and {len(lines) - _SHOWN} more"] if len(lines) > _SHOWN else []
    return [f"{headline}:", *(f"  {each}" for each in lines[:_SHOWN] + more)] if lines else []


def _scrubbed(lines: list[str], *endings: Ending) -> list[str]:
    for ending in endings if lines else ():
        lines = ending.evidence.trace.redactor.scrub(lines)
    return lines


def _declared(controllers: Sequence[Controller[Any]]) -> Iterable[Field]:
    for history in (history for each in controllers for history in each.histories):
        kind = getattr(history.subject, "__kind__", None)
        name = kind.name if kind else history.subject.__name__
        yield from (Field(name, path) for path in history.paths or [""])


def _touches(patch: Json, path: str) -> bool:
    value: Any = patch
    for step in field_paths.steps(path):
        if not isinstance(value, dict):
            return True  # A list is replaced as a whole, and a null removes all below it.
        if step not in value:
            return False
        value = value[step]
    return True


def _named(aside: SetAside) -> list[str]:
    whole = {each.kind for each in aside.fields if not each.path}
    fields = (each for each in sorted(aside.fields) if each.kind not in whole)
    return [*(f"all of {kind}" for kind in sorted(whole)), *(" ".join(each) for each in fields)]
