"""An object in another version of its kind, by its controller's functions. No I/O."""

from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from wakeline._internal.encoding import lenient
from wakeline._internal.models import rebasing
from wakeline._internal.models.decoding import decode, prepared
from wakeline._internal.models.structural import structural_schema
from wakeline._internal.objects import bookkeeping
from wakeline._internal.objects.documents import Json, clone, same
from wakeline._internal.serving import crd, remainders
from wakeline.controller import Controller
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
        way = _Way(source.resource, source.to_hub, controller.resource)
        document = _step(document, way, source.from_hub, is_stored=True)
    if target := others.get(api_version):
        way = _Way(controller.resource, target.from_hub, target.resource)
        document = _step(document, way, target.to_hub, is_stored=False)
    return document


class _Way(NamedTuple):
    source: type[Resource]
    function: Any
    target: type[Resource]

    @property
    def head(self) -> Json:
        return {"apiVersion": self.target.__kind__.api_version, "kind": self.target.__kind__.name}


def _step(document: Json, way: _Way, inverse: Any, *, is_stored: bool) -> Json:
    if way.function is None:
        return document | way.head
    if _is_fragment(document) and not _fits(way.source, document):
        return _fragment(document, *way) | way.head
    converted = remainders.restored(_by_function(document, way))
    try:
        returned = _by_function(converted, _Way(way.target, inverse, way.source))
    except Exception:  # That fails when it is asked for, and must not fail this way too.
        return converted
    return remainders.noted(converted, document, returned, is_stored=is_stored)


def _by_function(document: Json, way: _Way) -> Json:
    """A field that it passes on in the same place stays just as it was written."""
    try:
        given = decode(way.source, document)
    except Exception:  # To refuse one object would fail each list that holds it.
        given = lenient.construct(way.source, prepared(way.source, document))
    before = given.to_document()
    converted = _converted(document, way.function(given), way.target) | way.head
    kept: Json = rebasing.rebased(document, before, converted) | {"metadata": converted["metadata"]}
    with suppress(Exception):
        dumps = (decode(way.target, each).to_document() for each in (kept, converted))
        if same(*dumps):
            return kept
    return converted


def _fits(resource: type[Resource], document: Json) -> bool:
    with suppress(Exception):
        return bool(decode(resource, document))
    return False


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
        given = document["metadata"].get("annotations") or {}
        notes["annotations"] |= dict(given.items() - bookkeeping.without(given).items())
    return converted | {"metadata": document["metadata"] | notes}
