"""Records as a story for people: what changed, what was done about it, and how that ended."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import groupby

from wakeline._internal.calls.call_summaries import summarised
from wakeline._internal.calls.recorded_requests import requests_of
from wakeline._internal.objects.documents import Json, changes, patched
from wakeline._internal.objects.identity import Key
from wakeline._internal.secrets.redaction import with_plain_placeholders
from wakeline.replay import conditions, diffs
from wakeline_reconciler.scheduler.triggers import BY_REQUEST

_NOISE = ("resourceVersion", "lastTransitionTime", "lastUpdateTime", "observedGeneration")
_MAX_CHANGES = 12
_LONGEST_LINE = 120


@dataclass
class Moment:
    record: Json
    about: str
    headline: str
    details: list[str] = field(default_factory=list)
    likeness: object = None
    """Equal for reconciles that only repeat each other."""

    @property
    def time(self) -> float:
        return float(self.record["time"])

    def lines(self, *, named: bool) -> list[str]:
        about = f"{self.about} " if named and self.about else ""
        details = (f"    {with_plain_placeholders(each)}" for each in self.details)
        return [f"{clock(self.time)}  {about}{self.headline}", *details]


class Narrator:
    def __init__(self, ahead: Iterable[Json] = ()) -> None:
        """Where several controllers serve a kind, each is named. `ahead` shows that in time."""
        self._latest: dict[str, Json] = {}
        self._controllers: dict[str, set[str]] = {}
        for record in (each for each in ahead if each["record"] == "reconcile"):
            self._controllers.setdefault(record["kind"], set()).add(record["controller"])

    def tell(self, record: Json) -> Moment:
        if record["record"] == "gap":
            return Moment(record, "", f"gap: {record['what']}")
        about = f"{record['kind']} {Key.of(record)}"
        if record["record"] == "event":
            return Moment(record, about, *self._event(record))
        details = _calls(record)
        likeness = (about, record["controller"], record["outcome"]["verdict"], *details)
        if record["trigger"] == BY_REQUEST:  # What a person did is never folded away.
            likeness = ()
        met = self._controllers.setdefault(record["kind"], set())
        met.add(record["controller"])
        whose = f"controller {record['controller']}: " * (len(met) > 1)
        return Moment(record, about, whose + _reconcile_headline(record), details, likeness)

    def _event(self, event: Json) -> tuple[str, list[str]]:
        uid, now = event["uid"], event["object"]
        if event["type"] in ("delete", "leave"):
            self._latest.pop(uid, None)
            what = "deleted" if event["type"] == "delete" else "left the watched scope"
            return what + " (found missing)" * bool(event.get("inferred")), []
        before = self._latest.get(uid)
        self._latest[uid] = now
        if before is None:
            what = "created" if event["type"] == "add" else "changed"
            return f"{what}, uid {uid}", _first_sight(now)
        return "changed", _differences(before, now)


def story(records: Iterable[Json], *, last: int | None = None, named: bool = False) -> list[str]:
    kept, left_out = moments(records, last=last)
    earlier = [f"({left_out} earlier entries: see --last)"] * bool(left_out)
    return earlier + [line for moment in kept for line in moment.lines(named=named)]


def moments(records: Iterable[Json], *, last: int | None) -> tuple[list[Moment], int]:
    """The last ones, and how many came before them.

    A run of reconciles that only repeat each other shows as its first and its last.
    """
    in_order = sorted(records, key=lambda record: record["time"])
    narrator, kept, total, repeats = Narrator(in_order), deque[Moment](maxlen=last), 0, 0
    for moment in map(narrator.tell, in_order):
        if moment.headline == "changed" and not moment.details:
            continue
        if kept and moment.likeness and moment.likeness == kept[-1].likeness:
            repeats += 1
            moment.details = ["the same again" + f", {repeats} times" * (repeats > 1)]
            if repeats > 1:
                kept.pop()
                total -= 1
        else:
            repeats = 0
        kept.append(moment)
        total += 1
    return list(kept), total - len(kept)


def _first_sight(document: Json) -> list[str]:
    parts = conditions.left_out(document)
    names = (name for name in parts if name not in ("apiVersion", "kind", "metadata"))
    lines = [f"{name}: {diffs.show(parts[name])}" for name in names]
    return [*lines, *conditions.changes({}, document)]


def _differences(before: Json, after: Json) -> list[str]:
    fields = changes(conditions.left_out(before), conditions.left_out(after))
    changed = [each for each in fields if not each[0].endswith(_NOISE)]
    lines = [diffs.line(*each) for each in changed[:_MAX_CHANGES]]
    if len(changed) > _MAX_CHANGES:
        lines.append(f"and {len(changed) - _MAX_CHANGES} more")
    return [*lines, *conditions.changes(before, after)]


def clock(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M:%S.%f")[:-3]


def _reconcile_headline(record: Json) -> str:
    verdict, attempt = record["outcome"]["verdict"], record["attempt"]
    trigger = record["trigger"] + f", attempt {attempt}" * (attempt > 1)
    soon = "" if record["next"] is None else f", again in {record['next']:.1f} s"
    warned = " and ".join(each.type for each in _warnings_left(record))
    but = f", but {warned}" if warned and verdict == "done" else ""
    return f"reconciled by {record['worker']} ({trigger}): {verdict}{but}{soon}"


def _warnings_left(record: Json) -> list[conditions.Condition]:
    """Those that the object had once the reconcile's own writes were in."""
    document = record["object"] or {}
    for call in requests_of(record):
        document = patched(document, call.get("delta", {}))
    return conditions.warnings(document)


def _calls(record: Json) -> list[str]:
    """Plain calls share a line if it is short, and each other has its own."""
    lines: list[str] = []
    for is_plain, run in groupby(requests_of(record), _is_plain):
        if is_plain:
            entries = summarised(run, record)
            lines += entries if len(line := ", ".join(entries)) > _LONGEST_LINE else [line]
        else:
            lines += (_call(each, record) for each in run)
    lines += record["remarks"]
    if (error := record["outcome"].get("error")) and not any(error in line for line in lines):
        lines.append(f"error: {error}")
    return lines


def _is_plain(call: Json) -> bool:
    """It went well. A simulation also knows each call's line of source, which takes room."""
    return ("result" in call or "delta" in call) and "source" not in call


def _call(call: Json, record: Json) -> str:
    [line] = summarised([call], record)
    if source := call.get("source"):
        line += f" ({source})"
    if "result" in call or "delta" in call:
        return line
    error = call.get("error", {"message": "no answer"})
    problem = error["message"] or " ".join(error["types"][:1])
    return f"{line} {'succeeded, but' if call.get('landed') else 'failed:'} {problem}"
