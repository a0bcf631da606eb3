"""What an earlier operator has left on the objects, told by their `managedFields`. No I/O."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from wakeline._internal.objects.documents import Json, field_of
from wakeline._internal.reconciling import children
from wakeline._internal.reconciling.registrations import Predecessor
from wakeline.controller import Controller

KOPFS_FINALIZER = "kopf.zalando.org/KopfFinalizerMarker"

_NO_OPERATORS = ("kubectl", "kube-", "wakeline", "helm")
"""The beginnings of their names."""


class Traces:
    def __init__(self, controller: Controller[Any]) -> None:
        self._controller = controller
        self._operators = {"kopf"}
        """The managers that write a status, or make children."""
        self._finalizers = Counter[str]()
        self._adders: dict[str, set[str]] = {}
        """By finalizer, the managers that have added it."""
        self._makers = Counter[str]()

    def note_object(self, document: Json) -> None:
        metadata = document["metadata"]
        self._operators.update(_writers(metadata, "f:status"))
        for each in metadata.get("finalizers", ()):
            if each != self._controller.finalizer:
                self._finalizers[each] += 1
                adders = _writers(metadata, "f:metadata", "f:finalizers", f'v:"{each}"')
                self._adders.setdefault(each, set()).update(adders)

    def note_child(self, document: Json) -> None:
        owner = children.controller_of(document) or {}
        path, reference = ("f:metadata", "f:ownerReferences"), f'k:{{"uid":"{owner.get("uid")}"}}'
        makers = set(_writers(document["metadata"], *path, reference))
        self._makers.update(makers)
        self._operators |= makers

    @property
    def found(self) -> Predecessor:
        """With what the controller has declared already."""
        declared = self._controller.predecessor or Predecessor()
        finalizers = (
            name
            for name, _ in self._finalizers.most_common()
            if name == KOPFS_FINALIZER or self._adders[name] & self._operators
        )
        return declared.plus(finalizers, sorted(self._makers))

    @property
    def other_finalizers(self) -> list[str]:
        """Nothing shows that the operator has added these."""
        return sorted(self._finalizers.keys() - set(self.found.finalizers))


def _writers(metadata: Json, *path: str) -> Iterator[str]:
    for each in metadata.get("managedFields") or ():
        name = each.get("manager", "")
        if field_of(each, "fieldsV1", *path) is not None and not name.startswith(_NO_OPERATORS):
            yield name
