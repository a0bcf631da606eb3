"""Manifests for objects that no sample has: neighbours, and what the controller has looked for."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from wakeline._internal.objects import selectors
from wakeline._internal.objects.documents import Json, patched
from wakeline.resource import Resource
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.ending import Ending
from wakeline.simulation.manifests import Entry
from wakeline.simulation.search.generation import edits, values
from wakeline.simulation.search.generation.constants import Constants
from wakeline.simulation.search.generation.values import Hints
from wakeline.simulation.search.samples import Name, Samples, live, scalars

_ELSEWHERE = "other"
_LONGEST_NAME = 63


@dataclass(frozen=True)
class Sight:
    """What the controller was seen to do in one run."""

    works: bool
    missed: tuple[Place, ...]
    lists: tuple[tuple[str, str, str], ...]
    """The kind's path, the namespace and the selector of each."""
    children: tuple[Json, ...]
    """As someone else might have made them."""

    @staticmethod
    def of(ending: Ending, *, works: bool) -> "Sight":
        conduct, children = ending.evidence.trace.conduct, []
        for place, body in ending.evidence.sent.items():
            names = {"name": place.name} | (
                {"namespace": place.namespace} if place.namespace else {}
            )
            children += [body | {"metadata": names}] if place.name else []
        return Sight(works, tuple(conduct.missed), tuple(conduct.lists), tuple(children))


def copies(
    samples: Samples, objects: dict[Name, Json], like: dict[Name, Json]
) -> Iterator[tuple[Hashable, Name, list[Entry]]]:
    """Each set of copies with a key, and with the object that it may go before."""
    loners = {x.kind.name for x in samples.controllers if not x.has_independent_objects}
    originals = [x for x in live(samples.entries) if x in objects and x.kind != "Namespace"]
    kept = _references(objects)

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
        if is_ours and like is objects and objects == live(samples.entries):
            forms.append((f"{name.name}-".ljust(_LONGEST_NAME, "b"), True))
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


def sought(
    samples: Samples, objects: dict[Name, Json], sight: Sight, hints: Hints, constants: Constants
) -> Iterator[Json]:
    """What it has asked for by name, and one of each kind that it lists or watches in vain."""
    written = {x.__kind__.path for each in samples.controllers for x in (*each.owns, *each.writes)}
    named = {each for manifest in objects.values() for each in scalars(manifest.get("spec", {}))}
    made = {Name.of(each) for each in sight.children}
    wanted = [(x, "") for x in sight.missed if x.resource not in written or x.name in named]
    watches = (
        (x.resource.__kind__.path, "", x.selector) for y in samples.controllers for x in y.watched
    )
    for resource, namespace, selector in dict.fromkeys([*sight.lists, *watches]):
        kind = samples.by_path[resource].__kind__.name
        is_absent = all(each.kind != kind for each in (*objects, *live(samples.entries)))
        if resource not in written and (is_absent or kind == "Namespace"):
            wanted.append((Place(resource, namespace, "example"), selector))
    for place, selector in wanted:
        model = samples.by_path[place.resource]
        if manifest := _like_a_sample(samples, objects, model) or _invented(
            samples, model, hints, [*constants.words, *(x for x in named if isinstance(x, str))]
        ):
            labels = {
                x.key: (*x.values, "true")[0]
                for x in selectors.parse(selector)
                if "Not" not in x.operator
            }
            names = {"name": place.name, "namespace": place.namespace or None}
            manifest = patched(
                manifest, {"metadata": names | ({"labels": labels} if labels else {})}
            )
            if Name.of(manifest) not in objects.keys() | made:
                yield manifest


def _like_a_sample(
    samples: Samples, objects: dict[Name, Json], model: type[Resource]
) -> Json | None:
    kind = model.__kind__.name
    found = next((each for name, each in live(samples.entries).items() if name.kind == kind), None)
    return found and edits.varied(found, samples.schema(kind), _references(objects))


def _invented(
    samples: Samples, model: type[Resource], hints: Hints, words: list[str]
) -> Json | None:
    """`None` for someone else's kind, where the least that is valid may be far from real."""
    kind = model.__kind__
    head = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {}}
    fields = samples.schema(kind.name).get("properties", {})
    if kind.name in ("Secret", "ConfigMap"):
        keys = sorted({each for each in words if each.replace(".", "").replace("-", "").isalnum()})
        return head | {next(iter(fields)): {each: f"example-{each}" for each in keys or ["key"]}}
    if "spec" in fields:
        return head | {"spec": values.sample("spec", fields["spec"], hints)}
    return head if kind.name == "Namespace" else None


def _references(objects: dict[Name, Json]) -> set[str]:
    """The texts by which one object can refer to another, or to an entry of it."""
    found = {"default"}
    for name, manifest in objects.items():
        found.update(name, manifest.get("data", ()), manifest.get("stringData", ()))
        found.update(manifest["metadata"].get("labels", {}).values())
    return found
