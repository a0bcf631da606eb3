"""The undisturbed runs of one search, and what they show to differ by chance or by the clock."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from wakeline.controller import Controller
from wakeline.simulation.apiserver.storage import PODS
from wakeline.simulation.ending import Ending
from wakeline.simulation.faults import Fault
from wakeline.simulation.incident import Incident
from wakeline.simulation.run import Options, simulate
from wakeline.simulation.scenario import Step, resources_of
from wakeline.simulation.search import comparison, rewriting
from wakeline.simulation.search.comparison import Difference
from wakeline.simulation.search.views import SetAside


@dataclass
class Baseline:
    """A scenario, with its undisturbed run."""

    steps: Sequence[Step]
    options: Options
    ending: Ending
    repeats: int = 0


class Baselines:
    def __init__(
        self, controllers: Sequence[Controller[Any]], until: float | None, incident: Incident
    ) -> None:
        self.incident = incident
        self.controllers = controllers
        self.until = until
        self.by_chance = SetAside()
        self.on_schedule = SetAside()
        self._sees_pods = PODS in resources_of(controllers)
        self._known: dict[str, Baseline] = {}
        self._drawn: set[str] = set()
        self._times: set[str] = set()

    @property
    def never_compared(self) -> SetAside:
        return self.by_chance | self.on_schedule if self.until is None else self.by_chance

    def of(
        self, steps: Sequence[Step], like: Options | None = None, max_objects: int | None = None
    ) -> Baseline:
        """`like` are the options of the baseline that this one is derived from."""
        if (name := repr(steps)) not in self._known:
            self._known[name] = baseline = self._run(steps, like, max_objects)
            restless = baseline.ending.evidence.restless
            self.by_chance |= SetAside(frozenset(x for x in restless if restless[x] != "time"))
            self._times.update(" ".join(x) for x in restless if restless[x] == "time")
        return self._known[name]

    def fresh(self, baseline: Baseline) -> Baseline | None:
        steps = rewriting.fresh_install(baseline.steps)
        return self.of(steps, baseline.options) if steps else None

    def disturbed(self, baseline: Baseline, faults: tuple[Fault, ...]) -> Ending:
        return simulate(baseline.steps, self.controllers, replace(baseline.options, faults=faults))

    def repeat(self, baseline: Baseline) -> None:
        """Run it again with other luck, and set aside what then differs."""
        baseline.repeats += 1
        first, options = baseline.ending, replace(baseline.options, luck=baseline.repeats)
        again = simulate(baseline.steps, self.controllers, options)
        self._drawn.update(again.evidence.trace.drawn.values.values())
        if any("generateName" in each["metadata"] for each in again.objects.values()):
            self._drawn.add("generated name")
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

    def warnings(self) -> list[str]:
        whole = sorted(each.kind for each in self.by_chance.fields if not each.path)
        return [
            f"nothing of {kind} is compared, since it differs from run to run" for kind in whole
        ]

    def notes(self) -> list[str]:
        """What was not compared."""
        chance = [f"each {noun}" for noun in sorted(self._drawn)]
        chance += (f"the name of each {kind}" for kind in sorted(self.by_chance.unnamed))
        chance += _named(self.by_chance)
        chance += (f"the time in {field}" for field in sorted(self._times))
        notes = (
            [f"not compared, since it differs from run to run: {', '.join(chance)}"]
            if chance
            else []
        )
        if self.on_schedule.fields and self.until is None:
            notes.append(
                "not compared, since a timer keeps changing it: "
                f"{', '.join(_named(self.on_schedule))}. To compare that too, run until a time"
            )
        return notes

    def _run(
        self, steps: Sequence[Step], like: Options | None, max_objects: int | None
    ) -> Baseline:
        """Only a run with no end in time shows whether there is a schedule, so that comes first."""
        is_scheduled = bool(like and like.is_scheduled)
        if not is_scheduled and (like is None or self.until is None):
            ending = simulate(
                steps, self.controllers, Options(max_objects=max_objects, incident=self.incident)
            )
            if is_scheduled := ending.evidence.is_scheduled and not ending.problems:
                self.on_schedule |= SetAside(frozenset(ending.evidence.on_schedule))
            elif self.until is None:
                return Baseline(steps, Options(incident=self.incident), ending)
        options = Options(until=self.until, is_scheduled=is_scheduled, incident=self.incident)
        ending = simulate(steps, self.controllers, replace(options, max_objects=max_objects))
        return Baseline(steps, options, ending)


def _named(aside: SetAside) -> list[str]:
    whole = {each.kind for each in aside.fields if not each.path}
    fields = (each for each in sorted(aside.fields) if each.kind not in whole)
    return [*(f"all of {kind}" for kind in sorted(whole)), *(" ".join(each) for each in fields)]
