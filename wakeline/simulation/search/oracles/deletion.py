"""Deletion ends, in whatever order things are deleted, and leaves only what is meant to stay."""

from collections import Counter

from wakeline._internal.objects.identity import Key
from wakeline.simulation.apiserver.builtin_defaults import CLAIM_PROTECTION
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.ending import Ending
from wakeline.simulation.search import intent
from wakeline.simulation.search.baselines import Baseline, Baselines
from wakeline.simulation.search.oracles import problems
from wakeline.simulation.search.oracles.problems import Problem
from wakeline.simulation.workloads.world import is_deleted


def leaks(baselines: Baselines, ending: Ending) -> list[Problem]:
    """By each fake's inventory, once every object is gone."""
    controllers, found = baselines.controllers, []
    controlled = {each.kind.path for each in controllers}
    if any(resource in controlled for _, resource, *_ in ending.objects):
        return []
    for service, held in ending.evidence.holdings.items():
        at_first = ending.evidence.trace.held_at_first[service].inventory
        for thing in (Counter(held.inventory) - Counter(at_first)).elements():
            is_meant = intent.is_left_on_purpose(controllers, ending, service, thing)
            if not (is_meant or baselines.by_history.covers(service)):
                headline = f"every object is gone, but this is left: {thing} (in {service})"
                found.append(Problem(headline, [], problems.to_leave_behind(service, thing)))
    return found


def check(baselines: Baselines, baseline: Baseline) -> list[Problem]:
    ending, controllers = baseline.ending, baselines.controllers
    if ending.evidence.checkpoints[-1].is_hindered:
        return []  # A Job that cleans up may be among those that cannot run.
    made = {step.place for step in baseline.steps if step.action == "create"}
    alive = {Place(*at[1:]) for at, each in ending.objects.items() if not is_deleted(each)} & made
    theirs = {
        x for step in baseline.steps for x in step.body.get("metadata", {}).get("finalizers") or ()
    }
    controlled = {each.kind.path for each in controllers}
    for (cluster, _, namespace, name), document in ending.objects.items():
        holders = set(document["metadata"].get("finalizers", ())) - {CLAIM_PROTECTION, *theirs}
        if not (is_deleted(document) and holders):
            continue
        key = Key(
            cluster, document["apiVersion"].rpartition("/")[0], document["kind"], namespace, name
        )
        visit = ending.evidence.trace.conduct.last.get(key)
        # It may wait for the objects that use it.
        users = visit.listed if visit else {x for x in alive if x.resource in controlled}
        is_meant = intent.is_protected(document)
        is_meant = is_meant or intent.is_left_on_purpose(
            controllers, ending, key.kind, name, by_convention=False
        )
        if not (is_meant or alive & users):
            details = [f"{key.kind} {key} is held by {', '.join(sorted(holders))}"]
            details += (str(each) for each in ending.evidence.checkpoints[-1].failures)
            return [Problem("a deletion never ends", details, f"leaves_behind({key.kind})")]
    return []
