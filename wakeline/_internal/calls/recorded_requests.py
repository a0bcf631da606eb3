"""The requests in a record: what a reconcile exchanged with the outside, whoever chose it."""

from collections.abc import Iterable, Iterator

from wakeline._internal.objects.documents import Json

ANSWERS = ("result", "delta")


def requests_in(calls: Iterable[Json]) -> Iterator[Json]:
    for call in calls:
        if "requests" not in call:
            yield call
            continue
        for request in call["requests"]:
            # An answer that is also its call's is stored once, with the call.
            if request.get("answersTheCall"):
                yield request | {name: call[name] for name in ANSWERS if name in call}
            else:
                yield request


def requests_of(record: Json) -> Iterator[Json]:
    """An event or a gap has none."""
    return requests_in(record.get("calls", ()))
