"""The end of a run, without what rightly differs from another run's. No I/O."""

import re
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from typing import Any

import orjson

from wakeline._internal.objects.documents import Json, patched
from wakeline._internal.objects.identity import Key
from wakeline.simulation import readings
from wakeline.simulation.apiserver.storage import CLAIMS, PODS
from wakeline.simulation.drawn import AN_ID
from wakeline.simulation.ending import Ending
from wakeline.simulation.trace import Field
from wakeline.simulation.workloads import deployments, pods, stateful_sets
from wakeline.simulation.workloads.world import REPLICA_SETS, STATEFUL_SETS, workload_of

_UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_BOOKKEEPING = re.compile(
    rf".*[gG]eneration|resourceVersion|uid|(current|update)Revision|{stateful_sets.REVISION}"
    f"|{deployments.REVISION}|wakeline/fields|deletionGracePeriodSeconds"
)
_INDEX = re.compile(r"\[\d+\]")


@dataclass(frozen=True)
class SetAside:
    fields: frozenset[Field] = frozenset()
    """A service's name, as a kind with no path, stands for all that its fake holds."""
    unnamed: frozenset[str] = frozenset()
    """The kinds whose objects have names by chance."""

    def __or__(self, other: "SetAside") -> "SetAside":
        return SetAside(self.fields | other.fields, self.unnamed | other.unnamed)

    def covers(self, kind: str, path: str = "") -> bool:
        spellings = {path, _INDEX.sub("", path)}
        return any(
            not each.path
            or spelt == each.path
            or spelt.startswith((f"{each.path}.", f"{each.path}["))
            for each in self.fields
            if each.kind == kind
            for spelt in spellings
        )


@dataclass
class View:
    objects: dict[str, Json] = field(default_factory=dict)
    """By kind and name. A Secret's entries are in plain text."""
    retained: set[str] = field(default_factory=set)
    """The claims that a StatefulSet has left behind, as it is meant to."""
    things: dict[str, list[str]] = field(default_factory=dict)
    """What each fake holds, by its service's name."""
    values: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The values in each fake, by their places."""


def of(
    ending: Ending,
    aside: SetAside,
    drawn: Mapping[str, str],
    made_up: Mapping[str, Set[str]],
    sees_pods: bool,
) -> View:
    """Each value of `drawn` gets a number, by where it is first used. Equal ones so stay equal.

    `made_up` has the columns to leave out of each fake.
    """
    evidence, view = ending.evidence, View()
    in_use = {
        (cluster, namespace, name)
        for (cluster, resource, namespace, _), pod in ending.objects.items()
        if resource == PODS
        for name in pods.claims_of(pod)
    }
    rows = []
    for (cluster, resource, namespace, name), document in ending.objects.items():
        is_made = document["metadata"]["uid"] in evidence.made_by_workloads
        if is_made and resource == REPLICA_SETS:
            continue
        if is_made and resource == PODS:
            # All else follows from its workload. A controller may label a StatefulSet's Pods.
            workload = workload_of(document)
            if not (sees_pods and workload and workload.resource == STATEFUL_SETS):
                continue
            document = {"kind": "Pod", "metadata": document["metadata"]}
        if not aside.covers(document["kind"]):
            label = f"{document['kind']} {Key(cluster, '', '', namespace, name)}"
            is_idle = is_made and resource == CLAIMS and (cluster, namespace, name) not in in_use
            if (
                resource == STATEFUL_SETS
            ):  # With `OnDelete`, this counts Pods of the first revision.
                document = patched(document, {"status": {"currentReplicas": None}})
            readable = readings.with_conditions_by_type(_in_plain_text(document))
            rows.append([label, is_idle, steady(readable)])
    renamed = _Renaming(drawn)
    for label, is_idle, document in renamed.in_order(rows):
        view.objects[label] = document
        view.retained.update([label] if is_idle else ())
    for service, held in evidence.holdings.items():
        if not aside.covers(service):
            columns = made_up[service] | {x.path for x in aside.fields if x.kind == service}
            view.things[service] = renamed.in_order(steady(held.things(columns)))
            view.values[service] = dict(renamed.in_order(steady(held.values(columns))))
    return view


def drawn_in(endings: Iterable[Ending], unnamed: Set[str]) -> dict[str, str]:
    """The values that chance chose in any of these runs, each with what it is."""
    drawn: dict[str, str] = {}
    for ending in endings:
        drawn |= ending.evidence.trace.drawn.values
        drawn |= dict.fromkeys(ending.evidence.generated_names, "generated name")
        listing = (x for x in ending.evidence.holdings.values() if x.inventory is not None)
        drawn = {each: AN_ID for held in listing for each in held.ids()} | drawn
        named = (each for each in ending.objects.values() if each["kind"] in unnamed)
        drawn |= {each["metadata"]["name"]: "generated name" for each in named}
    return drawn


class _Renaming:
    def __init__(self, drawn: Mapping[str, str]) -> None:
        self._nouns = {orjson.dumps(value).decode()[1:-1]: noun for value, noun in drawn.items()}
        self._numbers: dict[str, dict[str, int]] = {}

    def in_order(self, items: list[Any]) -> list[Any]:
        """Sorted first, in an order that no drawn value can change."""
        texts = [orjson.dumps(each, option=orjson.OPT_SORT_KEYS).decode() for each in items]
        everything = "".join(texts)
        present = sorted((x for x in self._nouns if x in everything), key=len, reverse=True)
        if not present:
            return items
        pattern = re.compile(
            rf"(?:(?<![^\W_])|(?<=\\n))({'|'.join(map(re.escape, present))})(?![^\W_])"
        )
        texts.sort(key=lambda text: pattern.sub("", text))
        return [orjson.loads(pattern.sub(self._token, text)) for text in texts]

    def _token(self, found: re.Match[str]) -> str:
        noun = self._nouns[found[0]]
        numbers = self._numbers.setdefault(noun, {})
        return f"({noun} {numbers.setdefault(found[0], len(numbers) + 1)})"


def _in_plain_text(document: Json) -> Json:
    if (document.get("apiVersion"), document["kind"]) != ("v1", "Secret"):
        return document
    return document | {"data": readings.plain_entries(document)}


def steady(value: Any, name: str = "", is_bookkeeping: bool = False) -> Any:
    """Without times, UIDs and versions. What is empty counts as absent."""
    is_bookkeeping |= name in ("metadata", "status")
    if isinstance(value, dict):
        kept = (x for x in value if not (is_bookkeeping and _BOOKKEEPING.fullmatch(x)))
        fields = ((each, steady(value[each], each, is_bookkeeping)) for each in kept)
        return {k: v for k, v in fields if v not in ([], {})}
    if isinstance(value, list):
        items = [steady(each, "", is_bookkeeping) for each in value]
        return sorted(items, key=str) if name == "finalizers" else items
    return _UID.sub("(a UID)", readings.without_times(value)) if isinstance(value, str) else value
