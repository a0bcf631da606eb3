"""Reading an owned or watched kind across all partitions: it fills a cache, and wakes keys."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from wakeline._internal.objects import selectors
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key
from wakeline._internal.support import tasks
from wakeline.errors import ApiError
from wakeline.events.envelope import Change, Checkpoint, Event, UnreadableRecord
from wakeline.events.log import Log, Message, Session
from wakeline.events.reader import Reader, reading
from wakeline.kube.cluster import Cluster
from wakeline_reconciler.sources.kind_cache import KindCache
from wakeline_reconciler.sources.object_index import Query
from wakeline_reconciler.sources.related_kind import RelatedKind

_CHECK_EVERY = 2
_CHECK_UNSYNCED_EVERY = 0.5
_CATCHING_UP_EVERY = 0.05
_READ_WITHIN = 5
_LIST_WITHIN = 30
_SETTLED_AT_ONCE = 50


class KindReader:
    def __init__(
        self,
        related: RelatedKind,
        reach: Callable[[str], Cluster | None],
        namespace: str,
        checkpointed: Iterable[str],
    ) -> None:
        """`reach` gives `None` for a cluster that does not answer.

        `checkpointed` are the clusters whose checkpoint tells how much of the kind the log has.
        """
        self.kind = related.kind
        self._related = related
        self._reach = reach
        self._namespace = namespace if self.kind.namespaced else ""
        self._checkpointed = list(checkpointed)
        self._position = 0
        self.cache = KindCache()
        self.loaded = asyncio.Event()
        self.scopes: dict[str, Query] = {}
        """By cluster, the objects that the cache has all of. A cluster may have none."""
        self.epoch = 0
        """It grows whenever the cache may be behind what the controller has written or seen."""
        self.strays: dict[str, set[Key]] = {}
        """By namespace, the children that have left the log, as by losing their label."""
        self._has_missed_answers = False

    async def run(self, log: Log) -> None:
        await log.in_each_session(self._follow)

    def distrust_cache(self) -> None:
        """The next read first compares it with the API server."""
        self.epoch += 1

    def hear(
        self, key: Key, answer: Json | None, crossed: set[Key], keeps_payload: bool = True
    ) -> None:
        """Give the cache an answer of the API server's. `crossed` is from `cache.request()`."""
        scope = self.scopes.get(key.cluster)
        if scope and key.is_within(scope.namespace):
            followed = answer if answer and scope.matches(answer) else None
            self.cache.hear(key, followed, is_crossed=key in crossed, keeps_payload=keeps_payload)
        elif scope is None and answer is not None:
            self._has_missed_answers = True

    async def _follow(self, session: Session) -> None:
        """The checkpoints are read first, so that the backlog holds all that they cover."""
        scopes = await self._read_scopes(session)
        async with reading(session, session.subjects.of_kind(None, self.kind)) as reader:
            self.cache.start_over()
            self._position = 0
            async for message in reader.backlog():
                self._take(message)
            self._related.start_over(await self._list_partial_objects())
            try:
                self._set_scopes(scopes)
                if self.loaded.is_set():  # No key runs before the first load.
                    self._related.reloaded()
                self.loaded.set()
                await tasks.race(self._pass_on(reader), self._keep_scopes(session), self._settle())
            finally:
                self.scopes = {}

    async def _pass_on(self, reader: Reader) -> None:
        async for message in reader.follow():
            if taken := self._take(message):
                event, before = taken
                actual = await self._get(event.key) if self._related.needs_actual(event) else None
                self._related.observe(event, before, actual)

    def _take(self, message: Message) -> tuple[Event, Event | None] | None:
        """Returns its event, and the one that it replaces."""
        self._position = message.sequence
        try:
            logged = Event.unpack(message.payload)
        except UnreadableRecord:
            return None
        event = logged.for_version(self.kind.api_version)
        before = self.cache.take(event, message.payload if event is logged else event.pack())
        if event.type is Change.LEAVE and self._related.is_owned:
            self.strays.setdefault(event.key.namespace, set()).add(event.key)
        return event, before

    async def _keep_scopes(self, session: Session) -> None:
        while True:
            is_synced = len(self.scopes) == len(self._checkpointed)
            await asyncio.sleep(_CHECK_EVERY if is_synced else _CHECK_UNSYNCED_EVERY)
            if (scopes := await self._read_scopes(session)) != self.scopes:
                self.scopes = {name: x for name, x in self.scopes.items() if x == scopes.get(name)}
                newest = await session.newest(session.subjects.of_kind(None, self.kind))
                while newest and self._position < newest.sequence:
                    await asyncio.sleep(_CATCHING_UP_EVERY)
                self._set_scopes(scopes)
                if self._has_missed_answers and len(scopes) == len(self._checkpointed):
                    # What a reconcile has made or read meanwhile may have gone without an event.
                    self._has_missed_answers = False
                    self._related.reloaded()

    async def _settle(self) -> None:
        """Ask about what the log has not brought. It never will, if that has come and gone."""
        while True:
            await asyncio.sleep(_CHECK_EVERY)
            for key in self.cache.overdue(time.monotonic())[:_SETTLED_AT_ONCE]:
                cluster = self._reach(key.cluster) if key.cluster in self.scopes else None
                with suppress(ApiError, TimeoutError), self.cache.request() as crossed:
                    if cluster:
                        async with asyncio.timeout(_READ_WITHIN):
                            answer = await cluster.get(self.kind.path, key.namespace, key.name)
                        before = self.cache.last_known(key)
                        self.hear(key, answer, crossed, keeps_payload=False)
                        if before and answer is None:
                            self._related.vanished(key, before)

    def _set_scopes(self, scopes: dict[str, Query]) -> None:
        if scopes.keys() - self.scopes.keys():  # The cache heard of no write there until now.
            self.distrust_cache()
        self.scopes = scopes

    async def _read_scopes(self, session: Session) -> dict[str, Query]:
        scopes = {}
        for cluster in self._checkpointed:
            checkpoint = await session.checkpoint(cluster, self.kind)
            if checkpoint and (scope := self._scope_of(cluster, checkpoint)):
                scopes[cluster] = scope
        return scopes

    def _scope_of(self, cluster: str, checkpoint: Checkpoint) -> Query | None:
        namespace = self._namespace or checkpoint.namespace
        if not checkpoint.version or checkpoint.namespace not in ("", namespace):
            return None
        try:
            return Query(cluster, namespace, selectors.parse(checkpoint.selector))
        except ValueError:  # The API server takes a few forms more, such as `a>1`.
            return None

    async def _list_partial_objects(self) -> dict[Key, Json]:
        wanted = set(self.cache.partial_keys() if self._related.has_mapper else ())
        found = {}
        for cluster in {key.cluster for key in wanted}:
            for document in await self._list(cluster):
                if (key := Key.of_object(cluster, self.kind, document)) in wanted:
                    found[key] = document
        return found

    async def _get(self, key: Key) -> Json | None:
        with suppress(ApiError, TimeoutError):
            if cluster := self._reach(key.cluster):
                async with asyncio.timeout(_READ_WITHIN):
                    return await cluster.get(self.kind.path, key.namespace, key.name)
        return None

    async def _list(self, name: str) -> list[Json]:
        scope = self._related.only_selector
        with suppress(ApiError, TimeoutError):
            if cluster := self._reach(name):
                async with asyncio.timeout(_LIST_WITHIN):
                    return await cluster.list_objects(self.kind.path, self._namespace, scope)
        return []
