"""An error as plain data, with what a handler is likely to read of it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from wakeline._internal.objects.documents import Json
from wakeline._internal.secrets.secret_forms import CREDENTIAL
from wakeline.errors import encodable, message_of

OBJECT = "$object"
HEADERS = "$headers"
"""Each is the one key of a map that stands for something other than a `dict`."""

_OF_ITS_CLASS = (
    *("errno", "strerror", "filename", "code", "response"),
    *("sqlstate", "pgcode", "diag"),
)
_OF_A_RESPONSE = (
    *("text", "headers", "ok", "reason_phrase"),
    *("is_success", "is_error", "is_client_error", "is_server_error", "is_redirect"),
    *("sqlstate", "severity", "message_primary", "message_detail", "message_hint"),
    *("schema_name", "table_name", "column_name", "constraint_name"),
)
"""These are properties, which are not among an object's own attributes."""
_PRIVATE = re.compile(
    rf"^_|^request$|request_info|url|cookie|signature|tosign|canonical|{CREDENTIAL.pattern}",
    re.IGNORECASE,
)
_OF_AN_S3_OBJECT = "Key"
_MAX_CAUSES = 10
_MAX_TEXT = 2**14
_MAX_ITEMS = 64
_MAX_DEPTH = 5
_LEFT_OUT: Any = ...


def error_fields(error: Exception) -> Json:
    # Without modules, whose names depend on how a controller's file was loaded.
    lineage = [each.__name__ for each in type(error).__mro__ if issubclass(each, Exception)]
    attributes = _attributes(error, _OF_ITS_CLASS)
    plain = {name: value for name, value in attributes.items() if _is_scalar(value)}
    fields = {"types": lineage, "message": encodable(message_of(error)), "with": plain}
    others = {name: value for name, value in attributes.items() if name not in plain}
    with suppress(Exception):  # Anyone's mapping can raise anything.
        if data := _members(others, depth=1):
            fields["data"] = data
    return fields


def causes_of(error: BaseException) -> list[str]:
    """Their messages are not recorded, but a traceback in a log line has them."""
    messages: list[str] = []
    while (cause := error.__cause__ or error.__context__) and len(messages) < _MAX_CAUSES:
        messages.append(message_of(error := cause))
    return messages


def _is_private(name: str) -> bool:
    return name != _OF_AN_S3_OBJECT and bool(_PRIVATE.search(name))


def _attributes(holder: object, properties: tuple[str, ...]) -> dict[str, Any]:
    found = dict(getattr(holder, "__dict__", ()))
    for name in (each for each in properties if each not in found):
        with suppress(Exception):
            if (value := getattr(holder, name)) is not None:
                found[name] = value
    return found


def _members(members: Mapping[Any, Any], depth: int) -> Json:
    public = (each for each in members.items() if isinstance(each[0], str))
    kept = [(name, value) for name, value in public if not _is_private(name)][:_MAX_ITEMS]
    plain = ((encodable(name), _plain(value, depth)) for name, value in kept)
    return {name: value for name, value in plain if value is not _LEFT_OUT}


def _plain(value: Any, depth: int) -> Any:
    """A client, a connection or a request is never looked into, since it has credentials."""
    if _is_scalar(value):
        return _LEFT_OUT if isinstance(value, str) and len(value) > _MAX_TEXT else value
    if depth > _MAX_DEPTH:
        return _LEFT_OUT
    if isinstance(value, Mapping):
        members = _members(value, depth + 1)
        return members if type(value) is dict else {HEADERS: members}
    if isinstance(value, list | tuple) and len(value) <= _MAX_ITEMS:
        items = [_plain(each, depth + 1) for each in value]
        return _LEFT_OUT if any(each is _LEFT_OUT for each in items) else items
    is_answer = re.search(
        "response|reply|result|status|detail|diagnostic", type(value).__name__, re.I
    )
    if depth == 1 and is_answer:
        return {OBJECT: _members(_attributes(value, _OF_A_RESPONSE), depth + 1)}
    return _LEFT_OUT


def _is_scalar(value: object) -> bool:
    if isinstance(value, str):
        return value == encodable(value)
    return value is None or (isinstance(value, int | float) and abs(value) < 2**63)
