"""Ready means done: once an object says so, nothing is left for a reconcile to do."""

from collections.abc import Iterator
from itertools import takewhile

from wakeline.simulation.conduct import Called
from wakeline.simulation.ending import Ending
from wakeline.simulation.search.baselines import Baseline, Baselines
from wakeline.simulation.search.oracles import history
from wakeline.simulation.search.oracles.problems import Problem

_READY = "status.conditions.Ready"


def check(baselines: Baselines, ending: Ending, warnings: list[str]) -> list[Problem]:
    evidence = ending.evidence
    if evidence.is_scheduled or any(each.is_hindered for each in evidence.checkpoints):
        return []
    for key, how, is_certain in evidence.premature:
        if baselines.by_history.covers(key.kind, _READY):
            continue
        if is_certain:
            details = [f"{key.kind} {key} says Ready for its generation, but {how}"]
            remedy = f"depends_on_history({key.kind}, {_READY!r})"
            return [Problem("it says Ready too early", details, remedy)]
        warnings.append(f"a {key.kind} says Ready, and takes that back while a change rolls out")
    return []


def repeated_effects(baselines: Baselines, baseline: Baseline) -> list[Problem]:
    """A controller may set something each time. One that first compares should come to rest."""
    ending = baseline.ending
    repeated = [x for x in _compared_first(ending) if not baselines.by_history.covers(x.service)]
    if not (repeated and history.works(ending.evidence.checkpoints[-1])):
        return []
    creations = list(takewhile(lambda step: step.action == "create", baseline.steps))
    first = baselines.of(creations, baseline.options).ending if creations else ending
    at_rest = [each for visit in first.evidence.at_rest.values() for each in visit.called]
    for call in repeated:
        is_conditional = (
            (call.title, call.source) in first.evidence.trace.conduct.effects
            and all(each.title != call.title for each in at_rest)
            and any(each.service == call.service for each in at_rest)
        )
        if is_conditional or call.has_piled_up:
            headline = f"a write loop: once settled, each reconcile still calls {call.title}"
            return [
                Problem(f"{headline} ({call.source})", [], f"depends_on_history({call.service})")
            ]
    return []


def _compared_first(ending: Ending) -> Iterator[Called]:
    for visit in () if ending.evidence.is_scheduled else ending.evidence.at_rest.values():
        asked = set()
        for call in visit.called:
            if not call.is_effect:
                asked.add(call.service)
            elif call.service in asked:
                yield call
