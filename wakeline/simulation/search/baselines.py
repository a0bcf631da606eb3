"""The undisturbed runs of a search, and what they show to differ by chance or by the clock."""

from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, TypeVar

from wakeline.controller import Controller
from wakeline.simulation.apiserver.storage import PODS
from wakeline.simulation.ending import Ending
from wakeline.simulation.faults import Fault
from wakeline.simulation.incident import Incident
from wakeline.simulation.run import Options, simulate
from wakeline.simulation.scenario import Step, resources_of
from wakeline.simulation.search import comparison, intent, rewriting, vocabulary
from wakeline.simulation.search.comparison import Difference
from wakeline.simulation.search.views import SetAside

T = TypeVar("T")

_MOST_REPEATS = 6
"""A choice between two comes out the same in all of them once in 64 times."""
_REMEMBERED = 150
_OF_A_RUN = 6
"""The work of starting and ending one, in reconciles."""


@dataclass(frozen=True, eq=False)
class Baseline:
    """A scenario, with its undisturbed run."""

    steps: Sequence[Step]
    options: Options
    ending: Ending


class Baselines:
    def __init__(
        self, controllers: Sequence[Controller[Any]], until: float | None, incident: Incident
    ) -> None:
        self.incident = incident
        self.controllers = controllers
        self.until = until
        self.by_chance = SetAside()
        self.on_schedule = SetAside()
        self.by_history = intent.declared(controllers)
        self.vocabulary = vocabulary.of(controllers)
        self.max_objects: int | None = None
        self.work = 0
        """Of the runs that were asked for, whether or not they were remembered."""
        self.probes_hit: set[int] = set()
        """The probed code adds to this."""
        self.hits: frozenset[int] = frozenset()
        """Of the same runs as `work`."""
        self._sees_pods = PODS in resources_of(controllers)
        self._endings: dict[str, tuple[Ending, frozenset[int]]] = {}
        self._known: dict[str, Baseline] = {}
        self._repeats = Counter[Baseline]()
        self._drawn: frozenset[str] = frozenset()
        self._times: frozenset[str] = frozenset()

    def branch(self) -> "Baselines":
        """For one trial. What that learns stays its own, so that no verdict depends on another."""
        other = copy(self)
        other.work, other._known, other._repeats = 0, dict(self._known), self._repeats.copy()
        return other

    @property
    def never_compared(self) -> SetAside:
        return self.by_chance | self.on_schedule if self.until is None else self.by_chance

    @property
    def by_any_way(self) -> SetAside:
        """What two runs need not agree on, if they have not gone through the same states."""
        return self.by_chance | self.on_schedule | self.by_history

    def of(self, steps: Sequence[Step], like: Options | None = None) -> Baseline:
        """`like` are the options of the baseline that this one is derived from."""
        if (name := repr(steps)) not in self._known:
            self._known[name] = baseline = self._run(steps, like)
            restless = baseline.ending.evidence.restless
            self.by_chance |= SetAside(frozenset(x for x in restless if restless[x] != "time"))
            self._times |= {" ".join(x) for x in restless if restless[x] == "time"}
        return self._known[name]

    def fresh(self, baseline: Baseline) -> Baseline | None:
        steps = rewriting.fresh_install(baseline.steps, self.controllers)
        return self.of(steps, baseline.options) if steps else None

    def aged(self, fresh: Baseline, like: Ending) -> Baseline:
        """The fresh install again, with each object at the generation that it has in `like`."""

        def aged(step: Step) -> Step:
            resource, namespace, name = step.place
            stored = like.objects.get((step.cluster, resource, namespace, name), {})
            metadata = stored.get("metadata", {})
            return replace(step, generation=metadata.get("generation", 1))

        return self.of([aged(step) for step in fresh.steps], fresh.options)

    def first_install(self, baseline: Baseline) -> Ending:
        """Of the creations that it begins with."""
        creations = list(takewhile(lambda step: step.action == "create", baseline.steps))
        return (self.of(creations, baseline.options) if creations else baseline).ending

    def disturbed(self, baseline: Baseline, faults: tuple[Fault, ...]) -> Ending:
        return self._simulate(baseline.steps, replace(baseline.options, faults=faults))

    def measured(self, baseline: Baseline) -> Ending:
        """It is run again, now that the code has probes."""
        self.probes_hit.clear()
        options = replace(baseline.options, hits=self.probes_hit)
        ending = simulate(baseline.steps, self.controllers, options)
        self.work, self.hits = self.work + _work_of(ending), frozenset(self.probes_hit)
        return ending

    def beyond_chance(self, baseline: Baseline, differences: Callable[[], list[T]]) -> list[T]:
        """Before any counts, the baseline is repeated until chance is an unlikely cause."""
        while (found := differences()) and self._repeats[baseline] < _MOST_REPEATS:
            self.repeat(baseline)
        return found

    def repeat(self, baseline: Baseline) -> None:
        """Run it again with other luck, and set aside what then differs."""
        self._repeats[baseline] += 1
        first, options = baseline.ending, replace(baseline.options, luck=self._repeats[baseline])
        again = self._simulate(baseline.steps, options)
        self._drawn |= set(again.evidence.trace.drawn.values.values())
        if any("generateName" in each["metadata"] for each in again.objects.values()):
            self._drawn |= {"generated name"}
        aside = self.never_compared
        unnamed = {x.field.kind for x in self.compare(first, again, aside) if not x.field.path}
        ours, theirs = (
            {x[:2] for x in comparison.marks_of(each, aside)} for each in (first, again)
        )
        unnamed |= {subject for subject, _ in ours ^ theirs}
        self.by_chance |= SetAside(unnamed=frozenset(unnamed - again.evidence.holdings.keys()))
        found = self.compare(first, again, self.never_compared)
        self.by_chance |= SetAside(frozenset(each.field for each in found))

    def compare(
        self, expected: Ending, got: Ending, aside: SetAside, *, spare_retained: bool = False
    ) -> list[Difference]:
        return comparison.of_ends(
            expected, got, aside, sees_pods=self._sees_pods, spare_retained=spare_retained
        )

    def scrub(self, lines: list[str]) -> list[str]:
        """Without the sensitive values of any run, since a difference quotes two."""
        for each in self._known.values() if any(lines) else ():
            lines = each.ending.scrub(lines)
        return lines

    def warnings(self) -> list[str]:
        whole = sorted(each.kind for each in self.by_chance.fields if not each.path)
        return [
            f"nothing of {kind} is compared, since it differs from run to run" for kind in whole
        ]

    def left_to_chance(self) -> list[str]:
        chance = [f"each {noun}" for noun in sorted(self._drawn)]
        chance += (f"the name of each {kind}" for kind in sorted(self.by_chance.unnamed))
        chance += _named(self.by_chance)
        return chance + [f"the time in {field}" for field in sorted(self._times)]

    def left_to_timers(self) -> list[str]:
        return _named(self.on_schedule) if self.until is None else []

    def _run(self, steps: Sequence[Step], like: Options | None) -> Baseline:
        """Only a run with no end in time shows whether there is a schedule, so that comes first."""
        is_scheduled = bool(like and like.is_scheduled)
        options = Options(
            max_objects=self.max_objects,
            incident=self.incident,
            looks_ahead="now" in self.vocabulary,
        )
        if not is_scheduled and (like is None or self.until is None):
            ending = self._simulate(steps, options)
            if is_scheduled := ending.evidence.is_scheduled and not ending.problems:
                self.on_schedule |= SetAside(frozenset(ending.evidence.on_schedule))
            elif self.until is None:
                return Baseline(steps, options, ending)
        options = replace(options, until=self.until, is_scheduled=is_scheduled)
        return Baseline(steps, options, self._simulate(steps, options))

    def _simulate(self, steps: Sequence[Step], options: Options) -> Ending:
        name = repr((steps, options.until, options.luck, options.is_scheduled, options.faults))
        if (known := self._endings.pop(name, None)) is None:
            self.probes_hit.clear()
            ending = simulate(steps, self.controllers, replace(options, hits=self.probes_hit))
            known = ending, frozenset(self.probes_hit)
        if not options.faults:
            self._endings[name] = known
        ending, self.hits = known[0], self.hits | known[1]
        if len(self._endings) > _REMEMBERED:
            del self._endings[next(iter(self._endings))]
        self.work += _work_of(ending)
        return ending


def _work_of(ending: Ending) -> int:
    """It stands for time, and is the same on any machine."""
    return _OF_A_RUN + ending.evidence.trace.conduct.visits + len(ending.records) // 2


def _named(aside: SetAside) -> list[str]:
    whole = {each.kind for each in aside.fields if not each.path}
    fields = (each for each in sorted(aside.fields) if each.kind not in whole)
    return [*(f"all of {kind}" for kind in sorted(whole)), *(" ".join(each) for each in fields)]
