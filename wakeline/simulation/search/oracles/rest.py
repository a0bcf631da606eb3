"""It comes to rest: once all is in place, a reconcile writes nothing without need."""

from collections.abc import Iterator

from wakeline._internal.objects.documents import changes
from wakeline.simulation import readings
from wakeline.simulation.conduct import Called
from wakeline.simulation.ending import Ending
from wakeline.simulation.search import vocabulary
from wakeline.simulation.search.baselines import Baseline, Baselines
from wakeline.simulation.search.oracles import history
from wakeline.simulation.search.oracles.problems import Problem
from wakeline.simulation.trace import Field

_A_LOOP = "a write loop: once settled, each reconcile still"


def repeated_effects(baselines: Baselines, baseline: Baseline) -> list[Problem]:
    """A controller may set something each time. One that first compares should come to rest."""
    evidence = baseline.ending.evidence
    if evidence.is_scheduled or not history.works(evidence.checkpoints[-1]):
        return []
    guarded = vocabulary.after_a_difference(baselines.controllers)
    for title, source in (x for visit in evidence.at_rest.values() for x in visit.writes):
        if source in guarded and title == "kubernetes.patch":
            return [Problem(f"{_A_LOOP} calls {title} ({source})", [])]
    for call in _compared_first(baseline.ending):
        if baselines.by_history.covers(call.service):
            continue
        is_needless = call.source in guarded or call.has_piled_up
        if is_needless or _stops_at_first(call, baselines.first_install(baseline)):
            remedy = f"depends_on_history({call.service})"
            return [Problem(f"{_A_LOOP} calls {call.title} ({call.source})", [], remedy)]
    return []


def _stops_at_first(call: Called, install: Ending) -> bool:
    """The same line was called for the first manifests, but only until all was in place."""
    at_rest = [each for visit in install.evidence.at_rest.values() for each in visit.called]
    return (
        (call.title, call.source) in install.evidence.trace.conduct.effects
        and all(each.title != call.title for each in at_rest)
        and any(each.service == call.service for each in at_rest)
    )


def _compared_first(ending: Ending) -> Iterator[Called]:
    for visit in ending.evidence.at_rest.values():
        asked = set()
        for call in visit.called:
            if not call.is_effect:
                asked.add(call.service)
            elif call.service in asked:
                yield call


def rewritten_times(baselines: Baselines, baseline: Baseline) -> list[Problem]:
    """A time may say when an object was last looked at. One that tells of a change may not move.

    That is a condition's `lastTransitionTime`, and any time that stood still at first.
    """
    evidence = baseline.ending.evidence
    if not history.works(evidence.checkpoints[-1]):
        return []
    restless = [each for each, nature in evidence.restless.items() if nature == "time"]
    for field in (*restless, *sorted(evidence.on_schedule)):
        stands_still = _stands_still(baselines.first_install(baseline), field)
        is_a_transition = field in restless and field.path.endswith(".lastTransitionTime")
        is_needless = is_a_transition or (stands_still and ".conditions." not in field.path)
        if is_needless and not baselines.by_history.covers(*field):
            remedy = f"depends_on_history({field.kind}, {field.path!r})"
            return [Problem(f"{_A_LOOP} changes the time in {' '.join(field)}", [], remedy)]
    return []


def _stands_still(ending: Ending, field: Field) -> bool:
    """Whether it holds a time, which no reconcile moves."""
    if ending.evidence.is_scheduled or field in ending.evidence.restless:
        return False
    documents = (each for each in ending.objects.values() if each["kind"] == field.kind)
    values = (value for each in documents for path, value in _leaves(each) if path == field.path)
    return any(readings.without_times(each) == readings.A_TIME for each in values)


def _leaves(value: object, path: str = "") -> Iterator[tuple[str, object]]:
    if not isinstance(value, dict):
        yield path, value
        return
    for below, _, each in changes({}, value, path):
        yield from _leaves(each, below)
