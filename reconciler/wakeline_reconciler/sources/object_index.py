"""Finding objects by namespace, label and field, at a cost that goes by how many match. No I/O."""

from collections.abc import Callable, Iterator, Set
from typing import NamedTuple, Protocol

from wakeline._internal.objects import field_paths, selectors
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key
from wakeline._internal.objects.selectors import Selector
from wakeline._internal.secrets.redaction import has_placeholder

_Term = tuple[str, str, str]
"""What is indexed (a namespace, a label or a field), its name, and a value."""

_ANY_VALUE = "\0any"
_HIDDEN = "\0hidden"
_ABSENT = "\0absent"
_HIDDEN_LABELS = ("label", "", _HIDDEN)


class Query(NamedTuple):
    cluster: str
    namespace: str = ""
    """An empty one is every namespace."""
    selector: Selector = ()
    fields: tuple[tuple[str, str], ...] = ()
    """Paths and their values."""

    def matches(self, document: Json) -> bool:
        metadata = document["metadata"]
        return (
            self.namespace in ("", metadata.get("namespace", self.namespace))
            and selectors.matches(self.selector, metadata.get("labels"))
            and field_paths.has_values(document, dict(self.fields))
        )


class State(Protocol):
    """Of an object, as an event has it."""

    @property
    def key(self) -> Key: ...
    @property
    def object(self) -> Json: ...
    @property
    def partial(self) -> bool: ...
    @property
    def is_abridged(self) -> bool: ...


class ObjectIndex:
    """A field is indexed from the first query that names it."""

    def __init__(self, event_of: Callable[[Key], State], *, has_labels: bool = True) -> None:
        """Without labels it is smaller, and any object may match a selector."""
        self._has_labels = has_labels
        self._event_of = event_of
        self._paths: set[str] = set()
        self._terms: dict[Key, tuple[_Term, ...]] = {}
        self._keys: dict[tuple[str, _Term], set[Key]] = {}
        """By cluster and term."""

    def put(self, event: State) -> bool:
        """Returns whether any query now has another answer."""
        terms = tuple(dict.fromkeys(self._terms_of(event)))
        if terms == self._terms.get(event.key):
            return False
        self.remove(event.key)
        self._terms[event.key] = terms
        for term in terms:
            self._keys.setdefault((event.key.cluster, term), set()).add(event.key)
        return True

    def remove(self, key: Key) -> None:
        for term in self._terms.pop(key, ()):
            keys = self._keys[key.cluster, term]
            keys.remove(key)
            if not keys:
                del self._keys[key.cluster, term]

    def find(self, query: Query) -> set[Key]:
        """Those that match, and those that may: the log hides that label or field."""
        if new := {path for path, _ in query.fields} - self._paths:
            self._paths |= new
            for key in list(self._terms):
                self.put(self._event_of(key))
        if not self._terms:
            return set()

        def having(*terms: _Term) -> list[Set[Key]]:
            return [self._keys.get((query.cluster, term), frozenset()) for term in terms]

        # A key must be in one set of each list.
        needed = [having(("namespace", "", query.namespace))]
        barred: list[Set[Key]] = []
        for each in query.selector:
            terms = [("label", each.key, value) for value in each.values or [_ANY_VALUE]]
            if each.is_positive:
                needed.append(having(*terms, _HIDDEN_LABELS))
            else:
                barred += having(*terms)
        for path, value in query.fields:
            values = [value, _HIDDEN, *[_ABSENT] * (value in field_paths.ZEROS)]
            needed.append(having(*(("field", path, each) for each in values)))
        fewest, *others = sorted(needed, key=lambda sets: sum(map(len, sets)))
        return {
            key
            for keys in fewest
            for key in keys
            if all(any(key in each for each in sets) for sets in others)
            and not any(key in each for each in barred)
        }

    def _terms_of(self, event: State) -> Iterator[_Term]:
        yield "namespace", "", ""
        yield "namespace", "", event.key.namespace
        if not self._has_labels or hides_labels(event):
            yield _HIDDEN_LABELS
        else:
            for name, value in (event.object["metadata"].get("labels") or {}).items():
                yield "label", name, value
                yield "label", name, _ANY_VALUE
        for path in sorted(self._paths):
            values = field_paths.values_at(event.object, path)
            if event.is_abridged or (event.partial and any(map(has_placeholder, values))):
                values = {_HIDDEN}
            yield from (("field", path, value) for value in sorted(values or {_ABSENT}))


def hides_labels(event: State) -> bool:
    """A label is redacted if it repeats a sensitive value."""
    labels = event.object["metadata"].get("labels") or {}
    return event.is_abridged or (event.partial and any(map(has_placeholder, labels.values())))
