"""Other forms of a scenario: as manifests again, and as a fresh install of what it ends with."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from wakeline._internal.objects.documents import Json, patched
from wakeline.controller import Controller
from wakeline.kinds import Namespace
from wakeline.resource import Resource
from wakeline.simulation.apiserver.cluster import ALWAYS_SERVED
from wakeline.simulation.apiserver.storage import NAMESPACES, Place
from wakeline.simulation.manifests import SETTLE, Entry, Intent
from wakeline.simulation.scenario import BETWEEN_MANIFESTS, Step, resources_of
from wakeline.simulation.workloads import world

_WORKLOADS = {path: kind for kind, path in world.OWNERS_OF_PODS.items()}


def as_entries(steps: Sequence[Step], controllers: Sequence[Controller[Any]]) -> list[Entry]:
    """The times are lost, and so is whatever follows an object's deletion."""
    resources = ALWAYS_SERVED | resources_of(controllers)
    manifests: dict[Place, Json] = {}
    deleted: set[Place] = set()
    entries = []
    for step in steps:
        if step.action == "settle":
            entries.append(SETTLE)
            continue
        if step.action == "imply":
            continue
        named = _named(step.place, resources)
        if step.action == "create":
            deleted.discard(step.place)
            manifests[step.place] = named
        if step.action in ("delete", "fail", "recover"):
            entries.append(Entry(named, step.action))
            deleted.update([step.place] if step.action == "delete" else ())
        elif step.place not in deleted:
            manifest = manifests[step.place] = patched(manifests.get(step.place, named), step.body)
            metadata = {name: value for name, value in manifest["metadata"].items() if value}
            intent: Intent = "neighbour" if step.is_of_a_neighbour else "apply"
            entries.append(Entry(manifest | {"metadata": metadata}, intent))
    return entries


def fresh_install(
    steps: Sequence[Step], controllers: Sequence[Controller[Any]]
) -> list[Step] | None:
    """Each object that is left is created as it ends, and after those that it may need.

    `None` if there is no such thing: someone else's finalizer holds an object that is deleted.
    """
    created: dict[tuple[str, Place], Step] = {}
    others: dict[tuple[str, Place], list[Step]] = {}  # Changes of children, and failures.
    held: set[tuple[str, Place]] = set()
    for step in (each for each in steps if each.action != "settle"):
        at = step.cluster, step.place
        if step.action == "create":
            created[at] = step
        elif step.action == "recover":
            others[at] = [each for each in others.get(at, ()) if each.action != "fail"]
        elif step.action == "delete":
            others[at] = [each for each in others.get(at, ()) if each.action == "fail"]
            if at in created and created.pop(at).body["metadata"].get("finalizers"):
                held.add(at)
            if step.place.resource == NAMESPACES:
                created = {k: v for k, v in created.items() if k[1].namespace != step.place.name}
                others = {k: v for k, v in others.items() if k[1].namespace != step.place.name}
        elif step.action == "patch" and at in created:
            created[at] = replace(created[at], body=patched(created[at].body, step.body))
        elif step.action == "patch" and at in held:
            if step.body.get("metadata", {}).get("finalizers") == []:
                held.remove(at)
        else:
            others.setdefault(at, []).append(step)
    if held:
        return None
    kept = [*created.values(), *(step for each in others.values() for step in each)]
    kept.sort(key=lambda step: step.time)
    if not any(step.is_recorded for step in steps):
        ordered = sorted(kept, key=lambda step: _turn(step, controllers))
        times = (steps[0].time + number * BETWEEN_MANIFESTS for number in count())
        kept = [replace(step, time=time) for step, time in zip(ordered, times, strict=False)]
    return _with_namespaces(kept or without_objects(steps), like=steps)


def without_objects(steps: Sequence[Step]) -> list[Step]:
    return [replace(steps[0], action="settle", place=Place("", "", ""), body={})]


def _with_namespaces(steps: Sequence[Step], like: Sequence[Step]) -> list[Step]:
    """A namespace that an object has implied stays when that object is gone."""
    named = {(x.cluster, x.place.name) for x in like if x.place.resource == NAMESPACES}
    implied = {(x.cluster, x.place.namespace) for x in like if x.action == "create"} - named
    implied -= {(step.cluster, step.place.namespace) for step in steps}
    return [
        *(
            Step(steps[0].time, "imply", cluster, Place(NAMESPACES, "", name), {})
            for cluster, name in sorted(implied)
            if name not in ("", "default")
        ),
        *steps,
    ]


def _turn(step: Step, controllers: Sequence[Controller[Any]]) -> int:
    """In a fresh install. Steps with the same turn keep their order."""
    path = step.place.resource
    makes_namespaces = any("create" in each.verbs(Namespace.__kind__) for each in controllers)
    is_request = any(x.__kind__.path == path for each in controllers for x in each.requests)
    if step.action == "fail":
        return 0
    if step.action != "create" or is_request or makes_namespaces:
        return 4
    if all(each.kind.path != path for each in controllers):
        return 1
    return 2 if any(path in x.resources for x in controllers if x.kind.path != path) else 3


def _named(place: Place, resources: Mapping[str, type[Resource]]) -> Json:
    if place.resource in _WORKLOADS:  # A scenario can make one fail that no controller declares.
        api_version, kind = _WORKLOADS[place.resource]
    else:
        described = resources[place.resource].__kind__
        api_version, kind = described.api_version, described.name
    names = {"name": place.name}
    if place.namespace not in ("", "default"):
        names["namespace"] = place.namespace
    return {"apiVersion": api_version, "kind": kind, "metadata": names}
