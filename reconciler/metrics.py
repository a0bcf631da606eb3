"""What a worker counts for Prometheus. docs/monitoring.md lists the same names."""

from functools import cache

from prometheus_client import Counter, Histogram

_BY = ["controller"]
_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)

QUEUE_WAIT = Histogram("wakeline_queue_wait_seconds", "Time in the queue.", _BY, buckets=_SECONDS)
RECONCILES = Histogram(
    "wakeline_reconcile_seconds", "Reconciles, by outcome.", [*_BY, "outcome"], buckets=_SECONDS
)
RETRIES = Counter("wakeline_retries", "Retries scheduled.", _BY)
DEDUPLICATED = Counter(
    "wakeline_events_deduplicated", "Events that needed no reconcile of their own.", [*_BY, "layer"]
)
CALLS = Histogram(
    "wakeline_call_seconds",
    "Calls to Kubernetes, drivers and other services.",
    [*_BY, "call", "outcome"],
    buckets=_SECONDS,
)

# Looking a series up by its labels costs more than the measurement.
reconciles = cache(RECONCILES.labels)
deduplicated = cache(DEDUPLICATED.labels)
calls = cache(CALLS.labels)
