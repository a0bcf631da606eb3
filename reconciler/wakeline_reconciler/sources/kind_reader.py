"""One owned or watched kind on a live worker: its views, and when they may answer a read.

It reads a watched kind from every bucket. The children of a kind that is only owned come through
their owners' `PartitionReader`.
"""

import asyncio
import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from wakeline._internal.objects import selectors
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key
from wakeline._internal.support import tasks
from wakeline._internal.support.health import Health
from wakeline.errors import ApiError
from wakeline.events.connection import LogUnavailable
from wakeline.events.envelope import Checkpoint, Event, UnreadableRecord
from wakeline.events.log import Log
from wakeline.events.reader import Reader, reading
from wakeline.events.session import Message, Session
from wakeline.kube.cluster import Cluster
from wakeline_reconciler.sources.checks import Checks
from wakeline_reconciler.sources.kind_view import KindView
from wakeline_reconciler.sources.object_index import Query
from wakeline_reconciler.sources.related_kind import RelatedKind

_CHECK_EVERY = 2
_CHECK_UNSYNCED_EVERY = 0.5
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
        health: Health,
    ) -> None:
        """`reach` gives `None` for a cluster that does not answer.

        `checkpointed` are the clusters whose checkpoint tells how much of the kind the log has.
        """
        self.kind = related.kind
        self._related = related
        self._reach = reach
        self._namespace = namespace if self.kind.namespaced else ""
        self._checkpointed = list(checkpointed)
        self._whole = KindView(related) if related.is_watched else None
        self._views = [self._whole] if self._whole else []
        self._checks = Checks(self.kind, related.part, reach, health)
        self._session: Session | None = None
        self.loaded = asyncio.Event()
        self.scopes: dict[str, Query] = {}
        """By cluster, the objects that the log has all of. A cluster may have none."""
        self._doubted_at = -math.inf
        self._has_missed_answers = False

    @property
    def cached(self) -> int:
        return sum(len(each.cache) for each in self._views)

    async def run(self, log: Log) -> None:
        await log.in_each_session(self._follow)

    def open_view(self, buckets: range) -> KindView:
        """For a partition that is being taken over."""
        self._start_checks()
        if self._whole:
            return self._whole
        self._views.append(KindView(self._related, buckets))
        return self._views[-1]

    def close_view(self, view: KindView) -> None:
        if view is not self._whole:
            self._views.remove(view)

    def doubt_views(self) -> None:
        self._doubted_at = time.monotonic()

    async def trusted_scope(self, view: KindView, cluster: str, since: float) -> Query | None:
        """`None` unless the view knows of every change up to that time."""
        # The next check may fail as slowly as the last, and the API server can answer the read.
        if not self._checks.is_failing(cluster):
            await self._check(view, cluster, since)
        is_checked = view.is_checked(cluster, max(since, self._doubted_at))
        return self.scopes.get(cluster) if is_checked else None

    def hear(
        self,
        view: KindView,
        key: Key,
        answer: Json | None,
        crossed: set[Key],
        keeps_payload: bool = True,
    ) -> None:
        """Give a view an answer of the API server's. `crossed` is from `cache.request()`."""
        scope = self.scopes.get(key.cluster)
        if scope and key.is_within(scope.namespace):
            is_followed = answer and scope.matches(answer) and view.is_for(key, answer)
            view.cache.hear(
                key,
                answer if is_followed else None,
                is_crossed=key in crossed,
                keeps_payload=keeps_payload,
            )
        elif scope is None and answer is not None:
            self._has_missed_answers = True

    async def _follow(self, session: Session) -> None:
        scopes = await self._read_scopes(session)
        if self._whole is None:
            return await self._tend(session, scopes)
        async with reading(session, session.subjects.of_kind(None, self.kind)) as reader:
            self._whole.start_over()
            async for message in reader.backlog():
                _take(self._whole, message)
            self._related.start_over(await self._list_partial_objects(self._whole))
            if self.loaded.is_set():  # No key runs before the first load.
                self._related.reloaded()
            self._whole.until_at_the_end = reader.until_at_the_end
            try:
                await tasks.race(self._pass_on(self._whole, reader), self._tend(session, scopes))
            finally:
                self._whole.until_at_the_end = None

    async def _pass_on(self, view: KindView, reader: Reader) -> None:
        async for message in reader.follow():
            if taken := _take(view, message):
                event, before = taken
                actual = await self._get(event.key) if self._related.needs_actual(event) else None
                self._related.observe(event, before, actual)

    async def _tend(self, session: Session, scopes: dict[str, Query]) -> None:
        self._session = session
        try:
            self._set_scopes(scopes)
            self.loaded.set()
            await tasks.race(self._keep_scopes(session), self._keep_checked(), self._settle())
        finally:
            self._session, self.scopes = None, {}
            await self._checks.cancel()

    async def _keep_scopes(self, session: Session) -> None:
        while True:
            is_synced = len(self.scopes) == len(self._checkpointed)
            await asyncio.sleep(_CHECK_EVERY if is_synced else _CHECK_UNSYNCED_EVERY)
            self._set_scopes(await self._read_scopes(session))
            if self._has_missed_answers and len(self.scopes) == len(self._checkpointed):
                # What a reconcile has made or read meanwhile may have gone without an event.
                self._has_missed_answers = False
                self._related.reloaded()

    async def _keep_checked(self) -> None:
        """So that a view which is seldom read does not make that read wait."""
        while True:
            await asyncio.sleep(_CHECK_EVERY)
            self._checks.forget_the_old()
            for view in list(self._views):
                for cluster in list(self.scopes):
                    await self._check(view, cluster, -math.inf)

    def _start_checks(self) -> None:
        for cluster in self.scopes if self._session else ():
            assert self._session is not None
            self._checks.start(self._session, cluster, time.monotonic())

    async def _check(self, view: KindView, cluster: str, since: float) -> None:
        since = max(since, self._doubted_at, view.doubted_at)
        if view.is_checked(cluster, since):
            return
        until_at_the_end = view.until_at_the_end
        if not (self._session and until_at_the_end and cluster in self.scopes):
            return
        check = self._checks.start(self._session, cluster, since)
        await asyncio.wait([check])
        if check.cancelled() or (recent := check.result()) is None:
            return
        with suppress(LogUnavailable, TimeoutError):
            async with asyncio.timeout(_LIST_WITHIN):
                await until_at_the_end()
            if view.until_at_the_end is until_at_the_end:
                view.check_against(cluster, recent)

    async def _settle(self) -> None:
        """Ask about what the log has not brought. It never will, if that has come and gone."""
        while True:
            await asyncio.sleep(_CHECK_EVERY)
            now = time.monotonic()
            overdue = [(view, key) for view in self._views for key in view.cache.overdue(now)]
            for view, key in overdue[:_SETTLED_AT_ONCE]:
                cluster = self._reach(key.cluster) if key.cluster in self.scopes else None
                with suppress(ApiError, TimeoutError), view.cache.request() as crossed:
                    if cluster:
                        async with asyncio.timeout(_READ_WITHIN):
                            answer = await cluster.get(self.kind.path, key.namespace, key.name)
                        before = view.cache.last_known(key)
                        self.hear(view, key, answer, crossed, keeps_payload=False)
                        if before and answer is None:
                            self._related.vanished(key, before)

    def _set_scopes(self, scopes: dict[str, Query]) -> None:
        is_new = any(scope != self.scopes.get(name) for name, scope in scopes.items())
        self.scopes = scopes
        if is_new:  # The views heard of no write there until now.
            self.doubt_views()
            if self._views:
                self._start_checks()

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
        if not (self._whole or str(self._related.owners[0]) in (checkpoint.owners or ())):
            return None  # The watcher is of another release of the operator.
        try:
            return Query(cluster, namespace, selectors.parse(checkpoint.selector))
        except ValueError:  # The API server takes a few forms more, such as `a>1`.
            return None

    async def _list_partial_objects(self, view: KindView) -> dict[Key, Json]:
        wanted = set(view.cache.partial_keys() if self._related.has_mapper else ())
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


def _take(view: KindView, message: Message) -> tuple[Event, Event | None] | None:
    try:
        return view.take(Event.unpack(message.payload), message.payload)
    except UnreadableRecord:
        return None
