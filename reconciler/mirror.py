"""A watched kind, followed across all partitions: it wakes keys, and answers reads when it can."""

import asyncio
from collections.abc import Callable, Iterable, Iterator

from wakeline import tasks
from wakeline.controller import Watch
from wakeline.documents import Json, has_labels
from wakeline.events.connection import LogUnavailable
from wakeline.events.envelope import Event, UnreadableRecord
from wakeline.events.log import Log, Message, Session
from wakeline.events.reader import Reader, reading
from wakeline.identity import Key
from wakeline.reconciler.mapping import Mapping

_CHECK_EVERY = 2
_RETRY_AFTER = 0.25


class Mirror:
    def __init__(
        self,
        watch: Watch,
        log: Log,
        clusters: Iterable[str],
        mapping: Mapping,
        changed: Callable[[Event, set[Key] | None], None],
        reloaded: Callable[[], None],
    ) -> None:
        """`clusters` are those whose checkpoint can vouch for what the log has of them."""
        self._kind, self._log, self._mapping = watch.resource.__kind__, log, mapping
        self._clusters, self._changed, self._reloaded = list(clusters), changed, reloaded
        self._events: dict[str, dict[Key, bytes]] = {}
        self._whole: dict[str, str] = {}
        """By cluster, the namespace that we have all of. An empty one is every namespace."""

    def list(self, cluster: str, namespace: str, selector: str) -> list[Json] | None:
        """`None` if only the API server can tell."""
        if self._whole.get(cluster) not in ("", namespace):
            return None
        held = sorted(self._events.get(cluster, {}).items())
        events = [Event.unpack(packed) for key, packed in held if namespace in ("", key.namespace)]
        if any(event.partial for event in events):
            return None
        return [each.object for each in events if has_labels(each.object, selector)]

    async def run(self) -> None:
        while True:
            session = await self._log.session()
            try:
                await session.run(self._follow(session))
            except LogUnavailable:
                await asyncio.sleep(_RETRY_AFTER)
            finally:
                self._whole = {}

    async def _follow(self, session: Session) -> None:
        """The checkpoints are read first, so that the backlog holds all that they vouch for."""
        vouched = await self._vouched(session)
        async with reading(session, session.subjects.of_kind(None, self._kind)) as reader:
            self._events = {}
            partial: dict[Key, bool] = {}
            async for message in reader.backlog():
                for event, _ in self._take(message):
                    partial[event.key] = event.partial and not event.gone
            await self._mapping.load([key for key in partial if partial[key]])
            self._whole = vouched
            self._reloaded()
            await tasks.race(self._pass_on(reader), self._until_vouched_otherwise(session))

    async def _pass_on(self, reader: Reader) -> None:
        async for message in reader.follow():
            for event, before in self._take(message):
                earlier = Event.unpack(before) if before else None
                self._changed(event, await self._mapping.affected(event, earlier))

    def _take(self, message: Message) -> Iterator[tuple[Event, bytes | None]]:
        """The event and the one that it replaces, unless it is unreadable."""
        try:
            event = Event.unpack(message.payload)
        except UnreadableRecord:
            return
        held = self._events.setdefault(event.key.cluster, {})
        before = held.pop(event.key, None)
        if not event.gone:
            held[event.key] = message.payload
        yield event, before

    async def _until_vouched_otherwise(self, session: Session) -> None:
        while await self._vouched(session) == self._whole:
            await asyncio.sleep(_CHECK_EVERY)

    async def _vouched(self, session: Session) -> dict[str, str]:
        whole = {}
        for cluster in self._clusters:
            checkpoint = await session.checkpoint(cluster, self._kind)
            if checkpoint and checkpoint.version and not checkpoint.selector:
                whole[cluster] = checkpoint.namespace
        return whole
