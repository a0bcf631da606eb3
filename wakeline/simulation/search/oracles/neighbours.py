"""Neighbours do not matter: an object ends as it would alone.

That deleting one leaves the other whole follows from `history`.
"""

import re
from collections.abc import Set

from wakeline._internal.objects.documents import ABSENT
from wakeline.errors import AlreadyExists
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.ending import Ending
from wakeline.simulation.search.baselines import Baseline, Baselines
from wakeline.simulation.search.comparison import Difference
from wakeline.simulation.search.oracles.problems import Problem
from wakeline.simulation.trace import Failure

_NUMBERED = re.compile(r"(\([a-z ]+|\[redacted) \d+")
"""Drawn values and secrets are numbered by where they are used, which a neighbour shifts."""


def check(baselines: Baselines, baseline: Baseline) -> list[Problem]:
    ending = baseline.ending
    places = {step.place for step in baseline.steps if step.is_of_a_neighbour}
    if not places or knows_of(ending, places):
        return []
    namespaces = {each.name for each in places if each.resource == "v1/namespaces"}
    names = {each[1:] for each in places}
    steps = [
        x for x in baseline.steps if x.place not in places and x.place.namespace not in namespaces
    ]
    if not any(step.action == "create" for step in steps):
        return []
    alone = baselines.of(steps, baseline.options)
    if alone.ending.evidence.refusals:
        return []

    def differences() -> list[Difference]:
        found = baselines.compare(alone.ending, ending, baselines.by_any_way)
        there = {_unnumbered(each.name) for each in found if each.is_extra}
        return [each for each in found if not _is_kept(each, there)]

    found = baselines.beyond_chance(baseline, differences)
    failures = [x for x in ending.evidence.failures if (x.key.namespace, x.key.name) not in names]
    before = {each.message for each in alone.ending.evidence.failures}
    details = [str(each) for each in failures if each.message not in before]
    details += (each.line for each in found)
    return [
        Problem("it ends unlike a run without its neighbours", details, "depends_on_neighbours()")
    ] * bool(found)


def knows_of(ending: Ending, places: Set[Place]) -> bool:
    """Whether another object's reconcile has looked at one of these, as an allocator would."""
    names = {each[1:] for each in places}
    seen = ending.evidence.trace.conduct.seen.items()
    return any(read & places for key, read in seen if (key.namespace, key.name) not in names)


def is_a_clash(failure: Failure) -> bool:
    """Two objects want a child of the same name."""
    reason = getattr(failure.error, "reason", "")
    return reason == "NameTaken" or isinstance(failure.error, AlreadyExists)


def _is_kept(difference: Difference, there: Set[str]) -> bool:
    """The neighbours may add objects, and add to one that is shared."""
    expected, got = difference.expected, difference.got
    if expected is ABSENT:
        return not difference.field.path.startswith(("spec", "status"))
    if got is ABSENT:
        is_a_thing = isinstance(expected, str) and not difference.field.path
        name = _unnumbered(difference.name)
        return name in there or (is_a_thing and any(_words(name) < _words(x) for x in there))
    if isinstance(expected, list) and isinstance(got, list):
        return len(got) > len(expected) and not difference.field.path.startswith("status")
    return _unnumbered(str(expected)) == _unnumbered(str(got)) or (
        isinstance(got, str) and isinstance(expected, str) and _words(expected) < _words(got)
    )


def _unnumbered(text: str) -> str:
    return _NUMBERED.sub(r"\1", text)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\w./:-]+", text))
