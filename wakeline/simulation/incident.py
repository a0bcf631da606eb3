"""The failures in an exported log, and the errors that led to them. No I/O.

A simulation has its own UIDs, ids and times. Two texts or calls count as alike without those.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from wakeline._internal.calls.backend import Request
from wakeline._internal.calls.recorded_requests import requests_of
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key
from wakeline._internal.secrets.redaction import PLACEHOLDER, with_plain_placeholders
from wakeline.errors import ApiError
from wakeline.replay import diffs
from wakeline.replay.rebuilt_errors import rebuilt

_OF_ONE_RUN = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{12,}\b"
    rf"|\d{{4}}-\d\d-\d\d[T ][\d:.]+(?:Z|[+-]\d\d:\d\d)?|{PLACEHOLDER.pattern}"
)
_NOT_COMPARED = ("resourceVersion", "installation", "wakeline/installation")


class Site(NamedTuple):
    """One call of one object's reconciles."""

    key: Key
    call: str
    arguments: str


class RecordedError(NamedTuple):
    fields: Json
    since: float
    times: int | None
    """`None` if the call never worked again."""


@dataclass(frozen=True)
class Incident:
    failures: Sequence[Json] = ()
    """The first record of each way in which an object's reconcile failed."""
    errors: tuple[tuple[Site, RecordedError], ...] = ()


class Errors:
    """Gives one run's calls the errors that they got in the incident."""

    def __init__(self, incident: Incident) -> None:
        self._errors = dict(incident.errors)
        self._given = Counter[Site]()

    def __bool__(self) -> bool:
        return bool(self._errors)

    def for_call(self, key: Key, call: Request, arguments: Json, now: float) -> Exception | None:
        """`arguments` are the call's, as a record would have them."""
        error = self._errors.get(site := Site(key, call.title, _spelt(arguments)))
        if error is None or now < error.since or self._given[site] == error.times:
            return None
        self._given[site] += 1
        return rebuilt(error.fields)


def in_log(records: Iterable[Json], controllers: set[str]) -> Incident:
    failures: dict[tuple[str, Key, str], Json] = {}
    errors: dict[Site, RecordedError] = {}
    ended: set[Site] = set()
    last_change: dict[Key, float] = {}
    for record in records:
        if record["record"] == "event":
            last_change[Key.of(record)] = record["time"]
        if record["record"] != "reconcile" or record["controller"] not in controllers:
            continue
        key, has_failed = Key.of(record), _is_a_failure(record)
        if has_failed:
            way = record["controller"], key, likeness(record["outcome"]["error"])
            failures.setdefault(way, record)
        for call in requests_of(record):
            is_cause = has_failed and "error" in call and not _is_passing(call["error"])
            if not (is_cause or errors):
                continue
            site = Site(key, call["call"], _spelt(call["arguments"]))
            if is_cause:
                first = errors.get(site) or RecordedError(call["error"], last_change.get(key, 0), 0)
                errors[site] = first._replace(times=(first.times or 0) + 1)
                ended.discard(site)
            elif site in errors and "error" not in call:
                ended.add(site)
    lasting = ((site, x if site in ended else x._replace(times=None)) for site, x in errors.items())
    return Incident(list(failures.values()), tuple(lasting))


def likeness(text: str) -> str:
    return _OF_ONE_RUN.sub("_", with_plain_placeholders(text))


def _is_a_failure(record: Json) -> bool:
    """Not if the API server was away, which says nothing of the controller."""
    error = record["outcome"].get("error")
    causes = (call["error"] for call in requests_of(record) if "error" in call)
    is_passing = any(_is_passing(each) and each["message"] == error for each in causes)
    has_run = record["object"] or record["calls"]
    return bool(error and has_run and not (is_passing or record.get("cutOff")))


def _is_passing(fields: Json) -> bool:
    if "ApiError" not in fields["types"]:
        return "LeaseLost" in fields["types"]
    status = fields["with"].get("status")
    return not isinstance(status, int) or status == 409 or ApiError("", status=status).transient


def _spelt(arguments: Json) -> str:
    return likeness(diffs.show(_comparable(arguments), width=sys.maxsize))


def _comparable(value: Any) -> Any:
    if isinstance(value, dict):
        kept = {k: v for k, v in value.items() if k not in _NOT_COMPARED and v is not None}
        return {name: _comparable(each) for name, each in kept.items()}
    return [*map(_comparable, value)] if isinstance(value, list) else value
