"""Running a watch's mapper on objects as they really are.

The log holds a redacted or very large object in part only. Such an object is read from the API
server, and the keys that it named are kept, since its earlier state cannot be read again.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from wakeline.controller import Controller, Watch
from wakeline.documents import Json
from wakeline.errors import ApiError
from wakeline.events.envelope import Event
from wakeline.health import Health
from wakeline.identity import Key
from wakeline.kube.cluster import Cluster
from wakeline.reconciler import relations
from wakeline.reconciler.relations import MapperFailed
from wakeline.sensitive import Declarations

_READ_WITHIN = 5
_LIST_WITHIN = 30


class Mapping:
    def __init__(
        self,
        controller: Controller[Any],
        watch: Watch,
        reach: Callable[[str], Cluster | None],
        namespace: str,
        sensitive: Declarations,
        health: Health,
    ) -> None:
        """`reach` gives `None` for a cluster that does not answer."""
        self._watch, self._kind, self._watched = watch, controller.kind, watch.resource.__kind__
        self._reach, self._sensitive, self._health = reach, sensitive, health
        self._namespace = namespace if self._watched.namespaced else ""
        self._part = f"mapper of {self._watched} in {controller.name}"
        self._named_by_partial: dict[Key, set[Key]] = {}
        self._failures: dict[Key, str] = {}

    async def load(self, partial: Sequence[Key]) -> None:
        """Start over, with the objects that the log holds in part."""
        self._named_by_partial, self._failures = {}, {}
        for name in {key.cluster for key in partial} if self._watch.mapper else ():
            wanted = {(key.namespace, key.name): key for key in partial if key.cluster == name}
            for document in await self._list(name):
                names = document["metadata"]
                if key := wanted.get((names.get("namespace", ""), names["name"])):
                    self._remember(key, self._named(key, document))
        self._report()

    async def affected(self, event: Event, before: Event | None) -> set[Key] | None:
        """`None` is every key in the event's cluster: nobody knows which are related."""
        is_wanted = relations.concerns(self._watch, event, before)
        if self._watch.mapper is None:
            return None if is_wanted else set()
        found = [
            await self._of(each, is_new=each is event) for each in relations.states(event, before)
        ]
        if event.gone:
            self._named_by_partial.pop(event.key, None)
            self._failures.pop(event.key, None)
        self._report()
        if not is_wanted:
            return set()
        known = [each for each in found if each is not None]
        return set().union(*known) if len(known) == len(found) else None

    async def _of(self, state: Event, *, is_new: bool) -> set[Key] | None:
        if not state.partial:
            return self._named(state.key, state.object)
        if not is_new:
            return self._named_by_partial.pop(state.key, None)
        if state.gone or (document := await self._read(state.key)) is None:
            return None
        keys = self._named(state.key, document)
        self._remember(state.key, keys)
        # If it has moved on, a reconcile may have read the state that we missed.
        return keys if document["metadata"]["resourceVersion"] == state.version else None

    def _remember(self, key: Key, keys: set[Key] | None) -> None:
        if keys is not None:
            self._named_by_partial[key] = keys

    def _named(self, key: Key, document: Json) -> set[Key] | None:
        self._failures.pop(key, None)
        try:
            paths = self._sensitive.of(self._watched)
            return relations.named(self._watch, self._kind, key, document, paths)
        except MapperFailed as error:
            self._failures[key] = str(error)
            return None

    def _report(self) -> None:
        for key, why in self._failures.items():
            self._health.warn(self._part, f"it failed on {key}, so every object is woken: {why}")
            return
        self._health.ok(self._part)

    async def _read(self, key: Key) -> Json | None:
        with suppress(ApiError, TimeoutError):
            if cluster := self._reach(key.cluster):
                async with asyncio.timeout(_READ_WITHIN):
                    return await cluster.get(self._watched.path, key.namespace, key.name)
        return None

    async def _list(self, name: str) -> list[Json]:
        with suppress(ApiError, TimeoutError):
            if cluster := self._reach(name):
                async with asyncio.timeout(_LIST_WITHIN):
                    return await cluster.list_objects(self._watched.path, self._namespace, "")
        return []
