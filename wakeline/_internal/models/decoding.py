"""From a document to its model."""

from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from wakeline._internal.encoding import lenient, parts
from wakeline._internal.objects import bookkeeping
from wakeline._internal.objects.documents import Json, clone, field_of
from wakeline.errors import describe
from wakeline.resource import Resource

R = TypeVar("R", bound=Resource)

_OF_A_NEWER_VALUE = {"literal_error", "enum"}


def decode(resource: type[R], document: Json) -> R:
    """Someone else's kind is read whatever it holds: its API server has the last word on it."""
    try:
        return resource.model_validate(prepared(resource, document), context=parts.FROM_KUBERNETES)
    except ValidationError:
        if not resource.__external__:
            raise
    return lenient.construct(resource, prepared(resource, document))


def decode_whatever_it_holds(resource: type[R], document: Json) -> R:
    with suppress(Exception):  # A model's own validator can raise anything.
        return decode(resource, document)
    return lenient.construct(resource, prepared(resource, document))


def decode_to_act_on(resource: type[R], document: Json) -> R:
    """As `decode`, but a model that the author wrote still guards what their own code is given."""
    try:
        return resource.model_validate(prepared(resource, document), context=parts.FROM_KUBERNETES)
    except ValidationError as error:
        is_newer = {each["type"] for each in error.errors()} <= _OF_A_NEWER_VALUE
        is_generated = resource.__module__.startswith("wakeline.kinds.")
        if not (is_generated or (resource.__external__ and is_newer)):
            raise
    return lenient.construct(resource, prepared(resource, document))


def prepared(resource: type[Resource], document: Json) -> Json:
    """A copy: the fields that a model does not know would be shared."""
    document = clone(document)
    if annotations := field_of(document, "metadata", "annotations"):
        document["metadata"]["annotations"] = bookkeeping.without(annotations)
    has_status = "status" in resource.model_fields
    if has_status and resource.__fills_status__ and document.get("status") is None:
        document["status"] = {}
    elif not (resource.__fills_status__ or document.get("status")):
        document.pop("status", None)
    return document


def salvage(resource: type[R], document: Json) -> R:
    """Every top-level part that fits, so that a bad object can be reported on, and deleted."""
    fitting, document = {}, prepared(resource, document)
    for name, field in resource.model_fields.items():
        candidates: list[Any] = [document.get(field.alias or name), {}]
        for candidate in candidates:
            with suppress(Exception):
                adapter = _adapter(resource, name)
                adapter.dump_python(part := adapter.validate_python(candidate), mode="json")
                fitting[name] = part
                break
    return cast(R, resource.model_construct(**fitting))


@cache
def _adapter(resource: type[Resource], field: str) -> TypeAdapter[Any]:
    return TypeAdapter(resource.model_fields[field].rebuild_annotation())


def explain(error: BaseException) -> str:
    if not isinstance(error, ValidationError):
        return describe(error)
    return "; ".join(
        f"{'.'.join(map(str, each['loc']))}: {each['msg'].removeprefix('Value error, ')}"
        for each in error.errors()[:3]
    )
