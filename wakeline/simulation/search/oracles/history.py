"""History does not matter: a run ends like a fresh install of its last manifests.

If even a fresh install does not work with them, a controller may rightly keep what it had made
before. It must then only not claim to be Ready.
"""

import re
from collections.abc import Iterator

from wakeline._internal.objects.documents import ABSENT, Json, field_of
from wakeline._internal.objects.identity import Key
from wakeline.quantity import amount_of
from wakeline.simulation import readings
from wakeline.simulation.apiserver.storage import CLAIMS
from wakeline.simulation.ending import Checkpoint, Ending
from wakeline.simulation.search import intent
from wakeline.simulation.search.baselines import Baseline, Baselines
from wakeline.simulation.search.comparison import Difference
from wakeline.simulation.search.oracles import problems
from wakeline.simulation.search.oracles.problems import Problem
from wakeline.simulation.workloads.world import is_deleted

UNLIKE_FRESH = "it ends unlike a fresh install of its last manifests"

_KEPT_BY_KUBERNETES = re.compile(
    r"Job status\.conditions\.Suspended"
    r"|StatefulSet spec\.volumeClaimTemplates\[\d+\]\.metadata\.(labels|annotations)"
)


def works(checkpoint: Checkpoint) -> bool:
    if checkpoint.failures or checkpoint.is_hindered:
        return False
    ours = (each for place, each in checkpoint.objects.items() if not place[1].startswith("v1/"))
    return checkpoint.is_busy or all(readings.readiness(each) is not False for each in ours)


def why_not_compared(baselines: Baselines, baseline: Baseline) -> str:
    """Empty if it can be."""
    ending, controllers = baseline.ending, baselines.controllers
    kinds = {each.kind.path for each in controllers}
    ours = [each for place, each in ending.objects.items() if place[1] in kinds]
    if intent.is_edited(controllers, baseline.steps):
        return "it edits a field that depends on history"
    if intent.hands_over_replicas(ending.records):
        return "the controller has left a count of replicas to others"
    if any(map(intent.is_paused, ours)):
        return "an object ends paused"
    if any(is_deleted(each) and each["kind"] != "Pod" for each in ours):
        return "an object is still being deleted"
    alive = {each["metadata"]["uid"] for each in ours}
    earlier = (each for x in ending.evidence.checkpoints[:-1] for each in x.objects.values())
    if any(each["metadata"]["uid"] in alive and intent.is_finished(each) for each in earlier):
        return "an object had finished its work before the last step"
    return ""


def check(
    baselines: Baselines, baseline: Baseline, fresh: Baseline, warnings: list[str]
) -> list[Problem]:
    if not (works(fresh.ending.evidence.checkpoints[-1]) and _has_all_it_needs(fresh.ending)):
        found = baselines.beyond_chance(baseline, lambda: _in_spite_of(baselines, baseline, fresh))
    else:
        found = baselines.beyond_chance(baseline, lambda: _differences(baselines, baseline, fresh))
        if found and "generation" in baselines.vocabulary:  # It may be in a child's name, say.
            aged = baselines.aged(fresh, like=baseline.ending)
            is_fair = works(aged.ending.evidence.checkpoints[-1]) and _has_as_much(aged, fresh)
            found = _differences(baselines, baseline, aged) if is_fair else found
    for each in (each for each in found if each.is_in_credentials):
        warnings.append(f"{each.line.partition(': expected')[0]} does not follow an edit")
    found = [each for each in found if not each.is_in_credentials]
    return problems.of_differences(UNLIKE_FRESH, found, problems.to_accept(found))


def without_retained(
    baselines: Baselines, ending: Ending, found: list[Difference]
) -> list[Difference]:
    return [each for each in found if not (each.is_extra and is_retained(baselines, ending, each))]


def is_retained(baselines: Baselines, ending: Ending, difference: Difference) -> bool:
    """Whether the object or the thing that differs is one that this run may leave behind."""
    subject, name = difference.field.kind, problems.own_name(difference)
    return intent.is_left_on_purpose(baselines.controllers, ending, subject, name)


def _has_as_much(one: Baseline, other: Baseline) -> bool:
    return len(one.ending.objects) == len(other.ending.objects)


def _differences(baselines: Baselines, baseline: Baseline, fresh: Baseline) -> list[Difference]:
    ending = baseline.ending
    found = baselines.compare(fresh.ending, ending, baselines.by_any_way, spare_retained=True)
    found = [each for each in found if not is_of_the_past(each)]
    found = [each for each in found if not _has_run_once(baseline, each)]
    # One that was there before it, and that it has taken over, is its own to delete.
    adopted = {
        x[1:] for x in ending.evidence.sent if any(x == step.place for step in baseline.steps)
    }
    found = [x for x in found if x.got is not ABSENT or x.field.path or _place_of(x) not in adopted]
    found = [each for each in found if not _is_from_a_claim_template(ending, each)]
    done = changed_by_finished_work(baseline)
    found = [each for each in found if each.name not in done]
    if has_cleaned_up_blindly(baseline):
        return [each for each in found if not each.is_extra]
    return without_retained(baselines, ending, found)


def _is_from_a_claim_template(ending: Ending, difference: Difference) -> bool:
    """A claim keeps the labels and annotations that its StatefulSet has made it with."""
    kind, path = difference.field
    if kind != "PersistentVolumeClaim" or not path.startswith("metadata."):
        return False
    written = (x for places in ending.evidence.trace.conduct.names.values() for x in places)
    return path.startswith(("metadata.labels", "metadata.annotations")) and all(
        each.resource != CLAIMS for each in written
    )


def changed_by_finished_work(baseline: Baseline) -> set[str]:
    """The user's objects that a task such as a restore has changed. Its deletion undoes nothing."""
    evidence, documents = baseline.ending.evidence, by_key(baseline.ending)
    finished = {
        (each["kind"], *place[2:])
        for checkpoint in evidence.checkpoints
        for place, each in checkpoint.objects.items()
        if intent.is_finished(each)
    }
    written = evidence.trace.conduct.written.items()
    places = {place for key, places in written if key[2:] in finished for place in places}
    places &= {step.place for step in baseline.steps}
    names = {place[1:] for place in places}
    return {f"{key.kind} {key}" for key in documents if key[3:] in names}


def is_of_the_past(difference: Difference) -> bool:
    """A status tells what was, or when. Or Kubernetes keeps it, as it does a claim's size."""
    (kind, path), pair = difference.field, (difference.expected, difference.got)
    if _KEPT_BY_KUBERNETES.match(f"{kind} {path}"):
        return True
    if kind == "PersistentVolumeClaim" and path.endswith(".storage") and ABSENT not in pair:
        return amount_of(difference.got) > amount_of(difference.expected)
    is_a_time = pair == (ABSENT, readings.A_TIME) and path.startswith("status.")
    return is_a_time or intent.looks_back(path)


def _has_run_once(baseline: Baseline, difference: Difference) -> bool:
    """A finished Job is left over, and the last step has not changed its owner."""
    job = difference.got
    if not (
        difference.is_extra
        and difference.field.kind == "Job"
        and field_of(job, "status", "succeeded")
    ):
        return False
    owners = {(x["kind"], x["name"]) for x in job["metadata"].get("ownerReferences", ())}
    return any(
        (each["kind"], place[3]) in owners and place[1:] != baseline.steps[-1].place
        for place, each in baseline.ending.objects.items()
    )


def _place_of(difference: Difference) -> tuple[str, str] | None:
    names = field_of(difference.expected, "metadata")
    return names and (names.get("namespace", ""), names["name"])


def _in_spite_of(baselines: Baselines, baseline: Baseline, fresh: Baseline) -> list[Difference]:
    """What must be alike although a fresh install does not work."""
    found, ending = _differences(baselines, baseline, fresh), baseline.ending
    stale = {f"{key.kind} {key}" for key in _wrongly_ready(baseline, fresh.ending)}
    last, fresh_last = (each.evidence.checkpoints[-1] for each in (ending, fresh.ending))
    has_done_as_much = not any(each.is_extra for each in found)
    is_stopped = last.failures or fresh_last.failures or last.is_hindered or fresh_last.is_hindered
    if has_done_as_much and not is_stopped and _has_all_it_needs(fresh.ending):
        kinds = {each.kind.name for each in baselines.controllers}
        if of_children := [each for each in found if each.field.kind not in kinds]:
            return of_children
    return [
        x for x in found if x.name in stale and x.field.path == "status.conditions.Ready.status"
    ]


def _wrongly_ready(baseline: Baseline, fresh: Ending) -> Iterator[Key]:
    evidence = baseline.ending.evidence
    if evidence.stuck_pods or fresh.evidence.stuck_pods:
        return  # The Pods from before may well be serving.
    for key, document in by_key(baseline.ending).items():
        visit, fresh_visit = evidence.at_rest.get(key), fresh.evidence.at_rest.get(key)
        # What it needed only at first, such as a password to start with, may go.
        needs_less = (
            visit and fresh_visit and fresh_visit.missed - visit.missed - evidence.sent.keys()
        )
        # To kstatus and Argo CD, an old Ready counts once the generation is observed.
        is_observed = field_of(document, "status", "observedGeneration") == document[
            "metadata"
        ].get("generation")
        looks_ready = readings.is_ready_now(document) or (
            is_observed and readings.readiness(document)
        )
        if looks_ready and not (needs_less or _has_no_work(baseline.ending, fresh, key)):
            yield key


def _has_no_work(ending: Ending, fresh: Ending, key: Key) -> bool:
    """Its work is done, so it has no use for the value that a fresh install refuses."""
    visit, refusals = ending.evidence.at_rest.get(key), fresh.evidence.checkpoints[-1].failures
    is_refused = any(each.key == key and each.is_deliberate for each in refusals)
    return bool(is_refused and visit and not (visit.gets or visit.called))


def _has_all_it_needs(ending: Ending) -> bool:
    """An object that says nothing of its readiness may be waiting for what it has not found."""
    documents = by_key(ending)
    waiting = (key for key, visit in ending.evidence.at_rest.items() if visit.missed)
    return all(readings.readiness(documents[key]) for key in waiting if key in documents)


def has_cleaned_up_blindly(baseline: Baseline) -> bool:
    """A clean-up lacked an object that was deleted first. Giving up is then all that it can do."""
    deleted = {step.place for step in baseline.steps if step.action == "delete"}
    namespaces = {each.name for each in deleted if each.resource == "v1/namespaces"}
    alive = by_key(baseline.ending)
    return any(
        place in deleted or place.namespace in namespaces
        for key, visit in baseline.ending.evidence.trace.conduct.last.items()
        if key not in alive
        for place in visit.missed
    )


def by_key(ending: Ending) -> dict[Key, Json]:
    return {
        Key(cluster, each["apiVersion"].rpartition("/")[0], each["kind"], namespace, name): each
        for (cluster, _, namespace, name), each in ending.objects.items()
    }
