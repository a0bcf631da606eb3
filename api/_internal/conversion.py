"""An object in another version of its kind, by its controller's functions. No I/O."""

from typing import Any

from wakeline._internal.documents import Json
from wakeline._internal.pending_changes import decode
from wakeline.controller import Controller, Version
from wakeline.resource import Resource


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
    result = function(decode(source, document))
    if not isinstance(result, target):
        raise TypeError(f"it returned {type(result).__name__}, and not {target.__name__}")
    converted = result.to_document()
    # The API server lets a conversion change no other part of the metadata.
    notes = {}
    if "metadata" in result.model_fields_set:
        notes = {name: converted["metadata"][name] for name in ("labels", "annotations")}
    return converted | head | {"metadata": document["metadata"] | notes}
