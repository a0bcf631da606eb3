"""What was stuck at the end of an export, going by each object's last reconcile. No I/O."""

from collections.abc import Iterator

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key
from wakeline._internal.reconciling import conditions
from wakeline.events.reports import Stuck, StuckState
from wakeline.ui.catalogue import Catalogue
from wakeline_reconciler.scheduler.outcomes import Verdict

_STATES: dict[str, StuckState] = {
    Verdict.FAILED: "failing",
    Verdict.GAVE_UP: "gave-up",
    Verdict.PAUSED: "paused",
}
_UNDECIDED = (Verdict.CONFLICT, Verdict.ABANDONED)


class RecordedTroubles:
    def __init__(self) -> None:
        self._last: dict[tuple[Key, str], Json] = {}

    def note(self, reconcile: Json) -> None:
        outcome, place = reconcile["outcome"], (Key.of(reconcile), reconcile["controller"])
        is_newest = reconcile["time"] >= self._last.get(place, reconcile)["time"]
        if is_newest and outcome["verdict"] not in _UNDECIDED:
            self._last[place] = {name: reconcile[name] for name in ("time", "uid", "attempt")} | {
                "state": _STATES.get(outcome["verdict"]),
                "why": outcome.get("error") or "; ".join(reconcile["remarks"]),
            }

    def stuck(self, catalogue: Catalogue) -> Iterator[Stuck]:
        for (key, controller), last in self._last.items():
            entry = catalogue.entries.get(key)
            if entry and (entry.standing.mood == "gone" or entry.uid != last["uid"]):
                continue
            refusal = conditions.refusal(entry.document) if entry else None
            if last["state"] or refusal:
                yield Stuck(
                    controller=controller,
                    **key._asdict(),
                    state=last["state"] or "refused",
                    attempts=last["attempt"] if last["state"] in ("failing", "gave-up") else 0,
                    why=last["why"] if last["state"] else refusal or "",
                )
