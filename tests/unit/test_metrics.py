from prometheus_client import REGISTRY, CollectorRegistry, Histogram

from wakeline_reconciler import metrics


def test_our_histogram_exports_what_the_clients_own_would():
    ours = metrics.Durations("test_seconds", "About.", ["by"])
    REGISTRY.unregister(ours)
    theirs = Histogram(
        "test_seconds", "About.", ["by"], registry=CollectorRegistry(), buckets=metrics._BOUNDS
    )
    for seconds in (0, 0.001, 0.0011, 2.5, 61):
        ours.observe(("a",), seconds)
        theirs.labels("a").observe(seconds)

    def samples(histogram):
        [family] = histogram.collect()
        return [(s.name, s.labels, s.name.endswith("created") or s.value) for s in family.samples]

    assert samples(ours) == samples(theirs)
