"""Recorded reconciles, failures and lag, by the minute, for the plot. No I/O."""

from dataclasses import dataclass

from wakeline._internal.objects.documents import Json
from wakeline.ui.listing import kind_id
from wakeline_reconciler.scheduler.outcomes import Verdict

MINUTES = 60
_FAILURES = (Verdict.FAILED, Verdict.GAVE_UP)


@dataclass(slots=True)
class _Minute:
    reconciles: int = 0
    failures: int = 0
    lag: float | None = None
    """The longest wait from an object's change to its reconcile."""


class Activity:
    def __init__(self) -> None:
        self._minutes: dict[int, dict[str, _Minute]] = {}
        """By kind, where `""` is all of them."""

    def note(self, reconcile: Json) -> None:
        by_kind = self._minutes.setdefault(int(reconcile["time"] // 60), {})
        for kind in ("", kind_id(reconcile["group"], reconcile["kind"])):
            minute = by_kind.setdefault(kind, _Minute())
            minute.reconciles += 1
            minute.failures += reconcile["outcome"]["verdict"] in _FAILURES
            if "lag" in reconcile:
                minute.lag = max(minute.lag or 0, reconcile["lag"])

    def forget_before(self, time: float) -> None:
        for number in [each for each in self._minutes if each < time // 60]:
            del self._minutes[number]

    def hour_until(self, end: float, kind: str) -> list[Json]:
        last, points = int(end // 60), []
        for number in range(last - MINUTES + 1, last + 1):
            minute = self._minutes.get(number, {}).get(kind, _Minute())
            points.append(
                {
                    "time": number * 60,
                    "reconciles": minute.reconciles,
                    "failures": minute.failures,
                    "lag": minute.lag,
                }
            )
        return points
