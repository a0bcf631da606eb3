"""What a worker counts for Prometheus. docs/reference/monitoring.md lists the same names."""

from functools import cache

from prometheus_client import Counter, Histogram

_BOUNDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0)

QUEUE_WAIT = Histogram(
    "wakeline_queue_wait_seconds", "Time in the queue.", ["controller"], buckets=_BOUNDS
)
RECONCILES = Histogram(
    "wakeline_reconcile_seconds",
    "Reconciles, by outcome.",
    ["controller", "outcome"],
    buckets=_BOUNDS,
)
CALLS = Histogram(
    "wakeline_call_seconds",
    "Calls to Kubernetes, drivers and other services.",
    ["controller", "call", "outcome"],
    buckets=_BOUNDS,
)
RETRIES = Counter("wakeline_retries", "Retries scheduled.", ["controller"])
DEDUPLICATED = Counter(
    "wakeline_events_deduplicated",
    "Events that needed no reconcile of their own.",
    ["controller", "layer"],
)

# Looking a series up by its labels costs more than counting.
reconciles = cache(RECONCILES.labels)
calls = cache(CALLS.labels)
deduplicated = cache(DEDUPLICATED.labels)
