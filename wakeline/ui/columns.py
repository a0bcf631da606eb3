"""A kind's own columns, as `kubectl get` shows them. No I/O."""

import re
from functools import lru_cache

import jsonpath
import orjson

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.field_paths import as_text
from wakeline.controllers.vm.model import VirtualMachine
from wakeline.events.reports import ColumnReport, KindReport

_MAX_CELL = 200
_IN_THE_STATUS_COLUMN = (".status.phase", ".status.reason")
_GAUGES = (".status.server.usage.cpu", ".status.server.usage.memory")
_PROGRESS = ".status.percent"
_HOST = ColumnReport(name="Host", path=".status.host")
_ESCAPED_NAME = re.compile(r"\.((?:[^.\[\\]*\\\.)+[^.\[]*)")
"""Kubernetes writes `.labels.example\\.com/tier`, where the standard wants brackets."""


def of(kind: KindReport | None) -> list[ColumnReport]:
    if kind is None:
        return []
    own = [each for each in kind.columns if each.path not in _IN_THE_STATUS_COLUMN]
    vm = VirtualMachine.__kind__
    return [_HOST, *own] if (kind.group, kind.kind) == (vm.group, vm.name) else own


def cell(column: ColumnReport, document: Json) -> Json:
    path = _compiled(column.path)
    value = next(iter(path.findall(document)), None) if path else None
    is_number = type(value) in (int, float)
    if is_number and column.path in _GAUGES:
        return {"gauge": value}
    if is_number and column.path == _PROGRESS:
        return {"progress": value}
    return {"text": "" if value is None else as_text(value)[:_MAX_CELL]}


@lru_cache(maxsize=1024)
def _compiled(path: str) -> jsonpath.JSONPath | jsonpath.CompoundJSONPath | None:
    def bracketed(found: re.Match[str]) -> str:
        return "[" + orjson.dumps(found[1].replace("\\.", ".")).decode() + "]"

    try:
        return jsonpath.compile("$" + _ESCAPED_NAME.sub(bracketed, path))
    except (jsonpath.JSONPathError, re.error):
        return None  # The column is empty then, as it is in kubectl.
