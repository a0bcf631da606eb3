"""Erasing superseded messages, oldest first, when the log is short of room.

This covers the whole stream, so also kinds that nobody watches any more. A deleted object's last
message is left to its publisher, which must know when a subject is empty.
"""

import asyncio
import time
from contextlib import suppress
from functools import partial

from wakeline._internal.support.health import Health
from wakeline.events import envelope, gaps
from wakeline.events.connection import LogUnavailable
from wakeline.events.log import Log
from wakeline.events.reader import reading
from wakeline.events.room import TRIM_ABOVE, TRIM_DOWN_TO, LogFull
from wakeline.events.session import Session, SessionLost
from wakeline.events.subjects import is_event
from wakeline.events.writer import Writer

_PART = "trimming of the log"
_LOOK_EVERY = 0.25
_RETRY_AFTER = 2
_MAX_BATCH = 128
_TRIMMED = "the history before here was trimmed, to make room: a larger --log-max-bytes keeps more"


async def keep_trimming(log: Log, health: Health) -> None:
    def warn(error: LogUnavailable) -> None:
        if not isinstance(error, SessionLost):
            health.warn(_PART, str(error))

    try:
        await log.in_each_session(
            partial(_watch_room, health=health), failed=warn, retry_after=_RETRY_AFTER
        )
    finally:
        health.forget(_PART)


async def mark_trimmed(session: Session) -> None:
    with suppress(LogFull):  # Then nothing was gained, and the next trim will say it.
        record = envelope.pack(gaps.gap(time.time(), _TRIMMED))
        await Writer(session).add(session.subjects.trimmed, record, from_reserve=True)


async def _watch_room(session: Session, health: Health) -> None:
    trimmer = _Trimmer(session)
    while True:
        if session.room.pressure > TRIM_ABOVE:
            await trimmer.trim()
        else:
            trimmer = _Trimmer(session)  # It remembers each subject, which is worth it no longer.
        health.ok(_PART)
        await asyncio.sleep(_LOOK_EVERY)


class _Trimmer:
    """Goes on where it was, so that a log that stays nearly full is not read again and again."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._newest: dict[str, int] = {}
        self._read_up_to = 0
        self._erased_events = False

    async def trim(self) -> None:
        stream = await self._session.room.refresh()
        if self._session.room.pressure > TRIM_ABOVE and stream.state.last_seq > self._read_up_to:
            await self._erase_superseded()
        if self._erased_events:
            self._erased_events = False
            await mark_trimmed(self._session)

    async def _erase_superseded(self) -> None:
        session, superseded = self._session, list[int]()
        batch = 1  # It grows, so that a small log does not lose all of its history at once.
        everything = session.subjects.everything
        async with reading(session, everything, after=self._read_up_to, payloads=False) as reader:
            async for message in reader.backlog():
                if earlier := self._newest.get(message.subject):
                    superseded.append(earlier)
                    self._erased_events |= is_event(message.subject)
                self._newest[message.subject] = self._read_up_to = message.sequence
                if len(superseded) >= batch:
                    await self._erase(superseded)
                    if session.room.pressure <= TRIM_DOWN_TO:
                        return
                    superseded, batch = [], min(2 * batch, _MAX_BATCH)
        await self._erase(superseded)

    async def _erase(self, sequences: list[int]) -> None:
        await asyncio.gather(*map(self._session.erase, sequences))
        await self._session.room.refresh()
