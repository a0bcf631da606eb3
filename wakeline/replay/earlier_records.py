"""A record of earlier rules, as today's Wakeline would have been given it.

Today's does some things otherwise on a controller's behalf. Those must not count against the code.
"""

import hashlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from wakeline._internal.encoding import parts, unmasking
from wakeline._internal.models.decoding import decode, prepared
from wakeline._internal.objects.documents import Json, patched
from wakeline._internal.objects.identity import SHAPE
from wakeline._internal.reconciling.scope import Scope
from wakeline.controller import Controller
from wakeline.resource import Resource
from wakeline_reconciler.execution.code_version import Code

_LAST_EARLIER = 4


class EarlierScope(Scope):
    async def defer(self, work: Callable[[], Awaitable[None]]) -> None:
        """`prune` deleted at once."""
        await work()

    def note_failure(self, what: str) -> None:
        """`prune` went ahead whatever had failed."""


def is_earlier(record: Json) -> bool:
    return bool(record.get("rules", 1) <= _LAST_EARLIER)


def version_of(code: Code) -> str | None:
    """It covered only the files of the functions, so it says nothing of a larger project."""
    if not code.files <= code.function_files:
        return None
    digest = hashlib.sha256()
    for file in sorted(code.function_files):
        with suppress(OSError):
            digest.update(Path(file).read_bytes())
    return digest.hexdigest()[:12]


def converted(record: Json, controller: Controller[Any]) -> Json:
    latest, calls = record["object"], []
    applied = [_place(each) for each in record["calls"] if each["call"] == "kubernetes.apply"]
    for call in record["calls"]:
        kind = controller.resources.get(str(call["arguments"].get("resource")))
        result = call.get("result")
        if latest and "delta" in call:
            latest = patched(latest, call["delta"])
            call = {k: v for k, v in call.items() if k != "delta"}
            call["result"] = _as_dumped(controller.resource, latest)
        elif call["call"] == "kubernetes.get" and isinstance(result, dict) and kind:
            if _place(call) in applied:
                call = call | {"result": _as_ours(result)}
            elif "by" not in call["arguments"]:
                call = call | {"result": _as_dumped(kind, result)}
        elif call["call"] == "kubernetes.list_objects" and isinstance(result, list) and kind:
            call = call | {"result": [_as_dumped(kind, x) for x in result if _fits(kind, x)]}
        calls.append(call)
    given = record["object"] and _as_dumped(controller.resource, record["object"])
    return record | {"object": given, "calls": calls}


def _place(call: Json) -> list[object]:
    return [call["arguments"].get(name) for name in ("resource", "namespace", "name")]


def _as_ours(document: Json) -> Json:
    """`ensure` took over any object that had no owner."""
    if SHAPE in (document.get("metadata", {}).get("annotations") or ()):
        return document
    return patched(document, {"metadata": {"annotations": {SHAPE: ""}}})


def _fits(kind: type[Resource], document: Json) -> bool:
    """A list left out any other."""
    with suppress(Exception):
        return bool(kind.model_validate(prepared(kind, document), context=parts.FROM_KUBERNETES))
    return False


def _as_dumped(kind: type[Resource], document: Json) -> Json:
    """A value was written as its model spells it, and a list with its model's fields alone."""
    with suppress(Exception):
        model = decode(kind, document)
        dump = model.model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False)
        content = {k: v for k, v in unmasking.unmasked(dump, model).items() if k != "metadata"}
        respelt: Json = _overlaid(document, content)
        decode(kind, respelt)
        return respelt
    return document


def _overlaid(original: Any, dumped: Any) -> Any:
    if not (isinstance(original, dict) and isinstance(dumped, dict)):
        return dumped
    return {k: _overlaid(v, dumped[k]) if k in dumped else v for k, v in original.items()}
