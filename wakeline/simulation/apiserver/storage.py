"""The stored objects, with their versions and UIDs, and what follows from a deletion.

A stored document is never changed in place, so whoever hears of it may keep it.
"""

import uuid
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from wakeline._internal.objects.documents import Json, patched
from wakeline.events.envelope import Change

NAMESPACES = "v1/namespaces"
PODS = "v1/pods"
CLAIMS = "v1/persistentvolumeclaims"

_LONGEST_PREFIX = 58
_APART = 1000


class Place(NamedTuple):
    resource: str
    """A kind's path."""
    namespace: str
    name: str


Listener = Callable[[Change, Place, Json, Json | None], None]
"""Is told of a change, with the object as it is and as it was."""


class Storage:
    def __init__(self, name: str, clock: Callable[[], float], luck: int = 0) -> None:
        """Under another `luck`, every UID, version and generated name is another."""
        self._seed = f"{name}{luck or ''}"
        self._clock = clock
        self._luck = luck
        self.objects: dict[Place, Json] = {}
        self.listeners: list[Listener] = []
        self.generated_names: dict[str, str] = {}
        """Each with the prefix that it was made of."""
        self._version = luck * _APART
        self._incarnations = Counter[Place]()
        self._suffixes = Counter[tuple[str, str, str]]()
        self._dependents: dict[str, dict[Place, None]] = {}
        """By the owner's UID. A dictionary, since a set's order would differ between runs."""
        self._gone: set[str] = set()

    def now(self, later: float = 0) -> str:
        return datetime.fromtimestamp(self._clock() + later, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def new_name(self, resource: str, namespace: str, prefix: str) -> str:
        prefix = prefix[:_LONGEST_PREFIX]
        while True:
            self._suffixes[resource, namespace, prefix] += 1
            name = f"{prefix}{self._suffixes[resource, namespace, prefix] + self._luck * _APART:05}"
            if Place(resource, namespace, name) not in self._incarnations:
                self.generated_names[name] = prefix
                return name

    def new_metadata(self, place: Place) -> Json:
        """What the server gives the next object in this place."""
        seed = f"{self._seed}{tuple(place)}{self._incarnations[place] + 1}"
        metadata = {"name": place.name, "uid": str(uuid.uuid5(uuid.NAMESPACE_DNS, seed))}
        metadata["creationTimestamp"] = self.now()
        return metadata | ({"namespace": place.namespace} if place.namespace else {})

    def dependents(self, uid: str) -> list[Place]:
        return list(self._dependents.get(uid, ()))

    def put(self, place: Place, document: Json) -> Json:
        before = self.objects.get(place)
        if before and self._may_go(place, document):
            self._erase(place)
            return document
        if document == before:
            return document
        self._incarnations[place] += before is None
        self._index(place, before, document)
        stored = self.objects[place] = self._with_next_version(document)
        self._announce(Change.UPDATE if before else Change.ADD, place, stored, before)
        self._collect(place)
        return stored

    def delete(self, place: Place) -> None:
        """In the background: the dependents go when their owner has gone."""
        document = self.objects.get(place)
        if document is None or "deletionTimestamp" in document["metadata"]:
            return
        grace = _grace_period(document) if place.resource == PODS else 0
        marks: Json = {"deletionTimestamp": self.now(grace), "deletionGracePeriodSeconds": grace}
        if "generation" in document["metadata"]:
            marks["generation"] = document["metadata"]["generation"] + 1
        if place.resource != NAMESPACES:
            self.put(place, patched(document, {"metadata": marks}))
            return
        self.put(place, patched(document, {"metadata": marks, "status": {"phase": "Terminating"}}))
        for inside in [each for each in self.objects if each.namespace == place.name]:
            self.delete(inside)

    def _may_go(self, place: Place, document: Json) -> bool:
        metadata = document["metadata"]
        if "deletionTimestamp" not in metadata:
            return False
        if place.resource == NAMESPACES and any(x.namespace == place.name for x in self.objects):
            return False
        return not (metadata.get("finalizers") or metadata.get("deletionGracePeriodSeconds"))

    def _erase(self, place: Place) -> None:
        last = self.objects.pop(place)
        self._index(place, last, None)
        self._gone.add(last["metadata"]["uid"])
        self._announce(Change.DELETE, place, self._with_next_version(last), last)
        for dependent in self.dependents(last["metadata"]["uid"]):
            self._collect(dependent)
        if namespace := self.objects.get(home := Place(NAMESPACES, "", place.namespace)):
            self.put(home, namespace)  # If it is being deleted, this may have been its last object.

    def _collect(self, place: Place) -> None:
        """The garbage collector's part."""
        owners = _owners(self.objects.get(place))
        if owners and self._gone.issuperset(owners):
            self.delete(place)

    def _index(self, place: Place, before: Json | None, after: Json | None) -> None:
        old, new = _owners(before), _owners(after)
        for uid in set(old) - set(new):
            del self._dependents[uid][place]
        for uid in new:
            self._dependents.setdefault(uid, {})[place] = None

    def _with_next_version(self, document: Json) -> Json:
        self._version += 1
        return patched(document, {"metadata": {"resourceVersion": str(self._version)}})

    def _announce(self, change: Change, place: Place, document: Json, before: Json | None) -> None:
        for listener in self.listeners:
            listener(change, place, document, before)


def _owners(document: Json | None) -> list[str]:
    references = document["metadata"].get("ownerReferences", ()) if document else ()
    return [each["uid"] for each in references]


def _grace_period(pod: Json) -> int:
    """A Pod that runs nowhere has nothing to stop."""
    is_over = pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
    spec = pod.get("spec", {})
    return 0 if is_over or "nodeName" not in spec else int(spec["terminationGracePeriodSeconds"])
