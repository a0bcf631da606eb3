"""Manifests for objects that no sample has: neighbours, and what the controller has looked for."""

import re
from collections.abc import Hashable, Iterator

from wakeline._internal.objects import selectors
from wakeline._internal.objects.documents import ABSENT, Json, patched
from wakeline._internal.objects.identity import Kind
from wakeline.simulation.apiserver.storage import CLAIMS, PODS, Place
from wakeline.simulation.manifests import Entry
from wakeline.simulation.search.generation import edits, values
from wakeline.simulation.search.generation.constants import Constants
from wakeline.simulation.search.generation.values import Hints
from wakeline.simulation.search.outcomes import Sight
from wakeline.simulation.search.samples import Name, Samples, live, scalars
from wakeline.simulation.workloads.world import REPLICA_SETS

_ELSEWHERE = "elsewhere"
_LONGEST_NAME = 63
_KEY = re.compile(r"[\w.-]{1,63}", re.ASCII)
_POD = {"containers": [{"name": "main", "image": "example:1"}]}
_LABELS = {"app": "example"}
_PODS = {
    "selector": {"matchLabels": _LABELS},
    "template": {"metadata": {"labels": _LABELS}, "spec": _POD},
}
_LEAST_SPECS: Json = {
    **dict.fromkeys(("Deployment", "StatefulSet"), _PODS),
    "Pod": _POD,
    "Service": {"ports": [{"port": 80}]},
    "PersistentVolumeClaim": {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
    },
}
"""The schemas of these do not say all that the API server requires."""


def copies(
    samples: Samples, objects: dict[Name, Json], like: dict[Name, Json]
) -> Iterator[tuple[Hashable, Name, list[Entry]]]:
    """Each set of copies with a key, and with the object that it may go before."""
    loners = {x.kind.name for x in samples.controllers if not x.has_independent_objects}
    originals = [x for x in live(samples.entries) if x in objects and x.kind != "Namespace"]
    kept = _references(objects) | samples.with_secrets

    def copy(name: Name, is_varied: bool, /, **names: str) -> Json:
        manifest = like[name]
        manifest = (
            edits.varied(manifest, samples.schema(name.kind), kept) if is_varied else manifest
        )
        return patched(manifest, {"metadata": names})

    for name in {each.kind: each for each in reversed(originals)}.values():
        is_ours = name.kind in samples.controlled
        # One name begins with the other, as `db` and `db-test` do.
        forms = [(f"{name.name}-b", True), (f"{name.name}-b", False)][: 1 + is_ours]
        for other, is_varied in forms:
            if name.kind not in loners and name._replace(name=other) not in objects:
                entry = Entry(
                    copy(name, is_varied, name=other), "neighbour" if is_ours else "apply"
                )
                yield (name.kind, other, is_varied), name, [entry]

    namespaced = [each for each in originals if samples.models[each.kind].__kind__.namespaced]
    home = next((each.namespace for each in namespaced if each.kind in samples.controlled), None)
    together = [each for each in namespaced if each.namespace == home]
    is_taken = Name("Namespace", "", _ELSEWHERE) in objects or home == _ELSEWHERE
    if together and not is_taken and loners.isdisjoint(each.kind for each in together):
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": _ELSEWHERE}}
        for is_varied in (True, False):
            made = [copy(each, is_varied, namespace=_ELSEWHERE) for each in together]
            entries = [Entry(each, "neighbour") for each in (namespace, *made)]
            yield ("namesakes", is_varied), together[0], entries


def with_long_names(
    samples: Samples, objects: dict[Name, Json]
) -> Iterator[tuple[Hashable, Entry]]:
    """The names of its children may then be too long."""
    for key, _, [entry, *others] in copies(samples, objects, like=objects):
        if entry.intent == "neighbour" and not others and objects == live(samples.entries):
            name = entry.manifest["metadata"]["name"].ljust(_LONGEST_NAME, "b")
            yield (
                (key, "long"),
                Entry(patched(entry.manifest, {"metadata": {"name": name}}), "neighbour"),
            )


def sought(
    samples: Samples, objects: dict[Name, Json], sight: Sight, hints: Hints, constants: Constants
) -> Iterator[Json]:
    """What it has asked for by name, and one of each kind that it lists or watches in vain."""
    specs = [each.get("spec", {}) for each in objects.values()]
    named = [each for each in scalars(specs) if isinstance(each, str)]
    taken = objects.keys() | {Name.of(each) for each in sight.children}
    for place, selector in _wanted(samples, objects, sight, named):
        kind = samples.by_path[place.resource].__kind__
        sample = next((v for k, v in live(samples.entries).items() if k.kind == kind.name), None)
        if sample:
            manifest = edits.varied(
                sample, samples.schema(kind.name), _references(objects) | samples.with_secrets
            )
        else:
            manifest = _invented(kind, samples.schema(kind.name), hints, [*constants.words, *named])
        asked = (each for each in selectors.parse(selector) if "Not" not in each.operator)
        labels = {each.key: (*each.values, "true")[0] for each in asked}
        namespace = place.namespace if place.namespace != "default" else ""
        names = {"name": place.name, "namespace": namespace or None}
        manifest = patched(manifest, {"metadata": names | ({"labels": labels} if labels else {})})
        if Name.of(manifest) not in taken:
            yield manifest


def _wanted(
    samples: Samples, objects: dict[Name, Json], sight: Sight, named: list[str]
) -> Iterator[tuple[Place, str]]:
    """Each with a selector. What the controller or a workload would make itself is left to it."""
    written = {x.__kind__.path for each in samples.controllers for x in (*each.owns, *each.writes)}
    if any(each["kind"] in ("Deployment", "StatefulSet", "Job") for each in sight.children):
        written |= {PODS, CLAIMS, REPLICA_SETS}
    yield from ((x, "") for x in sight.missed if x.resource not in written or x.name in named)
    watched = (watch for each in samples.controllers for watch in each.watched)
    watches = ((each.resource.__kind__.path, "", each.selector) for each in watched)
    present = {each.kind for each in (*objects, *live(samples.entries))} - {"Namespace"}
    for resource, namespace, selector in dict.fromkeys([*sight.lists, *watches]):
        if resource not in written and samples.by_path[resource].__kind__.name not in present:
            yield Place(resource, namespace, "example"), selector


def _invented(kind: Kind, schema: Json, hints: Hints, words: list[str]) -> Json:
    """The least that is valid. Any of the `words` may be a key that the controller looks for."""
    head, fields = (
        {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {}},
        schema["properties"],
    )
    if kind.name in ("Secret", "ConfigMap"):
        keys = sorted({each for each in words if _KEY.fullmatch(each)}) or ["key"]
        return head | {next(iter(fields)): {each: f"example-{each}" for each in keys}}
    spec = values.sample("spec", fields["spec"], hints) if "spec" in fields else ABSENT
    spec = _LEAST_SPECS.get(kind.name, spec)
    return head if spec is ABSENT else head | {"spec": spec}


def _references(objects: dict[Name, Json]) -> set[str]:
    """The texts by which one object can refer to another, or to an entry of it."""
    found = {"default"}
    for name, manifest in objects.items():
        found.update(name, manifest.get("data", ()), manifest.get("stringData", ()))
        found.update(manifest["metadata"].get("labels", {}).values())
    return found
