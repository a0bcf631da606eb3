"""Which keys a change in a watched kind concerns, by the watch's mapper. No I/O.

The log holds a redacted or very large object in part only. The mapper is then given the object as
the API server has it. The keys that it names are kept, since that state cannot be read again.
"""

from itertools import islice
from typing import Any

from wakeline._internal.declarations import Declarations
from wakeline._internal.documents import Json
from wakeline._internal.health import Health
from wakeline._internal.identity import Key
from wakeline._internal.pending_changes import decode
from wakeline._internal.redaction import Redactor
from wakeline.controller import Controller, Watch
from wakeline.errors import describe
from wakeline.events.envelope import Event

_MAX_NAMED = 100_000


class Mapping:
    def __init__(
        self, controller: Controller[Any], watch: Watch, sensitive: Declarations, health: Health
    ) -> None:
        self.watch = watch
        self._own_kind = controller.kind
        self._sensitive = sensitive
        self._health = health
        self._part = f"mapper of {watch.resource.__kind__} in {controller.name}"
        self._named_by_partial: dict[Key, set[Key]] = {}
        self._failures: dict[Key, str] = {}

    def needs_actual(self, event: Event) -> bool:
        """Whether `affected` should be given the object as the API server has it."""
        return self.watch.mapper is not None and event.partial and not event.gone

    def start_over(self, actual: dict[Key, Json]) -> None:
        """`actual` are the objects that the log holds in part."""
        self._named_by_partial = {}
        self._failures = {}
        for key, document in actual.items():
            self._remember(key, document)
        self._report()

    def affected(
        self, event: Event, before: Event | None, actual: Json | None = None
    ) -> set[Key] | None:
        """`None` is every key in the event's cluster: nobody knows which are related."""
        is_update = before is not None and before.uid == event.uid and not event.gone
        is_wanted = self.watch.updates or not is_update
        if self.watch.mapper is None:
            return None if is_wanted else set()
        # A change can also end a relation, so both states are asked.
        found = [self._of_earlier(before)] if before else []
        if not (event.gone and before):  # A tombstone may be a bare name.
            found.append(self._of_new(event, actual))
        if event.gone:
            self._named_by_partial.pop(event.key, None)
            self._failures.pop(event.key, None)
        self._report()
        if not is_wanted:
            return set()
        known = [each for each in found if each is not None]
        return set().union(*known) if len(known) == len(found) else None

    def _of_earlier(self, state: Event) -> set[Key] | None:
        if state.partial:
            return self._named_by_partial.pop(state.key, None)
        return self._named(state.key, state.object)

    def _of_new(self, state: Event, actual: Json | None) -> set[Key] | None:
        if not state.partial:
            return self._named(state.key, state.object)
        if actual is None:
            return None
        keys = self._remember(state.key, actual)
        # If it has moved on, a reconcile may have read the state that we missed.
        return keys if actual["metadata"]["resourceVersion"] == state.version else None

    def _remember(self, source: Key, document: Json) -> set[Key] | None:
        if (keys := self._named(source, document)) is not None:
            self._named_by_partial[source] = keys
        return keys

    def _named(self, source: Key, document: Json) -> set[Key] | None:
        """The keys that the mapper gives for one state of `source`, or `None` if it fails."""
        assert self.watch.mapper is not None
        self._failures.pop(source, None)
        try:
            given = self.watch.mapper(decode(self.watch.resource, document))
            names = [given] if isinstance(given, str) else list(islice(given, _MAX_NAMED + 1))
            if len(names) > _MAX_NAMED:
                raise ValueError(f"it names more than {_MAX_NAMED:,} objects")
            return {self._key(source, each) for each in names}
        except BaseException as error:
            redactor = Redactor(*source)
            redactor.hide(document, self._sensitive.of(self.watch.resource.__kind__))
            self._failures[source] = redactor.scrub(describe(error))
            return None

    def _key(self, source: Key, given: str | tuple[str, str]) -> Key:
        kind = self._own_kind
        namespace, name = (source.namespace, given) if isinstance(given, str) else given
        return Key(
            source.cluster, kind.group, kind.name, namespace if kind.namespaced else "", name
        )

    def _report(self) -> None:
        for key, why in self._failures.items():
            self._health.warn(self._part, f"it failed on {key}, so every object is woken: {why}")
            return
        self._health.ok(self._part)
