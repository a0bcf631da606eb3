"""A line for each object in a log, and one object's timeline, as the page shows them. No I/O."""

from collections.abc import Iterable
from heapq import nsmallest
from typing import Any

from wakeline._internal.documents import Json
from wakeline._internal.identity import Key
from wakeline.replay import diffs, timeline

_MAX_OBJECTS = 200
_MAX_MOMENTS = 200
_MAX_TEXT = 2000


class Catalogue:
    def __init__(self) -> None:
        self._lines: dict[Key, Json] = {}

    def note(self, event: Json) -> None:
        key, document = Key.of(event), event["object"]
        is_gone = event["type"] in ("delete", "leave")
        usage = {} if is_gone else _at(document, "status", "server", "usage")
        self._lines[key] = key._asdict() | {
            "label": str(key),
            "standing": timeline.standing(event)[:_MAX_TEXT],
            "mood": "gone" if is_gone else _mood(document),
            "host": _at(document, "status", "host"),
            "cpu": _at(usage, "cpu"),
            "memory": _at(usage, "memory"),
        }

    def search(self, text: str) -> Json:
        """Those in trouble come first, and the deleted last."""
        words = text.lower().split()
        found = [
            line
            for line in self._lines.values()
            if all(w in f"{line['kind']} {line['label']} {line['standing']}".lower() for w in words)
        ]
        rank = {"bad": 0, "good": 1, "plain": 2, "gone": 3}
        first = nsmallest(
            _MAX_OBJECTS, found, key=lambda x: (rank[x["mood"]], x["kind"], x["label"])
        )
        return {"count": len(found), "lines": first}


def story_of(key: Key, records: Iterable[Json]) -> Json:
    own = [each for each in records if each["record"] == "gap" or Key.of(each) == key]
    began = min((each["time"] for each in own if each["record"] != "gap"), default=float("inf"))
    moments, earlier = timeline.moments((r for r in own if r["time"] >= began), last=_MAX_MOMENTS)
    return {"earlier": earlier, "moments": [_shown(each) for each in moments]}


def _shown(moment: timeline.Moment) -> Json:
    record = moment.record
    return {
        "time": timeline.clock(moment.time),
        "type": record["record"],
        "failed": "error" in record.get("outcome", {}),
        "headline": moment.headline,
        "details": moment.details,
        "calls": [_call(each) for each in record.get("calls", ())],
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


def _mood(document: Json) -> str:
    conditions = _at(document, "status", "conditions")
    listed = conditions if isinstance(conditions, list) else ()
    ready = next((_at(each, "status") for each in listed if _at(each, "type") == "Ready"), None)
    return "plain" if ready is None else "good" if ready == "True" else "bad"


def _at(value: Any, *path: str) -> Any:
    """Any kind can be in a log, and its status can have any shape."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value
