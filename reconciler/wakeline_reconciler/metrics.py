"""What a worker counts for Prometheus. docs/reference/monitoring.md lists the same names."""

import time
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate

from prometheus_client import REGISTRY, Counter
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

_BOUNDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0)


@dataclass(slots=True)
class _Series:
    counts: list[int] = field(default_factory=lambda: [0] * (len(_BOUNDS) + 1))
    seconds: float = 0
    created: float = field(default_factory=time.time)


class Durations(Collector):
    """A histogram for the event loop's thread. The client's own takes two locks to observe."""

    def __init__(self, name: str, about: str, labels: list[str]) -> None:
        self._name = name
        self._about = about
        self._labels = labels
        self._series: dict[tuple[str, ...], _Series] = {}
        REGISTRY.register(self)

    def series(self, labels: tuple[str, ...]) -> _Series:
        """From now on it is exported, even while it is empty."""
        return self._series.setdefault(labels, _Series())

    def observe(self, labels: tuple[str, ...], seconds: float) -> None:
        series = self._series.get(labels) or self.series(labels)
        series.counts[bisect_left(_BOUNDS, seconds)] += 1
        series.seconds += seconds

    def collect(self) -> Iterator[HistogramMetricFamily]:
        family = HistogramMetricFamily(self._name, self._about, labels=self._labels)
        bounds = [*map(str, _BOUNDS), "+Inf"]
        for labels, series in list(self._series.items()):
            buckets = list(zip(bounds, accumulate(series.counts), strict=True))
            family.add_metric(labels, buckets, series.seconds)
            named = dict(zip(self._labels, labels, strict=True))
            family.add_sample(f"{self._name}_created", named, series.created)
        yield family


QUEUE_WAIT = Durations("wakeline_queue_wait_seconds", "Time in the queue.", ["controller"])
RECONCILES = Durations(
    "wakeline_reconcile_seconds", "Reconciles, by outcome.", ["controller", "outcome"]
)
CALLS = Durations(
    "wakeline_call_seconds",
    "Calls to Kubernetes, drivers and other services.",
    ["controller", "call", "outcome"],
)
RETRIES = Counter("wakeline_retries", "Retries scheduled.", ["controller"])
DEDUPLICATED = Counter(
    "wakeline_events_deduplicated",
    "Events that needed no reconcile of their own.",
    ["controller", "layer"],
)

deduplicated = cache(DEDUPLICATED.labels)
"""Looking a series up by its labels costs more than counting."""
