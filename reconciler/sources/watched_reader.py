"""Reading a watched kind across all partitions: it wakes keys, and answers lists when it can."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress

from wakeline._internal import tasks
from wakeline._internal.documents import Json
from wakeline._internal.identity import Key
from wakeline.errors import ApiError
from wakeline.events.envelope import Event, UnreadableRecord
from wakeline.events.log import Log, Message, Session
from wakeline.events.reader import Reader, reading
from wakeline.kube.cluster import Cluster
from wakeline.reconciler.sources.kind_cache import KindCache
from wakeline.reconciler.sources.mapping import Mapping
from wakeline.reconciler.sources.wakeups import Wakeups

_CHECK_EVERY = 2
_READ_WITHIN = 5
_LIST_WITHIN = 30


class WatchedReader:
    def __init__(
        self,
        mapping: Mapping,
        wakeups: Wakeups,
        reach: Callable[[str], Cluster | None],
        namespace: str,
        checkpointed: Iterable[str],
    ) -> None:
        """`reach` gives `None` for a cluster that does not answer.

        `checkpointed` are the clusters whose checkpoint tells whether the log has all of the kind.
        """
        self.kind = mapping.watch.resource.__kind__
        self._mapping = mapping
        self._wakeups = wakeups
        self._reach = reach
        self._namespace = namespace if self.kind.namespaced else ""
        self._checkpointed = list(checkpointed)
        self._cache = KindCache()
        self._synced: dict[str, str] = {}
        """By cluster, the namespace that we have all of. An empty one is every namespace."""

    async def run(self, log: Log) -> None:
        await log.in_each_session(self._follow)

    def cached_list(self, cluster: str, namespace: str, selector: str) -> list[Json] | None:
        """`None` if only the API server can tell."""
        if self._synced.get(cluster) not in ("", namespace):
            return None
        return self._cache.list(cluster, namespace, selector)

    async def _follow(self, session: Session) -> None:
        """The checkpoints are read first, so that the backlog holds all that they cover."""
        synced = await self._read_checkpoints(session)
        async with reading(session, session.subjects.of_kind(None, self.kind)) as reader:
            self._cache = KindCache()
            async for message in reader.backlog():
                if event := _readable(message):
                    self._cache.take(event, message.payload)
            self._mapping.start_over(await self._list_partial_objects())
            try:
                self._synced = synced
                self._wakeups.watched_reloaded()
                await tasks.race(self._pass_on(reader), self._until_scope_changes(session))
            finally:
                self._synced = {}

    async def _pass_on(self, reader: Reader) -> None:
        async for message in reader.follow():
            if event := _readable(message):
                before = self._cache.take(event, message.payload)
                actual = await self._get(event.key) if self._mapping.needs_actual(event) else None
                self._wakeups.watched_changed(event, self._mapping.affected(event, before, actual))

    async def _until_scope_changes(self, session: Session) -> None:
        while await self._read_checkpoints(session) == self._synced:
            await asyncio.sleep(_CHECK_EVERY)

    async def _read_checkpoints(self, session: Session) -> dict[str, str]:
        synced = {}
        for cluster in self._checkpointed:
            checkpoint = await session.checkpoint(cluster, self.kind)
            if checkpoint and checkpoint.version and not checkpoint.selector:
                synced[cluster] = checkpoint.namespace
        return synced

    async def _list_partial_objects(self) -> dict[Key, Json]:
        wanted = set(self._cache.partial_keys() if self._mapping.watch.mapper else ())
        found = {}
        for cluster in {key.cluster for key in wanted}:
            for document in await self._list(cluster):
                names = document["metadata"]
                namespace = names.get("namespace", "")
                key = Key(cluster, self.kind.group, self.kind.name, namespace, names["name"])
                if key in wanted:
                    found[key] = document
        return found

    async def _get(self, key: Key) -> Json | None:
        with suppress(ApiError, TimeoutError):
            if cluster := self._reach(key.cluster):
                async with asyncio.timeout(_READ_WITHIN):
                    return await cluster.get(self.kind.path, key.namespace, key.name)
        return None

    async def _list(self, name: str) -> list[Json]:
        with suppress(ApiError, TimeoutError):
            if cluster := self._reach(name):
                async with asyncio.timeout(_LIST_WITHIN):
                    return await cluster.list_objects(self.kind.path, self._namespace, "")
        return []


def _readable(message: Message) -> Event | None:
    try:
        return Event.unpack(message.payload)
    except UnreadableRecord:
        return None
