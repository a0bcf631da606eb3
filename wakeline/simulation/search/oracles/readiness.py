"""Ready means done: once an object says so, nothing is left for a reconcile to do."""

import re

from wakeline._internal.reconciling import conditions
from wakeline.errors import ApiError, describe
from wakeline.simulation import readings
from wakeline.simulation.ending import Ending
from wakeline.simulation.search import vocabulary
from wakeline.simulation.search.baselines import Baseline, Baselines
from wakeline.simulation.search.oracles import history
from wakeline.simulation.search.oracles.problems import Problem

_READY = "status.conditions.Ready"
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


def swallowed_errors(baselines: Baselines, baseline: Baseline) -> list[Problem]:
    """A call fails at each reconcile, and the status is as it was while all went well."""
    documents = history.by_key(baseline.ending)
    for key, visit in baseline.ending.evidence.at_rest.items():
        errors = [each for each in visit.failed if not _is_an_answer(each.error)]
        if not (errors and key in documents and readings.is_ready_now(documents[key])):
            continue
        first = baselines.first_install(baseline)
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


def dropped_conditions(ending: Ending) -> list[Problem]:
    """A reconcile that keeps failing sets a condition, and raises before that is written."""
    last = {(x["kind"], x["namespace"], x["name"]): x for x in ending.records if "remarks" in x}
    details = [
        f"{failure.key.kind} {failure.key}: {remark}. Call ctx.save() first"
        for failure in ending.evidence.checkpoints[-1].failures
        for remark in last.get(failure.key[2:], {}).get("remarks", ())
        if remark.startswith(conditions.DROPPED)
    ]
    return [Problem("its status hides a failure", details)] * bool(details)


def _is_an_answer(error: Exception) -> bool:
    """Many APIs say by an error that something is not there, or is there already."""
    is_of_kubernetes = isinstance(error, ApiError) and error.status in (404, 409)
    return (
        is_of_kubernetes or isinstance(error, LookupError) or bool(_AN_ANSWER.search(repr(error)))
    )
