"""Which subjects get each event of one kind, and which still hold an earlier state. No I/O.

A child's events go to its owner's bucket. If a controller reconciles the child too, they go to the
child's own bucket, and the owner's gets a copy. A bucket that an object has left gets a notice of
that: a copy of the type `move`.

The event always goes first, and then its copies. So a reader of the whole kind, which skips every
copy, never misses the object. What a crash leaves undone shows in the log, and is done then.
"""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from wakeline._internal.objects.identity import Key
from wakeline._internal.reconciling import children
from wakeline.events.envelope import Change, Event
from wakeline.events.subjects import Subjects, is_of_a_child
from wakeline_watcher.index import abridged
from wakeline_watcher.subscriptions import Subscription


class Delivery(NamedTuple):
    subject: str
    event: Event


class Routing:
    def __init__(self, subjects: Subjects, subscription: Subscription) -> None:
        self._subjects = subjects
        self._subscription = subscription
        self._live_at: dict[Key, tuple[str, ...]] = {}
        self._left: dict[Key, set[str]] = {}
        """The subjects that have the earlier history of an object that still exists."""

    def homes(self, event: Event) -> tuple[str, ...]:
        """The subjects that should hold the object from this event on. The first is the event's."""
        if event.gone:
            return ()
        owner = children.owner_key(event.key, event.object, self._subscription.owners)
        if owner is None:
            return (self._subjects.of(event.key),)
        if self._subscription.is_controlled:
            return self._subjects.of(event.key), self._subjects.of(event.key, owner)
        return (self._subjects.of(event.key, owner),)

    def deliveries(self, event: Event) -> list[Delivery]:
        """In the order in which they must be stored."""
        before = self._live_at.get(event.key, ())
        first, *others = homes = self.homes(event) or before or (self._subjects.of(event.key),)
        found = [Delivery(first, event)]
        found += (Delivery(each, replace(event, is_copy=True)) for each in others)
        return found + _notices(event, before, homes)

    def repairs(self, subject: str, event: Event, up_to_date: set[str]) -> Iterator[Delivery]:
        """`subject` has the object's newest event, and those that are `up_to_date` its version."""
        homes, before = self.homes(event), self._live_at.get(event.key, ())
        has_to_move = bool(homes) and subject not in homes
        for number, home in enumerate(homes):
            if has_to_move and number == 0:
                yield Delivery(home, replace(event, type=Change.UPDATE))
            elif home not in up_to_date:
                yield Delivery(home, replace(event, is_copy=True))
        yield from _notices(event, before, homes)

    def live_at(self, key: Key) -> tuple[str, ...]:
        return self._live_at.get(key, ())

    def note(self, subject: str, event: Event) -> None:
        """The subject now ends with this event."""
        key = event.key
        before = self._live_at.get(key, ())
        if event.gone:
            self._left.setdefault(key, set()).add(subject)
            if remaining := tuple(each for each in before if each != subject):
                self._live_at[key] = remaining
            else:
                self._live_at.pop(key, None)
        elif subject not in before:
            self._live_at[key.interned()] = (*before, subject)
            self._left.get(key, set()).discard(subject)

    def ended(self, key: Key) -> set[str]:
        """Once it is gone from every subject, this gives them all, and forgets them."""
        return set() if key in self._live_at else self._left.pop(key, set())


def _notices(event: Event, before: tuple[str, ...], homes: tuple[str, ...]) -> list[Delivery]:
    """Each names the owner whose bucket has the object now, since its holder may be the same."""
    if not (left := [each for each in before if each not in homes]):
        return []
    notice = replace(abridged(event), type=event.type if event.gone else Change.MOVE, is_copy=True)
    if homes and not any(map(is_of_a_child, homes)):
        notice.object["metadata"].pop("ownerReferences", None)
    return [Delivery(each, notice) for each in left]
