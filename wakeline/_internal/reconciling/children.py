"""What `ensure` writes, and whether it needs to. No I/O."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import orjson
from msgspec.structs import replace

from wakeline._internal.calls.intents import Owner, Place
from wakeline._internal.calls.kubernetes import ListObjects
from wakeline._internal.encoding import parts
from wakeline._internal.objects import builtin
from wakeline._internal.objects.documents import Json, same, sendable, without_nulls
from wakeline._internal.objects.identity import SHAPE, Key, Kind
from wakeline.quantity import amount_of
from wakeline.resource import Resource

_QUANTITIES = parts.QUANTITY_MAPS | parts.QUANTITY_FIELDS
_NAME_OF_A_QUANTITY = re.compile("|".join(f'"{each}":' for each in sorted(_QUANTITIES)).encode())

LABEL = "wakeline/installation"
"""On each owned object, so that the watcher need not follow every other of its kind."""

BY_OWNER = "metadata.ownerReferences.uid"
"""The field by which a list asks for an object's children."""

_MAX_NAME = 253
_OURS_TO_SET = ("name", "labels", "annotations", "finalizers", "ownerReferences")


def field_manager(controller: str) -> str:
    return f"wakeline-{controller}"


def place_of(resource: str, document: Json) -> Place:
    return resource, document["metadata"].get("namespace", ""), document["metadata"]["name"]


def as_written(child: Resource, namespace: str) -> Json:
    """What the controller's code says of an object that it makes."""
    kind = child.__kind__
    document = without_nulls(child.to_document())  # To an apply, null would mean: mine, and unset.
    metadata = {k: v for k, v in document["metadata"].items() if k in _OURS_TO_SET and v}
    if not child.metadata.name and child.metadata.generate_name:
        metadata["generateName"] = child.metadata.generate_name
    if namespace:
        metadata["namespace"] = namespace
    body = {name: part for name, part in document.items() if name != "status"}
    return sendable(
        body | {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}
    )


def to_create(written: Json, owner: Owner | None, installation: str) -> Json:
    metadata = dict(written["metadata"])
    if owner:
        metadata["ownerReferences"] = _references(owner, metadata.get("ownerReferences", []))
        metadata["labels"] = metadata.get("labels", {}) | {LABEL: installation}
    return written | {"metadata": metadata}


def to_apply(written: Json, owner: Owner | None, installation: str) -> Json:
    body = to_create(written, owner, installation)
    metadata = body["metadata"]
    # A field that we no longer set shows in no comparison of values, but it does in this. The
    # values stay out of it, since a hash would give a weak password away.
    paths = [""]
    _gather_paths(body, "", paths)
    shape = hashlib.sha256("\n".join(sorted(paths)).encode()).hexdigest()[:16]
    metadata["annotations"] = metadata.get("annotations", {}) | {SHAPE: shape}
    return body


def is_applied(actual: Json, wanted: Json) -> bool:
    """Whether applying this again would change nothing.

    Equal values are not enough. Whoever adds to a map that is replaced as a whole, such as a
    Service's selector, takes it from us, which shows only in our entry of `managedFields`.
    """
    if "spec" in wanted and _is_built_in(wanted) and _has_quantities(wanted["spec"]):
        actual, wanted = (x | {"spec": _with_amounts(x.get("spec"))} for x in (actual, wanted))
    managed = {name: part for name, part in wanted.items() if name not in ("apiVersion", "kind")}
    managed["metadata"] = {
        name: part for name, part in wanted["metadata"].items() if name not in ("name", "namespace")
    }
    entries = actual["metadata"]["managedFields"]
    return any(_is_ours(actual, managed, entry["fieldsV1"]) for entry in entries)


def obstacle(existing: Json, wanted: Json, installation: str, *, adopt: bool) -> str | None:
    """Why `ensure` must leave an object alone, in words that follow its name."""
    holder, owner = controller_of(existing), controller_of(wanted)
    references = wanted["metadata"].get("ownerReferences", ())
    if holder and any(each.get("uid") == holder["uid"] for each in references):
        return None
    is_ours = _was_made_by_us(existing, installation)
    if holder:
        is_restored = is_ours and "deletionTimestamp" not in existing["metadata"]
        if is_restored and owner and is_predecessor(holder, owner):
            return None
        return f"belongs to {holder['kind']} {holder['name']}"
    if is_ours or adopt or not (owner or _would_overwrite(existing, wanted)):
        return None
    return "exists, and this controller did not make it: rename one, or pass adopt=True to ensure"


def is_predecessor(one: Json, other: Json) -> bool:
    """Whether two owner references differ in the UID alone, as they do after a restore."""
    names = ((x["apiVersion"].rpartition("/")[0], x["kind"], x["name"]) for x in (one, other))
    return len(set(names)) == 1 and one["uid"] != other["uid"]


def asks_for_children(request: ListObjects) -> bool:
    return BY_OWNER in request.fields and request.selector.startswith(f"{LABEL}=")


def without_the_label(request: ListObjects) -> ListObjects:
    """The label only makes a list of children cheap. A child that has lost it is still one."""
    return replace(request, selector="") if asks_for_children(request) else request


def _was_made_by_us(existing: Json, installation: str) -> bool:
    """A backup keeps the label and the annotation, but not always `managedFields`."""
    metadata = existing["metadata"]
    label = (metadata.get("labels") or {}).get(LABEL)
    is_marked = label == installation or (not label and SHAPE in metadata.get("annotations", ()))
    return is_marked or bool(metadata.get("managedFields"))


def _would_overwrite(actual: Any, wanted: Any) -> bool:
    if isinstance(actual, dict) and isinstance(wanted, dict):
        return any(_would_overwrite(actual.get(name), each) for name, each in wanted.items())
    return actual is not None and not _has_values(actual, wanted)


def was_ensured(child: Json | None, owner: Owner) -> bool:
    """Not if `create` made it, or another controller of the same kind.

    `child` was read with our entry of `managedFields` alone.
    """
    return bool(child and is_controlled_by(child, owner) and child["metadata"]["managedFields"])


def is_controlled_by(child: Json, owner: Owner) -> bool:
    return (controller_of(child) or {}).get("uid") == owner.uid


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


def _references(owner: Owner, given: list[Json]) -> list[Json]:
    ours: Json = {"apiVersion": owner.api_version, "kind": owner.kind}
    ours |= {"name": owner.name, "uid": owner.uid, "controller": True}
    others = [x for x in given if not x.get("controller") and x.get("uid") != ours["uid"]]
    return [ours | {"blockOwnerDeletion": True}, *others]


def _is_built_in(document: Json) -> bool:
    return builtin.is_own_group(document["apiVersion"].rpartition("/")[0])


def _has_quantities(spec: Any) -> bool:
    return bool(_NAME_OF_A_QUANTITY.search(orjson.dumps(spec)))


def _with_amounts(value: Any, is_quantity: bool = False) -> Any:
    """The API server respells a quantity: `0.5` comes back as `500m`, and `1024Mi` as `1Gi`."""
    if isinstance(value, dict):
        return {k: _with_amounts(x, is_quantity or k in _QUANTITIES) for k, x in value.items()}
    if isinstance(value, list):
        return [_with_amounts(each) for each in value]
    if is_quantity:
        with suppress(ValueError):
            return f"{amount_of(value).normalize():f}"
    return value


def _has_values(actual: Any, wanted: Any) -> bool:
    """Whether all that is wanted is there. The server adds defaults, and omits what is empty."""
    if isinstance(wanted, dict) and isinstance(actual, dict | None):
        return all(_has_values((actual or {}).get(name), each) for name, each in wanted.items())
    if isinstance(wanted, list) and isinstance(actual, list):
        return len(actual) == len(wanted) and all(map(_has_values, actual, wanted))
    return wanted in (None, "", []) if actual is None else same(actual, wanted)


def _is_ours(actual: Any, wanted: Any, owned: Json) -> bool:
    """`owned` is a FieldsV1 set: `f:` names a field, and `k:` or `v:` an item of a list."""
    if type(wanted) is str and actual == wanted:  # As most fields are.
        return True
    below = {name: part for name, part in owned.items() if name != "."} if "." in owned else owned
    if isinstance(wanted, dict) and below:
        found = actual if isinstance(actual, dict) else {}
        return all(
            _is_ours(found.get(name), each, below[f"f:{name}"])
            if f"f:{name}" in below
            else each == [] and not found.get(name)  # An empty list has no item to own.
            for name, each in wanted.items()
        )
    if isinstance(wanted, list) and below:
        ours = list(_owned_items(actual if isinstance(actual, list) else [], below))
        return len(ours) == len(wanted) and all(
            _is_ours(item, each, fields) for (item, fields), each in zip(ours, wanted, strict=True)
        )
    # The server omits a false or a zero that we own, where that is the field's default.
    return _has_values(actual, wanted) or (actual is None and not wanted)


def _owned_items(items: list[Any], owned: Json) -> Iterator[tuple[Any, Json]]:
    """Others may have items of their own in between."""
    by_value = [(orjson.loads(x[2:]), fields) for x, fields in owned.items() if x.startswith("v:")]
    by_key = [(orjson.loads(x[2:]), fields) for x, fields in owned.items() if x.startswith("k:")]
    for item in items:
        matches = [fields for value, fields in by_value if item == value]
        matches += [fields for key, fields in by_key if key.items() <= item.items()]
        if matches:
            yield item, matches[0]


def _gather_paths(value: Json | list[Any], path: str, found: list[str]) -> None:
    for name, each in value.items() if isinstance(value, dict) else enumerate(value):
        found.append(below := f"{path}/{name}")
        if isinstance(each, (dict, list)):
            _gather_paths(each, below, found)
