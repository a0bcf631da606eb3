"""Other forms of a scenario: as manifests again, and as a fresh install of what it ends with."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from wakeline._internal.documents import Json, patched
from wakeline.resource import Resource
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.manifests import SETTLE, Entry
from wakeline.simulation.scenario import Step
from wakeline.simulation.workloads import world

_WORKLOADS = {path: kind for kind, path in world.OWNERS_OF_PODS.items()}


def as_entries(steps: Sequence[Step], resources: Mapping[str, type[Resource]]) -> list[Entry]:
    """The times are lost, and so is whatever follows an object's deletion."""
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
    kept: list[Step] = []
    held: set[tuple[str, Place]] = set()
    for step in (each for each in steps if each.action != "settle"):
        at = step.cluster, step.place
        same = [each for each in kept if (each.cluster, each.place) == at]
        created = next((each for each in same if each.action == "create"), None)
        if step.action == "recover":
            kept = [each for each in kept if not (each in same and each.action == "fail")]
        elif step.action == "delete":
            kept = [each for each in kept if each not in same or each.action == "fail"]
            held.update([at] if created and created.body["metadata"].get("finalizers") else ())
        elif step.action == "patch" and created:
            kept[kept.index(created)] = replace(created, body=patched(created.body, step.body))
        elif step.action == "patch" and at in held:
            held.difference_update([] if step.body.get("metadata", {}).get("finalizers") else [at])
        else:
            kept.append(step)
    if held:
        return None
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
