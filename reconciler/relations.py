"""Whose reconcile a change in a watched kind calls for. No I/O."""

import logging

from wakeline.controller import Watch
from wakeline.draft import decode
from wakeline.errors import describe
from wakeline.events.envelope import Event
from wakeline.identity import Key, Kind

logger = logging.getLogger("wakeline")


def affected(watch: Watch, kind: Kind, event: Event, before: Event | None) -> set[Key] | None:
    """Keys of the controller's `kind`. `None` is every one in the event's cluster."""
    if not watch.updates and before and before.uid == event.uid and not event.gone:
        return set()
    if watch.mapper is None:
        return None
    # A tombstone may be a bare name, and a change can also end a relation: ask of both states.
    states = [each for each in (before, None if event.gone and before else event) if each]
    keys = set()
    try:
        for state in states:
            for named in watch.mapper(decode(watch.resource, state.object)):
                namespace, name = (event.key.namespace, named) if isinstance(named, str) else named
                home = namespace if kind.namespaced else ""
                keys.add(Key(event.key.cluster, kind.group, kind.name, home, name))
    except Exception as error:
        logger.warning("the mapper failed on %s %s: %s", event.key.kind, event.key, describe(error))
        return None
    return keys
