"""Ready means done: once an object says so, nothing is left for a reconcile to do."""

import re
from collections.abc import Iterator
from itertools import takewhile

from wakeline.errors import ApiError, describe
from wakeline.simulation import readings
from wakeline.simulation.conduct import Called
from wakeline.simulation.ending import Ending
from wakeline.simulation.search import vocabulary
from wakeline.simulation.search.baselines import Baseline, Baselines
from wakeline.simulation.search.oracles import history
from wakeline.simulation.search.oracles.problems import Problem

_READY = "status.conditions.Ready"
_A_LOOP = "a write loop: once settled, each reconcile still calls"
_AN_ANSWER = re.compile(
    "not.?found|no.?such|exist|duplicate|conflict|already|404|409", re.IGNORECASE
)


def check(baselines: Baselines, ending: Ending, warnings: list[str]) -> list[Problem]:
    evidence = ending.evidence
    if evidence.is_scheduled or any(each.is_hindered for each in evidence.checkpoints):
        return []
    for key, how, fields in evidence.premature:
        if baselines.by_history.covers(key.kind, _READY):
            continue
        if not fields or not baselines.vocabulary.isdisjoint(map(vocabulary.plain, fields)):
            details = [f"{key.kind} {key} says Ready for its generation, but {how}"]
            remedy = f"depends_on_history({key.kind}, {_READY!r})"
            return [Problem("it says Ready too early", details, remedy)]
        warnings.append(f"{key.kind} says Ready, and takes that back while a change rolls out")
    return []


def repeated_effects(baselines: Baselines, baseline: Baseline) -> list[Problem]:
    """A controller may set something each time. One that first compares should come to rest."""
    evidence = baseline.ending.evidence
    if evidence.is_scheduled or not history.works(evidence.checkpoints[-1]):
        return []
    guarded = vocabulary.after_a_difference(baselines.controllers)
    for title, source in (x for visit in evidence.at_rest.values() for x in visit.writes):
        if source in guarded and title == "kubernetes.patch":
            return [Problem(f"{_A_LOOP} {title} ({source})", [])]
    for call in _compared_first(baseline.ending):
        if baselines.by_history.covers(call.service):
            continue
        is_needless = call.source in guarded or call.has_piled_up
        if is_needless or _stops_at_first(call, _first_install(baselines, baseline)):
            remedy = f"depends_on_history({call.service})"
            return [Problem(f"{_A_LOOP} {call.title} ({call.source})", [], remedy)]
    return []


def _stops_at_first(call: Called, install: Ending) -> bool:
    """The same line was called for the first manifests, but only until all was in place."""
    at_rest = [each for visit in install.evidence.at_rest.values() for each in visit.called]
    return (
        (call.title, call.source) in install.evidence.trace.conduct.effects
        and all(each.title != call.title for each in at_rest)
        and any(each.service == call.service for each in at_rest)
    )


def swallowed_errors(baselines: Baselines, baseline: Baseline) -> list[Problem]:
    """A call fails at each reconcile, and the status is as it was while all went well."""
    documents = history.by_key(baseline.ending)
    for key, visit in baseline.ending.evidence.at_rest.items():
        errors = [each for each in visit.failed if not _is_an_answer(each.error)]
        if not (errors and key in documents and readings.is_ready_now(documents[key])):
            continue
        first = _first_install(baselines, baseline)
        found = baselines.compare(first, baseline.ending, baselines.by_any_way)
        shows = any(
            x.name == f"{key.kind} {key}" and x.field.path.startswith("status") for x in found
        )
        went_well = key in first.evidence.at_rest and not first.evidence.at_rest[key].failed
        if went_well and not shows and not baselines.by_history.covers(key.kind, _READY):
            call = errors[0]
            details = [f"{key.kind} {key}: {call.title} ({call.source}): {describe(call.error)}"]
            remedy = f"depends_on_history({key.kind}, {_READY!r})"
            return [Problem("it says Ready while a call keeps failing", details, remedy)]
    return []


def _is_an_answer(error: Exception) -> bool:
    """Many APIs say by an error that something is not there, or is there already."""
    is_of_kubernetes = isinstance(error, ApiError) and error.status in (404, 409)
    return (
        is_of_kubernetes or isinstance(error, LookupError) or bool(_AN_ANSWER.search(repr(error)))
    )


def _first_install(baselines: Baselines, baseline: Baseline) -> Ending:
    creations = list(takewhile(lambda step: step.action == "create", baseline.steps))
    return (baselines.of(creations, baseline.options) if creations else baseline).ending


def _compared_first(ending: Ending) -> Iterator[Called]:
    for visit in ending.evidence.at_rest.values():
        asked = set()
        for call in visit.called:
            if not call.is_effect:
                asked.add(call.service)
            elif call.service in asked:
                yield call
