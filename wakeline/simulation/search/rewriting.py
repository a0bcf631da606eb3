"""Other forms of a scenario: as manifests again, and as a fresh install of what it ends with."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from wakeline._internal.objects.documents import Json, patched
from wakeline.controller import Controller
from wakeline.resource import Resource
from wakeline.simulation.apiserver.cluster import ALWAYS_SERVED
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.manifests import SETTLE, Entry
from wakeline.simulation.scenario import Step, resources_of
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
            entries.append(Entry(manifest | {"metadata": metadata}))
    return entries


def fresh_install(steps: Sequence[Step]) -> list[Step] | None:
    """Each object that is left is created as it ends, when it was last created.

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
    return kept or [replace(steps[0], action="settle", place=Place("", "", ""), body={})]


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
