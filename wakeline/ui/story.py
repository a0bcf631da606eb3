"""One object's timeline, its conditions, and the object as it was at a moment. No I/O."""

from collections.abc import Iterable

import yaml

from wakeline._internal.calls.recorded_requests import requests_of
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key
from wakeline._internal.secrets.redaction import with_plain_placeholders
from wakeline.events import gaps
from wakeline.replay import conditions, diffs, standing, timeline

_MAX_TEXT = 2000


def records_on(key: Key, records: Iterable[Json]) -> list[Json]:
    """The object's own, and the gaps among them that concern it, in order of time."""
    found = [
        each
        for each in records
        if (gaps.concerns(each, key) if each["record"] == "gap" else Key.of(each) == key)
    ]
    return list(gaps.during_lives(sorted(found, key=lambda each: each["time"])))


def told(records: list[Json], last: int) -> Json:
    moments, earlier = timeline.moments(records, last=last)
    events = [each for each in records if each["record"] == "event"]
    exists = events and standing.of(events[-1]).mood != "gone"
    known = conditions.of(events[-1]["object"]) if exists else None
    return {
        "earlier": earlier,
        "moments": [_moment(each) for each in moments],
        "conditions": [each.sentence for each in (known or {}).values()],
        "edits": standing.edits_behind_warnings(events),
    }


def as_it_was(records: list[Json], at: float) -> Json:
    """At a reconcile, that is the object which the reconcile was given."""
    document, note = None, "The log has no state of it from this time."
    for record in (each for each in records if each["time"] <= at):
        if record["record"] == "event":
            document, note = record["object"], _note_on(record)
        elif record["record"] == "reconcile" and record["time"] == at and record["object"]:
            document, note = record["object"], "As this reconcile was given it."
    text = yaml.safe_dump(document, allow_unicode=True) if document else ""
    return {"time": timeline.clock(at), "note": note, "yaml": with_plain_placeholders(text)}


def _note_on(event: Json) -> str:
    if event["type"] in ("delete", "leave"):
        return "Its last known state."
    if event.get("partial"):
        return "Incomplete: it has sensitive fields, or is too large for the log."
    return ""


def _moment(moment: timeline.Moment) -> Json:
    record = moment.record
    return {
        "at": repr(moment.time),
        "time": timeline.clock(moment.time),
        "type": record["record"],
        "controller": record.get("controller"),
        "failed": record["record"] == "reconcile" and "error" in record["outcome"],
        "headline": moment.headline,
        "details": [with_plain_placeholders(each) for each in moment.details],
        "calls": [_call(each) for each in requests_of(record)]
        if record["record"] == "reconcile"
        else [],
    }


def _call(call: Json) -> Json:
    if "error" in call:
        answer = f"failed: {call['error']['message']}"
    elif "result" in call or "delta" in call:
        answer = diffs.show(call.get("delta", call.get("result")), _MAX_TEXT)
    else:
        answer = "no answer"
    arguments = diffs.show(call["arguments"], _MAX_TEXT)
    return {"call": call["call"], "arguments": arguments, "answer": answer}
