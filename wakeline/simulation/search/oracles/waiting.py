"""Waiting ends: once nothing is under way, an object does not say that something is."""

import re
from collections.abc import Iterator
from itertools import dropwhile

from wakeline._internal.objects.documents import Json, field_of
from wakeline._internal.objects.identity import Key
from wakeline._internal.reconciling import children
from wakeline.simulation import readings
from wakeline.simulation.ending import Ending
from wakeline.simulation.search import intent, views
from wakeline.simulation.search.bad_values import is_bad
from wakeline.simulation.search.baselines import Baseline, Baselines
from wakeline.simulation.search.oracles import history
from wakeline.simulation.search.oracles.problems import Problem
from wakeline.simulation.search.samples import scalars
from wakeline.simulation.workloads import configuration, control_loop

_READY = "status.conditions.Ready"
_AN_HOUR = 3600
"""A shorter timer is a choice to poll."""
_AT_WORK = re.compile(r"ing\b|(?i:start|progress|initial|active|created|submitted)")
_SIMULATED = {*control_loop.RESOURCES, configuration.CONFIG_MAPS, configuration.SECRETS}
"""Any other kind may wait for a status that nothing in a simulation writes."""


def for_what_has_failed(baselines: Baselines, baseline: Baseline) -> list[Problem]:
    """A Job has failed for good, and its owner says what it says while one that succeeds runs."""
    failed = list(_owners_of_failed_jobs(baseline.ending))
    steps = [step for step in baseline.steps if step.action != "fail"]
    if not failed or len(steps) == len(baseline.steps):
        return []
    succeeding = baselines.of(steps, baseline.options).ending
    for key, owner, job in failed:
        *earlier, last = _statuses(succeeding, key) or [None]
        status = views.steady(owner).get("status")
        is_unmoved = status in earlier and status != last and _says_it_is_at_work(status)
        if is_unmoved and not baselines.by_history.covers(key.kind, _READY):
            details = [
                f"Job {job} has failed, and {key.kind} {key} says what it did while that ran"
            ]
            remedy = f"depends_on_history({key.kind}, {_READY!r})"
            return [Problem("it waits for ever", details, remedy)]
    return []


def after_an_edit(baselines: Baselines, baseline: Baseline) -> list[Problem]:
    """All is in place, and it says what its first install said only on the way to being Ready."""
    evidence = baseline.ending.evidence
    last, documents = evidence.checkpoints[-1], history.by_key(baseline.ending)
    if last.failures or last.is_hindered or last.is_busy or evidence.is_scheduled:
        return []
    if any(visit.missed or visit.failed for visit in evidence.at_rest.values()):
        return []
    unready = {key for key, each in documents.items() if readings.readiness(each) is False}
    waiting = [key for key in evidence.at_rest if key in unready]
    if not (waiting and _edits_only_specs(baselines, baseline)):
        return []
    first = baselines.first_install(baseline)
    were_ready = {key for key, each in history.by_key(first).items() if readings.readiness(each)}
    for key in (each for each in waiting if each in were_ready):
        passing = {_reason({"status": each}) for each in _statuses(first, key)}
        if _reason(documents[key]) in passing:
            return _of_nothing(baselines, key, documents[key])
    return []


def _edits_only_specs(baselines: Baselines, baseline: Baseline) -> bool:
    """After the creations, and with values that could work."""
    kinds = {each.kind.path for each in baselines.controllers}
    later = dropwhile(lambda step: step.action == "create", baseline.steps)
    edits = [step for step in later if step.action != "settle"]
    has_bad_value = any(map(is_bad, scalars([step.body for step in edits])))
    are_ours = all(step.action == "patch" and step.place.resource in kinds for step in edits)
    return are_ours and not has_bad_value


def by_polling(baselines: Baselines, baseline: Baseline) -> list[Problem]:
    """It looks again and again, but only at what is simulated, and all of that is in place."""
    ending, evidence = baseline.ending, baseline.ending.evidence
    last, conduct = evidence.checkpoints[-1], evidence.trace.conduct
    if last.failures or last.is_hindered or evidence.is_scheduled or conduct.asked:
        return []
    made = {place.resource for place in evidence.sent}
    used = made | {resource for resource, *_ in conduct.lists}
    used |= {place.resource for places in conduct.seen.values() for place in places}
    if not (made and used <= _SIMULATED) or "now" in baselines.vocabulary:
        return []
    for key, document in history.by_key(ending).items():
        visit = evidence.at_rest.get(key)
        is_polling = key in evidence.impatient and readings.readiness(document) is False
        if is_polling and visit and not (visit.missed or visit.failed):
            return _of_nothing(baselines, key, document)
    return []


def for_a_timer(baselines: Baselines, baseline: Baseline) -> list[Problem]:
    """The last step edits an object that the controller reads, and that counts only much later."""
    evidence, last = baseline.ending.evidence, baseline.steps[-1]
    waits = [each for each in evidence.late.values() if each >= _AN_HOUR]
    followed = {x.__kind__.path for each in baselines.controllers for x in each.followed}
    if not waits or last.action != "patch" or last.place.resource in followed:
        return []
    before = baselines.of(baseline.steps[:-1], baseline.options).ending.evidence
    if before.late or before.is_scheduled or evidence.is_scheduled:
        return []
    headline = f"it misses a change: the edit of {last.place.name} waits for a timer"
    return [Problem(f"{headline} of {waits[0]:.0f} s. Watch its kind", [])]


def in_another_namespace(baseline: Baseline) -> list[Problem]:
    """What an object names is beside it, but is looked for in a namespace that nothing names."""
    ending, documents = baseline.ending, history.by_key(baseline.ending)
    failing = {each.key for each in ending.evidence.checkpoints[-1].failures}
    made = {step.place for step in baseline.steps if step.action == "create"}
    for key, visit in ending.evidence.at_rest.items():
        if key not in documents:
            continue
        if key not in failing and readings.readiness(documents[key]) is not False:
            continue
        for place in sorted(visit.missed):
            beside = place._replace(namespace=key.namespace)
            is_there = beside in made and (key.cluster, *beside) in ending.objects
            if is_there and beside != place and not _is_mentioned(place.namespace, baseline):
                details = [
                    f"{key.kind} {key} looks for {place.name} in the namespace {place.namespace}, "
                    "and not in its own"
                ]
                return [Problem("it waits for ever", details)]
    return []


def _is_mentioned(namespace: str, baseline: Baseline) -> bool:
    """In a spec, or as the home of an object. To be in the default one says nothing."""
    specs = [step.body.get("spec") for step in baseline.steps]
    used = {step.place.namespace for step in baseline.steps} - {"default"}
    return namespace in used or any(namespace in str(each) for each in scalars(specs))


def _of_nothing(baselines: Baselines, key: Key, document: Json) -> list[Problem]:
    if intent.is_paused(document) or baselines.by_history.covers(key.kind, _READY):
        return []
    details = [f"{key.kind} {key} is not Ready, for {_reason(document)}, but nothing is under way"]
    return [Problem("it waits for ever", details, f"depends_on_history({key.kind}, {_READY!r})")]


def _says_it_is_at_work(status: Json | None) -> bool:
    """Or says nothing. To call it incomplete, or to count what has succeeded, is still true."""
    words = [each for each in scalars(status) if isinstance(each, str)]
    return not words or any(map(_AT_WORK.search, words))


def _reason(document: Json) -> str | None:
    return readings.conditions(document).get("Ready", {}).get("reason")


def _owners_of_failed_jobs(ending: Ending) -> Iterator[tuple[Key, Json, str]]:
    documents = history.by_key(ending)
    for job_key, job in documents.items():
        has_failed = field_of(readings.conditions(job), "Failed", "status") == "True"
        if job_key.kind == "Job" and has_failed and (owner := children.controller_of(job)):
            for key in ending.evidence.at_rest.keys() & documents.keys():
                if documents[key]["metadata"]["uid"] == owner["uid"]:
                    yield key, documents[key], job_key.name


def _statuses(ending: Ending, key: Key) -> list[Json | None]:
    """Each that the object has had, in order."""
    documents = (each["object"] for each in ending.records if each["record"] == "event")
    return [views.steady(each).get("status") for each in documents if _name_of(each) == key[2:]]


def _name_of(document: Json) -> tuple[str, str, str]:
    metadata = document["metadata"]
    return document["kind"], metadata.get("namespace", ""), metadata["name"]
