"""Reading the log and the journal together, in order of time, and creating nothing."""

import asyncio
import itertools
import time
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass
from functools import partial

from wakeline._internal.objects.documents import Json
from wakeline._internal.support import tasks
from wakeline._internal.support.health import Health
from wakeline.errors import SetupError
from wakeline.events import envelope, gaps
from wakeline.events.connection import LogUnavailable
from wakeline.events.envelope import UnreadableRecord
from wakeline.events.log import Log, LogSettings
from wakeline.events.reader import reading
from wakeline.events.session import Message

_TRIES = 3
_PATIENCE = 10
_MOST_KEPT = 3000
_CUT_SHORT = "older records may be left out here: `wakeline log export` has them all"


@dataclass
class _Cursor:
    log: Log
    stream: str
    subjects: str
    after: int = 0
    description: str | None = None
    """Of the stream that `after` counts in."""

    async def records(self, *, follow: bool) -> AsyncGenerator[Json, None]:
        """Takes up where it was if the consumer is lost, as it is behind a slow pipe."""
        failures = 0
        while True:
            try:
                async for message in self._messages(follow):
                    self.after, failures = message.sequence, 0
                    try:
                        record = envelope.as_record(message.payload)
                    except UnreadableRecord as error:
                        record = gaps.left_out(time.time(), f"{message.subject}: {error}")
                    if record:
                        yield record
                if not follow:
                    return
            except (LogUnavailable, TimeoutError) as error:
                if (failures := failures + 1) >= _TRIES and not follow:
                    raise SetupError(f"lost the log while reading it: {error}") from None
            await asyncio.sleep(1)

    async def skip_to_end(self) -> None:
        info = await (await self.log.session()).stream_info(self.stream)
        self.after = info.state.last_seq if info else 0

    async def _messages(self, follow: bool) -> AsyncIterator[Message]:
        async with asyncio.timeout(_PATIENCE):
            session = await self.log.session()
        info = await session.stream_info(self.stream)
        is_another = (
            info is None
            or info.state.last_seq < self.after
            or self.description not in (None, info.config.description)
        )
        if is_another and not follow and (self.after or self.stream == session.stream):
            raise SetupError(f"the stream {self.stream} was lost while it was read: try again")
        if info is None:  # No worker has made a journal.
            return
        self.description = info.config.description
        if is_another:
            self.after = 0
        async with reading(session, self.subjects, after=self.after, stream=self.stream) as reader:
            async for message in reader.follow() if follow else reader.backlog():
                yield message


class History:
    """The records on objects of one name. Each `catch_up` reads only what is new."""

    def __init__(self, log: Log, check: Callable[[Json], Json], namespace: str, name: str) -> None:
        """`check` is given each record once, and returns what is kept for it."""
        self._log = log
        self._check = check
        self._namespace = namespace
        self._name = name
        self._cursors: list[_Cursor] = []
        self._is_read = asyncio.Lock()
        self._kept: defaultdict[str, deque[Json]] = defaultdict(partial(deque, maxlen=_MOST_KEPT))
        """By the cursor's subjects, so that many reconciles push no event out."""

    @property
    def records(self) -> list[Json]:
        """In no order of time."""
        full = (each for each in self._kept.values() if len(each) == _MOST_KEPT)
        cuts = [gaps.gap(each[0]["time"], _CUT_SHORT) for each in full]
        return [*cuts, *itertools.chain(*self._kept.values())]

    async def catch_up(self) -> None:
        async with self._is_read:
            if not self._cursors:
                subjects = (await self._log.session()).subjects
                places = subjects.for_browsing(self._namespace, self._name)
                self._cursors = [_Cursor(self._log, *each) for each in places]
            for cursor in self._cursors:
                async with aclosing(cursor.records(follow=False)) as records:
                    async for record in records:
                        self._kept[cursor.subjects].append(self._check(record))


async def browse(
    settings: LogSettings, namespace: str | None, name: str | None, *, past: bool, follow: bool
) -> AsyncGenerator[Json, None]:
    log = Log(settings, Health(), visiting=True)
    connected = asyncio.create_task(log.run())
    try:
        await tasks.race(asyncio.shield(connected), log.session())
        subjects = (await log.session()).subjects
        cursors = [_Cursor(log, *each) for each in subjects.for_browsing(namespace, name)]
        if past:
            async with aclosing(_in_order_of_time(cursors)) as records:
                async for record in records:
                    yield record
        else:
            for cursor in cursors:
                await cursor.skip_to_end()
        if follow:
            async with aclosing(_as_they_come(cursors)) as records:
                async for record in records:
                    yield record
    finally:
        await tasks.cancel(connected)


async def _in_order_of_time(cursors: list[_Cursor]) -> AsyncGenerator[Json, None]:
    async with AsyncExitStack() as stack:
        heads = {}
        for cursor in cursors:
            source = await stack.enter_async_context(aclosing(cursor.records(follow=False)))
            heads[source] = await anext(source, None)
        while live := [(head.get("time", 0), source) for source, head in heads.items() if head]:
            _, source = min(live, key=lambda each: each[0])
            yield heads[source] or {}
            heads[source] = await anext(source, None)


async def _as_they_come(cursors: list[_Cursor]) -> AsyncGenerator[Json, None]:
    arrivals: asyncio.Queue[Json] = asyncio.Queue(maxsize=100)

    async def pump(cursor: _Cursor) -> None:
        async for record in cursor.records(follow=True):
            await arrivals.put(record)

    pumps = [asyncio.create_task(pump(cursor)) for cursor in cursors]
    try:
        while True:
            yield await arrivals.get()
    finally:
        await tasks.cancel(*pumps)
