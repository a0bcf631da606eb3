"""What `ensure` writes, and whether it needs to. No I/O."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from wakeline._internal.encoding import parts, rules
from wakeline._internal.objects import builtin
from wakeline._internal.objects.documents import Json, same, without_nulls
from wakeline._internal.objects.identity import SHAPE, Key, Kind
from wakeline.quantity import amount_of
from wakeline.resource import Resource

LABEL = "wakeline/installation"
"""On each owned object, so that the watcher need not follow every other of its kind."""

BY_OWNER = "metadata.ownerReferences.uid"
"""The field by which a list asks for an object's children."""

_MAX_NAME = 253
_OURS_TO_SET = ("name", "labels", "annotations", "finalizers", "ownerReferences")


def field_manager(controller: str) -> str:
    return f"wakeline-{controller}"


def to_create(child: Resource, namespace: str, owner: Resource | None, installation: str) -> Json:
    kind, document = child.__kind__, child.to_document()
    if not rules.are_first():
        document = without_nulls(document)  # To an apply, null would mean: mine, and unset.
    metadata = {k: v for k, v in document["metadata"].items() if k in _OURS_TO_SET and v}
    if not child.metadata.name and child.metadata.generate_name:
        metadata["generateName"] = child.metadata.generate_name
    if namespace:
        metadata["namespace"] = namespace
    if owner:
        metadata["ownerReferences"] = _references(owner, metadata.get("ownerReferences", []))
        metadata["labels"] = metadata.get("labels", {}) | {LABEL: installation}
    body = {name: part for name, part in document.items() if name != "status"}
    return body | {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}


def desired(child: Resource, namespace: str, owner: Resource | None, installation: str) -> Json:
    body = to_create(child, namespace, owner, installation)
    metadata = body["metadata"]
    # A field that we no longer set shows in no comparison of values, but it does in this. The
    # values stay out of it, since a hash would give a weak password away.
    shape = hashlib.sha256("\n".join(sorted(_paths(body, ""))).encode()).hexdigest()[:16]
    metadata["annotations"] = metadata.get("annotations", {}) | {SHAPE: shape}
    return body


def is_applied(actual: Json, wanted: Json) -> bool:
    """Whether applying this again would change nothing.

    Equal values are not enough. Whoever adds to a map that is replaced as a whole, such as a
    Service's selector, takes it from us, which shows only in our entry of `managedFields`.
    """
    if rules.compare_quantities() and "spec" in wanted and _is_built_in(wanted):
        actual, wanted = (x | {"spec": _with_amounts(x.get("spec"))} for x in (actual, wanted))
    if (entries := actual["metadata"].get("managedFields")) is None:
        return _has_values(actual, wanted)  # A record of an early release.
    managed = {name: part for name, part in wanted.items() if name not in ("apiVersion", "kind")}
    managed["metadata"] = {
        name: part for name, part in wanted["metadata"].items() if name not in ("name", "namespace")
    }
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


def asks_for_children(selector: str, fields: Mapping[str, str] | None) -> bool:
    """The label only makes such a list cheap. A child that has lost it is still one."""
    return bool(fields and BY_OWNER in fields) and selector.startswith(f"{LABEL}=")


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


def was_ensured(child: Json, owner_uid: str) -> bool:
    """Not if `create` made it, or another controller of the same kind.

    `child` was read with our entry of `managedFields` alone. In a record of an early release's
    simulation, one that is ours has no such field.
    """
    is_owned = (controller_of(child) or {}).get("uid") == owner_uid
    return is_owned and bool(child["metadata"].get("managedFields", True))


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


def _references(owner: Resource, given: list[Json]) -> list[Json]:
    ours: Json = {"apiVersion": owner.__kind__.api_version, "kind": owner.__kind__.name}
    ours |= {"name": owner.metadata.name, "uid": owner.metadata.uid, "controller": True}
    if rules.are_first():
        return [ours]
    others = [x for x in given if not x.get("controller") and x.get("uid") != ours["uid"]]
    return [ours | {"blockOwnerDeletion": True}, *others]


def _is_built_in(document: Json) -> bool:
    return builtin.is_own_group(document["apiVersion"].rpartition("/")[0])


def _with_amounts(value: Any, is_quantity: bool = False) -> Any:
    """The API server respells a quantity: `0.5` comes back as `500m`, and `1024Mi` as `1Gi`."""
    if isinstance(value, dict):
        names = parts.QUANTITY_MAPS | parts.QUANTITY_FIELDS
        return {k: _with_amounts(each, is_quantity or k in names) for k, each in value.items()}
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
    below = {name: part for name, part in owned.items() if name != "."}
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
    keys = [(name[0], json.loads(name[2:]), fields) for name, fields in owned.items()]
    for item in items:
        for by, key, fields in keys:
            if item == key if by == "v" else by == "k" and key.items() <= item.items():
                yield item, fields
                break


def _paths(value: Any, path: str) -> Iterator[str]:
    yield path
    if isinstance(value, dict | list):
        for name, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _paths(each, f"{path}/{name}")
