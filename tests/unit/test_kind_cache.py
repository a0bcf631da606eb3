"""The cache of a watched kind lists what a scan would, and decodes no more than it returns."""

from hypothesis import given
from hypothesis import strategies as st

from wakeline._internal.documents import has_labels
from wakeline._internal.identity import Key
from wakeline.events.envelope import Change, Event
from wakeline.reconciler.sources.kind_cache import KindCache

clusters = st.sampled_from(["east", "west"])
labels = st.dictionaries(st.sampled_from("xy"), st.sampled_from(["", "1", "2"]))


def event_of(cluster, namespace, name, labels, change=Change.UPDATE, partial=False):
    document = {"metadata": {"name": name, "namespace": namespace, "labels": labels}}
    key = Key(cluster, "", "Thing", namespace, name)
    return Event(change, key, "u", "1", 0, document, partial=partial)


events = st.builds(
    event_of,
    clusters,
    st.sampled_from("mn"),
    st.sampled_from("abc"),
    labels,
    st.sampled_from(Change),
    st.sampled_from([False] * 7 + [True]),
)


@given(st.lists(events, min_size=8), clusters, st.sampled_from(["", "m", "n"]), labels)
def test_a_list_equals_a_scan_of_the_newest_events(history, cluster, namespace, wanted):
    cache, newest = KindCache(), {}
    for event in history:
        assert cache.take(event, event.pack()) == newest.pop(event.key, None)
        if not event.gone:
            newest[event.key] = event
    selector = ",".join(f"{name}={value}" for name, value in wanted.items())
    in_place = [
        newest[key]
        for key in sorted(newest)
        if key.cluster == cluster and namespace in ("", key.namespace)
    ]
    expected = [each.object for each in in_place if has_labels(each.object, selector)]
    is_unknown = any(each.partial for each in in_place)
    assert cache.list(cluster, namespace, selector) == (None if is_unknown else expected)
    assert set(cache.partial_keys()) == {key for key in newest if newest[key].partial}


def test_a_list_decodes_only_what_matches():
    cache = KindCache()
    for number in range(100):
        event = event_of("east", "m", f"thing-{number}", {"owner": str(number)})
        cache.take(event, event.pack() if number == 7 else b"cannot be decoded")
    assert [each["metadata"]["name"] for each in cache.list("east", "m", "owner=7")] == ["thing-7"]
