"""Running a controller's defaulting and validating functions on an object. No I/O."""

from typing import Any

from pydantic import ValidationError

from wakeline._internal import claims
from wakeline._internal.documents import Json, same
from wakeline._internal.pending_changes import decode, explain
from wakeline.controller import Controller
from wakeline.errors import Denied

_BOOKKEEPING = ("finalizers", "managedFields", "resourceVersion", "generation", "ownerReferences")


def defaulted(controller: Controller[Any], document: Json, old: Json | None) -> Json:
    """With what the function has changed, and no other difference."""
    assert controller.defaulter is not None
    if _is_exempt(document, old):
        return document
    try:
        resource = decode(controller.resource, document)
    except ValidationError:
        return document  # The schema is checked next, and says best what is wrong.
    before = resource.to_document()
    controller.defaulter(resource)
    result: Json = _with_changes(document, before, resource.to_document())
    return result


def warnings_about(controller: Controller[Any], document: Json, old: Json | None) -> list[str]:
    """Raises `Denied`."""
    assert controller.validator is not None
    if _is_exempt(document, old):
        return []
    try:
        resource = decode(controller.resource, document)
    except ValidationError as error:
        raise Denied(explain(error)) from None
    try:
        earlier = decode(controller.resource, old) if old else None
    except ValidationError:
        earlier = None  # This update mends it.
    given = controller.validator(resource, earlier)
    return [given] if isinstance(given, str) else [str(each) for each in given or ()]


def _is_exempt(document: Json, old: Json | None) -> bool:
    """An object from before a rule was added must still be able to get and lose its finalizer."""
    if old is None:
        return False
    return "deletionTimestamp" in old["metadata"] or same(_asked(old), _asked(document))


def _asked(document: Json) -> Json:
    metadata = {k: v for k, v in document["metadata"].items() if k not in _BOOKKEEPING}
    metadata["annotations"] = claims.without_claims(metadata.get("annotations") or {})
    return document | {"metadata": metadata}


def _with_changes(original: Any, before: Any, after: Any) -> Any:
    """`before` is how the model spells `original`. It may lack a field, or respell a value."""
    if same(before, after):
        return original
    if isinstance(before, dict) and isinstance(after, dict):
        known = original if isinstance(original, dict) else {}
        kept = {k: v for k, v in known.items() if k in after or k not in before}
        return kept | {
            name: _with_changes(known.get(name), before.get(name), each)
            for name, each in after.items()
            if not (name in before and same(before[name], each))
        }
    if all(isinstance(each, list) for each in (original, before, after)):
        if len(original) == len(before) == len(after):
            return list(map(_with_changes, original, before, after))
        if len(original) == len(before):
            return [original[before.index(each)] if each in before else each for each in after]
    return after
