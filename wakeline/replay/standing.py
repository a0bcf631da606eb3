"""How an object is doing, going by its events. `history` and the page both say it this way."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from wakeline._internal.objects.documents import Json, field_of
from wakeline.controller import PAUSED
from wakeline.replay import conditions, diffs
from wakeline.replay.conditions import Condition

Mood = Literal["bad", "warning", "busy", "good", "plain", "gone"]
"""The most urgent first."""

_BY_PHASE: dict[str, Mood] = {
    "Failed": "bad",
    "Unknown": "warning",
    "Creating": "busy",
    "Pending": "busy",
    "Stopping": "busy",
    "Terminating": "busy",
    "Stopped": "plain",
    "Succeeded": "good",
    "Attached": "good",
}
_UNDER_WAY = ("Progressing", "Reconciling", "Running")
"""With one of these reasons, `Ready=False` is no failure."""


class Standing(NamedTuple):
    mood: Mood
    summary: str
    notes: list[str]
    """What the summary alone would hide, such as a change that was refused."""

    def __str__(self) -> str:
        return "; ".join([self.summary, *self.notes])


def of(event: Json) -> Standing:
    """`event` is the object's newest."""
    if event["type"] == "delete":
        return Standing("gone", "deleted", [])
    if event["type"] == "leave":
        return Standing("gone", "outside the watched scope", [])
    document = event["object"]
    known = conditions.of(document) or {}
    chief = _chief_of(known)
    mood, summary = _by_status(document, chief)
    warnings = _warnings(document, [each for each in known.values() if each != chief])
    under_way = _under_way(document, chief)
    if warnings and mood != "bad":
        mood = "warning"
    elif under_way and mood in ("good", "plain"):
        mood = "busy"
    return Standing(mood, summary, warnings + under_way)


def edits_behind_warnings(events: Sequence[Json]) -> list[str]:
    """The edits of the spec since the controller last took one without a warning.

    A condition such as `ChangeRefused` says why, and these say what was asked for.
    """
    if not events or of(events[-1]).mood == "gone":
        return []
    newest = events[-1]["object"]
    if not conditions.warnings(newest):
        return []
    for event in reversed(events):
        earlier = event["object"]
        if event["uid"] != events[-1]["uid"]:
            break
        known = conditions.of(earlier) or {}
        is_warned = any(each.is_warning for each in known.values())
        if not is_warned and not _is_behind(earlier, _chief_of(known)):
            return diffs.lines({"spec": earlier.get("spec")}, {"spec": newest.get("spec")})
    return []


def _by_status(document: Json, chief: Condition | None) -> tuple[Mood, str]:
    if phase := field_of(document, "status", "phase"):
        reason = field_of(document, "status", "reason")
        if chief and _is_failure(chief):  # The phase may be from before the failure.
            return "bad", _joined(phase, chief.message or reason)
        if chief and chief.status != "True":
            reason = reason or chief.message
        return _BY_PHASE.get(str(phase)) or _mood_of(chief), _joined(phase, reason)
    if chief:
        return _mood_of(chief), chief.type if _mood_of(chief) == "good" else chief.sentence
    status = conditions.left_out(document).get("status")
    return "plain", diffs.show(status) if status else "exists"


def _chief_of(known: dict[str, Condition]) -> Condition | None:
    """The one that sums the object up. A Job has `Complete` or `Failed`, once it has ended."""
    ended = [known[x] for x in ("Failed", "Complete") if x in known and known[x].status == "True"]
    return known.get("Ready") or known.get("Available") or next(iter(ended), None)


def _is_failure(chief: Condition) -> bool:
    is_false = chief.status == "False"
    return chief.type == "Failed" or (is_false and chief.reason.endswith(("Failed", "Error")))


def _mood_of(chief: Condition | None) -> Mood:
    if chief is None:
        return "plain"
    if _is_failure(chief):
        return "bad"
    if chief.status == "False":
        return "busy" if chief.reason in _UNDER_WAY else "bad"
    return "good" if chief.status == "True" else "warning"


def _joined(phase: object, reason: object) -> str:
    return f"{phase}: {reason}" if reason else str(phase)


def _warnings(document: Json, others: list[Condition]) -> list[str]:
    found = [each.sentence for each in others if each.is_warning]
    if str(field_of(document, "metadata", "annotations", PAUSED)).lower() == "true":
        found.insert(0, "paused: no controller acts on it, so its status may be out of date")
    return found


def _under_way(document: Json, chief: Condition | None) -> list[str]:
    found = []
    is_terminating = field_of(document, "status", "phase") == "Terminating"
    if document["metadata"].get("deletionTimestamp") and not is_terminating:
        found.append("it is being deleted")
    elif _is_behind(document, chief) and not is_terminating:
        found.append("its latest change has not been reconciled")
    source, target = (field_of(document, "status", "migration", x) for x in ("source", "target"))
    if source and target:
        found.append(f"migrating from {source} to {target}")
    return found


def _is_behind(document: Json, chief: Condition | None) -> bool:
    observed = field_of(document, "status", "observedGeneration")
    if observed is None and chief:
        observed = chief.observed_generation
    generation = document["metadata"].get("generation")
    return isinstance(observed, int) and isinstance(generation, int) and observed < generation
