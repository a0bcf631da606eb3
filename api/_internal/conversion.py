"""An object in another version of its kind, by its controller's functions. No I/O."""

from functools import cache
from typing import Any

from wakeline._internal import crd, lenient
from wakeline._internal.documents import Json, clone
from wakeline._internal.pending_changes import decode
from wakeline._internal.structural import structural_schema
from wakeline.controller import Controller, Version
from wakeline.resource import Resource

_schema = cache(structural_schema)


def needs_webhook(controller: Controller[Any]) -> bool:
    return any(each.to_hub for each in controller.versions)


def convert(controller: Controller[Any], document: Json, api_version: str) -> Json:
    """Between two versions that are not the hub, it goes through the hub."""
    hub, others = controller.kind.api_version, {}
    for each in controller.versions:
        others[each.resource.__kind__.api_version] = each
    for named in (document["apiVersion"], api_version):
        if named != hub and named not in others:
            raise LookupError(f"controller {controller.name} does not serve {named}")
    if document["apiVersion"] == api_version:
        return document
    if source := others.get(document["apiVersion"]):
        document = _step(document, source.resource, source.to_hub, controller.resource)
    target: Version | None = others.get(api_version)
    if target:
        document = _step(document, controller.resource, target.from_hub, target.resource)
    return document


def _step(document: Json, source: type[Resource], function: Any, target: type[Resource]) -> Json:
    head = {"apiVersion": target.__kind__.api_version, "kind": target.__kind__.name}
    if function is None:
        return document | head
    try:
        given = decode(source, document)
    except Exception:  # To refuse one object would fail each list that holds it.
        if _is_fragment(document):
            return _fragment(document, source, function, target) | head
        given = lenient.construct(source, clone(document))
    return _converted(document, function(given), target) | head


def _is_fragment(document: Json) -> bool:
    """Server-side apply converts parts of an object too, to learn which fields they would have.

    Unlike a stored object, such a part lacks fields that its own `managedFields` name.
    """
    return any(
        _lacks(document, entry.get("fieldsV1", {}))
        for entry in document["metadata"].get("managedFields") or ()
        if entry.get("apiVersion") == document["apiVersion"]
    )


def _lacks(value: Any, owned: Json) -> bool:
    """`owned` is a FieldsV1 set, in which `f:` names a field."""
    present = value if isinstance(value, dict) else {}
    named = {name[2:]: below for name, below in owned.items() if name.startswith("f:")}
    return any(name not in present or _lacks(present[name], each) for name, each in named.items())


def _fragment(
    document: Json, source: type[Resource], function: Any, target: type[Resource]
) -> Json:
    try:
        return _converted(document, function(lenient.construct(source, clone(document))), target)
    except Exception:  # It cannot do without what is missing.
        shared: Json = _in_both(document, _schema(source), _schema(target))
        return shared | {"metadata": document["metadata"]}


def _in_both(value: Json, one: Json, other: Json) -> Json:
    """The fields that have the same name and type in the two schemas."""
    kept = {}
    for name, each in value.items():
        first, second = one.get("properties", {}).get(name), other.get("properties", {}).get(name)
        if first and second and crd.shape(first) == crd.shape(second):
            kept[name] = each
        elif first and second and isinstance(each, dict) and "properties" in second:
            kept[name] = _in_both(each, first, second)
    return kept


def _converted(document: Json, result: object, target: type[Resource]) -> Json:
    if not isinstance(result, target):
        raise TypeError(f"it returned {type(result).__name__}, and not {target.__name__}")
    converted = result.to_document()
    # The API server lets a conversion change no other part of the metadata.
    notes = {}
    if "metadata" in result.model_fields_set:
        notes = {name: converted["metadata"][name] for name in ("labels", "annotations")}
    return converted | {"metadata": document["metadata"] | notes}
