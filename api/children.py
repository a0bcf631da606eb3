"""What `ensure` writes, and whether it needs to. No I/O."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

from wakeline.documents import Json, same
from wakeline.identity import Key, Kind
from wakeline.resource import Resource

LABEL = "wakeline/installation"
"""On each owned object, so that the watcher need not follow every other of its kind."""

_MAX_NAME = 253
_SHAPE = "wakeline/fields"
_OURS_TO_SET = ("name", "labels", "annotations", "finalizers", "ownerReferences")


def desired(child: Resource, namespace: str, owner: Resource | None, installation: str) -> Json:
    kind, document = child.__kind__, child.to_document()
    metadata = {k: v for k, v in document["metadata"].items() if k in _OURS_TO_SET and v}
    if namespace:
        metadata["namespace"] = namespace
    if owner:
        reference = {"apiVersion": owner.__kind__.api_version, "kind": owner.__kind__.name}
        reference |= {"name": owner.metadata.name, "uid": owner.metadata.uid}
        metadata["ownerReferences"] = [reference | {"controller": True}]
        metadata["labels"] = metadata.get("labels", {}) | {LABEL: installation}
    body = {name: part for name, part in document.items() if name != "status"}
    body |= {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}
    # A field that we no longer set shows in no comparison of values, but it does in this. The
    # values stay out of it, since a hash would give a weak password away.
    shape = hashlib.sha256("\n".join(sorted(_paths(body, ""))).encode()).hexdigest()[:16]
    metadata["annotations"] = metadata.get("annotations", {}) | {_SHAPE: shape}
    return body


def satisfies(actual: Any, wanted: Any) -> bool:
    """Whether all that is wanted is there. The server adds defaults, and omits what is empty."""
    if isinstance(wanted, dict) and isinstance(actual, dict | None):
        return all(satisfies((actual or {}).get(name), each) for name, each in wanted.items())
    if isinstance(wanted, list) and isinstance(actual, list):
        return len(actual) == len(wanted) and all(map(satisfies, actual, wanted))
    return wanted in (None, "", []) if actual is None else same(actual, wanted)


def controller_of(document: Json) -> Json | None:
    """The reference to the one owner that controls the object."""
    references = document["metadata"].get("ownerReferences") or ()
    return next((each for each in references if each.get("controller")), None)


def owner_key(child: Key, document: Json, kinds: Sequence[Kind]) -> Key | None:
    """The child's controlling owner, if that is of one of these kinds."""
    if kinds and (owner := controller_of(document)) and len(owner["name"]) <= _MAX_NAME:
        for kind in kinds:
            if (kind.group, kind.name) == (owner["apiVersion"].rpartition("/")[0], owner["kind"]):
                namespace = child.namespace if kind.namespaced else ""
                return Key(child.cluster, kind.group, kind.name, namespace, owner["name"])
    return None


def _paths(value: Any, path: str) -> Iterator[str]:
    yield path
    if isinstance(value, dict | list):
        for name, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _paths(each, f"{path}/{name}")
