"""What goes to a worker, and what comes back. It is plain data, so that it can be pickled."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from wakeline._internal.objects.documents import Json
from wakeline.simulation import readings
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.ending import Ending
from wakeline.simulation.faults import Fault, Occasion
from wakeline.simulation.manifests import Entry
from wakeline.simulation.search.report import Report


@dataclass(frozen=True)
class Sight:
    """What the controller was seen to do in one run."""

    works: bool
    missed: tuple[Place, ...]
    lists: tuple[tuple[str, str, str], ...]
    """The kind's path, the namespace and the selector of each."""
    children: tuple[Json, ...]
    """As someone else might have made them."""
    traits: frozenset[str]
    """What tells the run from others that have taken the same branches."""

    @staticmethod
    def of(ending: Ending, *, works: bool) -> "Sight":
        conduct, children = ending.evidence.trace.conduct, []
        for place, body in ending.evidence.sent.items():
            names = {"name": place.name} | (
                {"namespace": place.namespace} if place.namespace else {}
            )
            children += [body | {"metadata": names}] if place.name else []
        return Sight(
            works,
            tuple(conduct.missed),
            tuple(conduct.lists),
            tuple(children),
            frozenset(_traits(ending)),
        )


def _traits(ending: Ending) -> Iterator[str]:
    counts = Counter((x["kind"], place[2] == "default") for place, x in ending.objects.items())
    for (kind, is_at_home), count in counts.items():
        yield f"{kind} {is_at_home} {min(count, 2)}"
    for each in ending.objects.values():
        conditions = readings.conditions(each).items()
        yield from (f"{each['kind']} {name} {x.get('reason')}" for name, x in conditions)
    yield from (f"{type(each.error)} {each.source}" for each in ending.evidence.failures)


@dataclass(frozen=True)
class Trial:
    number: int
    scenario: tuple[Entry, ...] | None
    """`None` for the author's own."""
    faults: tuple[Fault, ...]
    without_edit: tuple[Entry, ...] | None = None
    """Given if the scenario edits a field that is not yet known to have any effect."""


@dataclass
class Outcome:
    work: int = 0
    report: Report | None = None
    hits: frozenset[int] = frozenset()
    """The probes of the branches that it took."""
    sight: Sight | None = None
    """`None` if a step was refused."""
    occasions: Sequence[Occasion] = ()
    """Empty if faults are not to be tried on it."""
    length: float = 1
    """Of its run, in runs of the author's scenario."""
    has_effect: bool | None = None
    warnings: list[str] = field(default_factory=list)
    left_to_chance: list[str] = field(default_factory=list)
    left_to_timers: list[str] = field(default_factory=list)
