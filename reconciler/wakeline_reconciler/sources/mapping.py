"""Which keys a change in a watched kind concerns, by the watch's mapper. No I/O.

The log holds a redacted or very large object in part only. The mapper is then given the object as
the API server has it. The keys that it names are kept, since that state cannot be read again.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from wakeline._internal.models import model_paths
from wakeline._internal.models.decoding import decode
from wakeline._internal.objects import field_paths, selectors
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key
from wakeline._internal.reconciling.registrations import Watch
from wakeline._internal.secrets.declarations import Declarations
from wakeline._internal.secrets.redaction import Redactor
from wakeline._internal.support.health import Health
from wakeline.controller import Controller
from wakeline.errors import describe
from wakeline.events.envelope import Event
from wakeline.resource import Resource
from wakeline.watching import Matching
from wakeline_reconciler.sources.object_index import Query, hides_labels

_MAX_NAMED = 100_000

_Named = set[Key | Query]
"""What a mapper has said. A query is answered when it is needed, since our objects change too."""


class Mapping:
    def __init__(
        self,
        controller: Controller[Any],
        watch: Watch,
        find: Callable[[Query], set[Key]],
        sensitive: Declarations,
        health: Health,
    ) -> None:
        """`find` looks among the controller's own objects."""
        self._watch = watch
        self._selector = selectors.parse(watch.selector)
        self._own: type[Resource] = controller.resource
        self._find = find
        self._sensitive = sensitive
        self._health = health
        self._part = f"mapper of {watch.resource.__kind__} in {controller.name}"
        self._named_by_partial: dict[Key, _Named] = {}
        self._failures: dict[Key, str] = {}

    def needs_actual(self, event: Event) -> bool:
        """Whether `affected` should be given the object as the API server has it."""
        return self._watch.mapper is not None and event.partial and self._is_selected(event)

    def start_over(self, actual: dict[Key, Json]) -> None:
        """`actual` are the objects that the log holds in part."""
        self._named_by_partial = {}
        self._failures = {}
        for key, document in actual.items() if self._watch.mapper else ():
            if selectors.matches(self._selector, document["metadata"].get("labels")):
                self._remember(key, document)
        self._report()

    def affected(
        self, event: Event, before: Event | None, actual: Json | None, *, matters: bool
    ) -> set[Key] | None:
        """`None` is every key in the event's cluster: nobody knows which are related.

        `matters` is false for an update that the controller filters out.
        """
        # To enter the selection is to come, and to leave it is to go.
        before = before if before and self._is_selected(before) else None
        is_there = self._is_selected(event)
        if not (is_there or before or (event.gone and not self._selector)):
            return set()
        is_update = before is not None and before.uid == event.uid and is_there
        is_wanted = (self._watch.updates and matters) or not is_update
        if self._watch.named_by:
            return self._resolved([set(self._naming(event.key))]) if is_wanted else set()
        if self._watch.mapper is None:
            return None if is_wanted else set()
        # A change can also end a relation, so both states are asked.
        found = [self._of_earlier(before)] if before else []
        if is_there or not before:  # A tombstone may be a bare name.
            found.append(self._of_new(event, actual))
        if not is_there:
            self._named_by_partial.pop(event.key, None)
            self._failures.pop(event.key, None)
        self._report()
        return self._resolved(found) if is_wanted else set()

    def _is_selected(self, state: Event) -> bool:
        labels = state.object["metadata"].get("labels")
        return not state.gone and (selectors.matches(self._selector, labels) or hides_labels(state))

    def _resolved(self, found: list[_Named | None]) -> set[Key] | None:
        if None in found:
            return None
        named = {each for some in found for each in some or ()}
        queries = [each for each in named if isinstance(each, Query)]
        return {each for each in named if isinstance(each, Key)}.union(*map(self._find, queries))

    def _of_earlier(self, state: Event) -> _Named | None:
        if state.partial:
            return self._named_by_partial.pop(state.key, None)
        return self._named(state.key, state.object)

    def _of_new(self, state: Event, actual: Json | None) -> _Named | None:
        if not state.partial:
            return self._named(state.key, state.object)
        if actual is None:
            return None
        keys = self._remember(state.key, actual)
        # If it has moved on, a reconcile may have read the state that we missed.
        return keys if actual["metadata"]["resourceVersion"] == state.version else None

    def _remember(self, source: Key, document: Json) -> _Named | None:
        if (keys := self._named(source, document)) is not None:
            self._named_by_partial[source] = keys
        return keys

    def _named(self, source: Key, document: Json) -> _Named | None:
        """What the mapper gives for one state of `source`, or `None` if it fails."""
        assert self._watch.mapper is not None
        self._failures.pop(source, None)
        try:
            given = self._watch.mapper(decode(self._watch.resource, document))
            several = [given] if isinstance(given, str | Matching) else given
            names = list(islice(several, _MAX_NAMED + 1))
            if len(names) > _MAX_NAMED:
                raise ValueError(f"it names more than {_MAX_NAMED:,} objects")
            return {self._meaning(source, each) for each in names}
        except BaseException as error:
            redactor = Redactor(*source)
            redactor.hide(document, self._sensitive.of(self._watch.resource.__kind__))
            self._failures[source] = redactor.scrub(describe(error))
            return None

    def _meaning(self, source: Key, given: str | tuple[str, str] | Matching) -> Key | Query:
        kind = self._own.__kind__
        if isinstance(given, Matching):
            for path in given.fields:
                model_paths.check(self._own, path)
            namespace = source.namespace if given.namespace is None else given.namespace
            return Query(
                source.cluster,
                namespace if kind.namespaced else "",
                selectors.parse(selectors.as_text(given.labels, given.selector)),
                tuple((path, field_paths.as_text(value)) for path, value in given.fields.items()),
            )
        namespace, name = (source.namespace, given) if isinstance(given, str) else given
        return Key(
            source.cluster, kind.group, kind.name, namespace if kind.namespaced else "", name
        )

    def _naming(self, source: Key) -> Iterator[Query]:
        """Our objects that name it: its neighbours by its name, and any with its namespace too."""
        path, beside = self._watch.named_by, source.namespace * self._own.__kind__.namespaced
        yield Query(source.cluster, beside, fields=((path, source.name),))
        if source.namespace:
            yield Query(source.cluster, fields=((path, f"{source.namespace}/{source.name}"),))

    def _report(self) -> None:
        for key, why in self._failures.items():
            self._health.warn(
                self._part, f"it failed on {key}, so every object is reconciled: {why}"
            )
            return
        self._health.ok(self._part)
