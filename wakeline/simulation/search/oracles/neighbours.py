"""Neighbours do not matter: an object ends as it would alone.

That deleting one leaves the other whole follows from `history`.
"""

import re
from collections.abc import Sequence, Set

from wakeline._internal.objects.documents import ABSENT, without_nulls
from wakeline.errors import AlreadyExists
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.ending import Ending
from wakeline.simulation.scenario import Step
from wakeline.simulation.search import rewriting
from wakeline.simulation.search.baselines import Baseline, Baselines
from wakeline.simulation.search.comparison import Difference
from wakeline.simulation.search.oracles import history
from wakeline.simulation.search.oracles.problems import Problem
from wakeline.simulation.search.samples import scalars
from wakeline.simulation.tampering import ANNOTATION
from wakeline.simulation.trace import Failure

_UNLIKE_ALONE = "it ends unlike a run without its neighbours"
_REMEDY = "depends_on_neighbours()"
_NUMBERED = re.compile(r"(\([a-z ]+|\[redacted) \d+")
"""Drawn values and secrets are numbered by where they are used, which a neighbour shifts."""


def check(baselines: Baselines, baseline: Baseline) -> list[Problem]:
    ending, places = baseline.ending, _neighbours(baseline)
    is_known = knows_of(ending, places)
    # One that is looked at may be meant to count, but not to undo work from another namespace.
    if is_known and not _are_elsewhere(baseline):
        return []
    if (alone := _alone(baselines, baseline)) is None:
        return []
    names, steps = {each[1:] for each in places}, alone.steps
    shared = _shared(ending, steps, places)

    def is_a_lost_object(difference: Difference) -> bool:
        kind, path = difference.field
        return difference.got is ABSENT and not path and kind not in ending.evidence.holdings

    def differences() -> list[Difference]:
        found = baselines.compare(alone.ending, ending, baselines.by_any_way)
        found = [each for each in found if not is_known or is_a_lost_object(each)]
        there = {_unnumbered(each.name) for each in found if each.is_extra}
        return [x for x in found if not (_is_kept(x, there) or x.name in shared)]

    found = baselines.beyond_chance(baseline, differences)
    failures = [x for x in ending.evidence.failures if (x.key.namespace, x.key.name) not in names]
    before = {each.message for each in alone.ending.evidence.failures}
    details = [str(each) for each in failures if each.message not in before]
    details += (each.line for each in found)
    return [Problem(_UNLIKE_ALONE, details, _REMEDY)] * bool(found)


def all_turned_away(baselines: Baselines, baseline: Baseline) -> list[Problem]:
    """A controller may refuse a second object. The first must then go on working."""
    last, places = baseline.ending.evidence.checkpoints[-1], _neighbours(baseline)
    made = [step.place for step in baseline.steps if step.action == "create"]
    is_an_install = all(step.action in ("create", "settle", "imply") for step in baseline.steps)
    if not (is_an_install and places and made[-1] in places):
        return []
    failing = {each.key[2:]: each for each in last.failures}
    kinds = {each.kind.path: each.kind.name for each in baselines.controllers}
    ours = [(kinds[x.resource], *x[1:]) for x in made if x.resource == made[-1].resource in kinds]
    if not (ours and all(each in failing for each in ours)):
        return []
    alone = _alone(baselines, baseline)
    if alone is None or not history.works(alone.ending.evidence.checkpoints[-1]):
        return []
    return [Problem(_UNLIKE_ALONE, [str(failing[each]) for each in ours], _REMEDY)]


def _neighbours(baseline: Baseline) -> set[Place]:
    return {step.place for step in baseline.steps if step.is_of_a_neighbour}


def _are_elsewhere(baseline: Baseline) -> bool:
    """Whether the neighbours have namespaces of their own, and the others are in one too."""
    made = [step for step in baseline.steps if step.action == "create"]
    ours = {step.place.namespace for step in made if not step.is_of_a_neighbour}
    theirs = {step.place.namespace for step in made if step.is_of_a_neighbour}
    return "" not in ours and ours.isdisjoint(theirs)


def _alone(baselines: Baselines, baseline: Baseline) -> Baseline | None:
    """The run without the neighbours. `None` if there are none, or it makes no sense."""
    places = _neighbours(baseline)
    namespaces = {each.name for each in places if each.resource == "v1/namespaces"}
    steps = [
        x for x in baseline.steps if x.place not in places and x.place.namespace not in namespaces
    ]
    own_names = {each.name for each in places} - {step.place.name for step in steps}
    is_referred_to = not own_names.isdisjoint(scalars([step.body for step in steps]))
    if not places or is_referred_to or not any(step.action == "create" for step in steps):
        return None
    alone = baselines.of(steps, baseline.options)
    return None if alone.ending.evidence.refusals else alone


def lost_notes(baseline: Baseline, ending: Ending) -> list[Problem]:
    """Someone else's label or annotation stays, on a child and on an object of the user's."""
    lost = []
    for cluster, place, uid in ending.evidence.annotated:
        child = ending.objects.get((cluster, place.resource, place.namespace, place.name))
        if child and child["metadata"]["uid"] == uid and ANNOTATION not in str(child["metadata"]):
            lost.append(f"{child['kind']} {place.name}")
    for step in rewriting.fresh_install(baseline.steps, ()) or ():
        resource, namespace, name = step.place
        stored = ending.objects.get((step.cluster, resource, namespace, name))
        if stored and str(stored).count(ANNOTATION) < str(without_nulls(step.body)).count(
            ANNOTATION
        ):
            lost.append(f"{stored['kind']} {step.place.name}")
    details = [f"{each} has lost {ANNOTATION}" for each in lost]
    return [Problem("it removes what someone else has written", details)] if lost else []


def knows_of(ending: Ending, places: Set[Place]) -> bool:
    """Whether another object's reconcile has looked at one of these, as an allocator would."""
    names = {each[1:] for each in places}
    seen = ending.evidence.trace.conduct.seen.items()
    return any(read & places for key, read in seen if (key.namespace, key.name) not in names)


def is_a_clash(failure: Failure) -> bool:
    """Two objects want a child of the same name."""
    reason = getattr(failure.error, "reason", "")
    return reason == "NameTaken" or isinstance(failure.error, AlreadyExists)


def _shared(ending: Ending, steps: Sequence[Step], neighbours: Set[Place]) -> set[str]:
    """The user's objects that a neighbour acts on too, such as a Deployment that both restart."""
    names, conduct = {each[1:] for each in neighbours}, ending.evidence.trace.conduct
    written = {
        place
        for key, places in conduct.written.items()
        for place in places
        if key[3:] in names and place.namespace == key.namespace
    }
    made = {step.place[1:] for step in steps if step.place in written}
    others = history.by_key(ending).keys() - conduct.last.keys()
    return {f"{key.kind} {key}" for key in others if key[3:] in made}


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
