"""Running a controller's defaulting and validating functions on an object."""

from collections.abc import Iterable
from typing import Any

from pydantic import ValidationError

from wakeline._internal.models import rebasing
from wakeline._internal.models.decoding import decode_to_act_on, explain, salvage
from wakeline._internal.objects import bookkeeping, builtin, field_paths
from wakeline._internal.objects.documents import Json, patched, same
from wakeline._internal.serving.webhook_calls import Caller
from wakeline.errors import Denied
from wakeline.resource import Resource
from wakeline.schema import Scale

_BOOKKEEPING = ("finalizers", "managedFields", "resourceVersion", "generation", "ownerReferences")


async def defaulted(caller: Caller, document: Json, old: Json | None) -> Json:
    """With what the function has changed, and no other difference."""
    controller = caller.controller
    assert controller.defaulter is not None
    if _is_exempt(document, old):
        return document
    try:
        resource = decode_to_act_on(controller.resource, document)
    except ValidationError:
        return document  # The schema is checked next, and says best what is wrong.
    before = resource.to_document()
    layout = rebasing.layout(resource, document, before)
    returned = await caller.call(controller.defaulter, resource)
    if returned is not None and returned is not resource:
        raise TypeError("a defaulter changes the object that it is given, and returns nothing")
    result: Json = rebasing.rebased(document, before, resource.to_document(), layout, resource)
    caller.require_no_secret_in(document, result)
    return result


async def warnings_about(caller: Caller, document: Json, old: Json | None) -> list[str]:
    """Raises `Denied`."""
    controller = caller.controller
    if controller.validator is None or _is_exempt(document, old):
        return []
    try:
        resource = decode_to_act_on(controller.resource, document)
    except ValidationError as error:
        raise Denied(explain(error)) from None
    try:
        earlier = decode_to_act_on(controller.resource, old) if old else None
    except ValidationError:
        earlier = None  # This update mends it.
    return _as_warnings(await caller.call(controller.validator, resource, earlier))


async def warnings_about_deleting(caller: Caller, document: Json) -> list[str]:
    """Raises `Denied`. Nothing can keep an object whose deletion has begun."""
    controller = caller.controller
    if controller.deletion_validator is None or "deletionTimestamp" in document["metadata"]:
        return []
    try:
        resource = decode_to_act_on(controller.resource, document)
    except ValidationError:
        resource = salvage(controller.resource, document)
    return _as_warnings(await caller.call(controller.deletion_validator, resource))


def scale_of(resource: type[Resource]) -> Scale | None:
    """Someone else's CRD may have the subresource, though the model does not say so."""
    kind = resource.__kind__
    if builtin.is_own_group(kind.group):
        return Scale() if builtin.is_scalable(kind.group, kind.name) else None
    return resource.__scale__ or (Scale() if resource.__external__ else None)


def scaled(document: Json, scale: Scale, replicas: int) -> Json:
    change: Any = replicas
    for step in reversed(field_paths.steps(scale.spec)):
        change = {step: change}
    return patched(document, change)


def _as_warnings(returned: object) -> list[str]:
    """Whatever else it returns, it did not mean to admit the object."""
    if returned is None or returned is True:
        return []
    if returned is False:
        raise Denied("its validator returned False")
    if isinstance(returned, BaseException):
        raise returned
    if isinstance(returned, Iterable) and not isinstance(returned, dict | str):
        listed = list(returned)
        if all(isinstance(each, str) for each in listed):
            return listed
    raise TypeError("a validator raises Denied, or returns None or a list of warnings as text")


def _is_exempt(document: Json, old: Json | None) -> bool:
    """An object from before a rule was added must still be able to get and lose its finalizer."""
    if old is None:
        return False
    return "deletionTimestamp" in old["metadata"] or same(_asked(old), _asked(document))


def _asked(document: Json) -> Json:
    metadata = {k: v for k, v in document["metadata"].items() if k not in _BOOKKEEPING}
    metadata["annotations"] = bookkeeping.without(metadata.get("annotations") or {})
    return document | {"metadata": metadata}
