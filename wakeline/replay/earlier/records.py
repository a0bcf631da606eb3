"""A record of version 1, with the answers that today's Wakeline would have been given. No I/O."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from wakeline._internal.calls.kubernetes import Apply, Get, ListObjects
from wakeline._internal.encoding import parts, unmasking
from wakeline._internal.models.decoding import decode, prepared
from wakeline._internal.objects.documents import Json, patched
from wakeline.controller import Controller
from wakeline.replay.playback import object_in
from wakeline.resource import Resource
from wakeline_reconciler.execution.code_version import Code

LAST_RULES = 5


def is_earlier(record: Json) -> bool:
    return "recordVersion" not in record


def rules_of(record: Json) -> int:
    return int(record.get("rules", 1))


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
    record = record | {"calls": _outdated_where_applied(record["calls"])}
    if rules_of(record) == LAST_RULES:
        return record
    latest, calls = record["object"], []
    for call in record["calls"]:
        kind = controller.resources.get(str(call["arguments"].get("resource")))
        result = call.get("result")
        if latest and "delta" in call:
            latest = patched(latest, call["delta"])
            call = {k: v for k, v in call.items() if k != "delta"}
            call["result"] = _as_dumped(controller.resource, latest)
        elif call["call"] == Get.title and isinstance(result, dict) and kind:
            if "by" not in call["arguments"]:
                call = call | {"result": _as_dumped(kind, result)}
        elif call["call"] == ListObjects.title and isinstance(result, list) and kind:
            call = call | {"result": [_as_dumped(kind, x) for x in result if _fits(kind, x)]}
        calls.append(call)
    given = record["object"] and _as_dumped(controller.resource, record["object"])
    # The first rules never reported an API server's own error, as today's do from some attempt on.
    attempt = 1 if rules_of(record) == 1 else record["attempt"]
    return record | {"object": given, "calls": calls, "attempt": attempt}


def _outdated_where_applied(calls: list[Json]) -> list[Json]:
    """Where `ensure` went on to apply, today's must too, whatever it makes of what it reads."""
    calls, last_read = list(calls), dict[str, int]()
    for index, call in enumerate(calls):
        place = str(object_in(call["arguments"]))
        if call["call"] == Get.title and isinstance(call.get("result"), dict):
            last_read[place] = index
        elif call["call"] == Apply.title and place in last_read:
            read = last_read.pop(place)
            calls[read] = calls[read] | {"isOutdated": True}
    return calls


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
