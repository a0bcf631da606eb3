"""Whose reconcile a change in a watched kind calls for. No I/O."""

from contextlib import suppress
from itertools import islice

from wakeline.controller import Watch
from wakeline.documents import Json
from wakeline.draft import decode
from wakeline.errors import describe
from wakeline.events.envelope import Event
from wakeline.identity import Key, Kind
from wakeline.redaction import Redactor
from wakeline.sensitive import Path

_MAX_NAMED = 100_000


class MapperFailed(Exception):
    """Nobody knows which keys it would have named."""


def concerns(watch: Watch, event: Event, before: Event | None) -> bool:
    return watch.updates or before is None or before.uid != event.uid or event.gone


def states(event: Event, before: Event | None) -> list[Event]:
    """A tombstone may be a bare name, and a change can also end a relation: ask of both states."""
    return [each for each in (before, None if event.gone and before else event) if each]


def affected(watch: Watch, kind: Kind, event: Event, before: Event | None) -> set[Key] | None:
    """For whole events. `None` is every key of the controller's `kind` in the event's cluster."""
    if not concerns(watch, event, before):
        return set()
    with suppress(MapperFailed):
        if watch.mapper:
            found = (named(watch, kind, each.key, each.object) for each in states(event, before))
            return set().union(*found)
    return None


def named(
    watch: Watch, kind: Kind, source: Key, document: Json, sensitive: tuple[Path, ...] = ()
) -> set[Key]:
    """The keys that the mapper gives for one state of the object `source`."""
    assert watch.mapper is not None
    try:
        given = watch.mapper(decode(watch.resource, document))
        names = [given] if isinstance(given, str) else list(islice(given, _MAX_NAMED + 1))
        if len(names) > _MAX_NAMED:
            raise ValueError(f"it names more than {_MAX_NAMED:,} objects")
        return {_key(kind, source, each) for each in names}
    except BaseException as error:
        redactor = Redactor(*source)
        redactor.hide(document, sensitive)
        raise MapperFailed(redactor.scrub(describe(error))) from None


def _key(kind: Kind, source: Key, given: str | tuple[str, str]) -> Key:
    namespace, name = (source.namespace, given) if isinstance(given, str) else given
    return Key(source.cluster, kind.group, kind.name, namespace if kind.namespaced else "", name)
