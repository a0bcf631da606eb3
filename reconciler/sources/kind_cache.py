"""Every object of one watched kind, with an index for `ctx.list`. No I/O."""

from collections.abc import Iterator

from wakeline._internal.documents import Json
from wakeline._internal.identity import Key
from wakeline.events.envelope import Event

_Term = tuple[str, str, str]
"""A cluster, the name of an index, and a value in it."""


class KindCache:
    def __init__(self) -> None:
        self._payloads: dict[Key, bytes] = {}
        self._index: dict[_Term, set[Key]] = {}

    def take(self, event: Event, payload: bytes) -> Event | None:
        """Returns the event that this one replaces."""
        before = None
        if replaced := self._payloads.pop(event.key, None):
            before = Event.unpack(replaced)
            for term in _terms(before):
                self._index[term].remove(event.key)
                if not self._index[term]:
                    del self._index[term]
        if not event.gone:
            self._payloads[event.key] = payload
            for term in _terms(event):
                self._index.setdefault(term, set()).add(event.key)
        return before

    def partial_keys(self) -> list[Key]:
        """Of the objects that the log holds in part only."""
        found = (keys for term, keys in self._index.items() if term[1:] == ("partial", ""))
        return [key for keys in found for key in keys]

    def list(self, cluster: str, namespace: str, selector: str) -> list[Json] | None:
        """`selector` is like `a=1,b=2`. `None` if an object that is held in part may match."""
        if (cluster, "partial", namespace) in self._index:
            return None
        terms = [(cluster, "label", label) for label in selector.split(",") if label]
        terms.append((cluster, "namespace", namespace))
        fewest, *others = sorted((self._index.get(term, set()) for term in terms), key=len)
        matching = sorted(fewest.intersection(*others))
        return [Event.unpack(self._payloads[key]).object for key in matching]


def _terms(event: Event) -> Iterator[_Term]:
    cluster = event.key.cluster
    for namespace in {"", event.key.namespace}:  # An empty one is every namespace.
        yield cluster, "namespace", namespace
        if event.partial:
            yield cluster, "partial", namespace
    for name, value in (event.object["metadata"].get("labels") or {}).items():
        yield cluster, "label", f"{name}={value}"
