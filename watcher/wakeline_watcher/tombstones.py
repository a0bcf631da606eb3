"""Erasing the messages of deleted objects: after the retention, or sooner to make room."""

import asyncio
import time

from wakeline._internal.support.health import Health
from wakeline.events.reader import first_unread, reading
from wakeline.events.room import TRIM_ABOVE, TRIM_DOWN_TO
from wakeline.events.session import EraseRefused, Session
from wakeline.events.trimming import mark_trimmed
from wakeline.events.writer import Writer

_PART = "erasing of deleted objects"
_LOOK_EVERY = 0.5
_RETRY_AFTER = 10


class Tombstones:
    def __init__(self, session: Session, writer: Writer) -> None:
        self._session, self._writer = session, writer
        self._deleted: dict[str, float] = {}
        """When each subject's object went, oldest first."""

    def note(self, subject: str, deleted: float | None) -> None:
        self._deleted.pop(subject, None)
        if deleted is not None:
            self._deleted[subject] = deleted

    async def keep_erasing(self, retention: float, health: Health) -> None:
        while True:
            try:
                if await self._erase_due(retention):
                    health.ok(_PART)
            except EraseRefused as error:
                health.warn(_PART, str(error))
                await asyncio.sleep(_RETRY_AFTER)
            await asyncio.sleep(_LOOK_EVERY)

    async def _erase_due(self, retention: float) -> bool:
        """Returns whether it erased any."""
        room, expired_before = self._session.room, time.time() - retention
        is_tight = room.pressure > TRIM_ABOVE
        oldest = next(iter(self._deleted.values()), None)
        if oldest is None or not (is_tight or oldest <= expired_before):
            return False
        # A reader that missed a tombstone would keep its object for good.
        unread, erased, trimmed = await first_unread(self._session), False, False
        for subject, deleted in list(self._deleted.items()):
            is_early = deleted > expired_before
            if is_early and not (is_tight and room.pressure > TRIM_DOWN_TO):
                break
            await self._writer.settle(subject)
            if self._writer.sequences.get(subject, 0) >= unread:
                break
            await self._erase(subject, deleted)
            erased = True
            if is_early:
                trimmed = True
                await room.refresh()
        if trimmed:
            await mark_trimmed(self._session)
        return erased

    async def _erase(self, subject: str, deleted: float) -> None:
        """Oldest first: were the tombstone to go before the rest, the object would come back."""
        sequences = await self._sequences(subject)
        if self._deleted.get(subject) == deleted:  # Otherwise the name is in use again.
            await self._writer.erase(subject, sequences)
        if self._deleted.get(subject) == deleted:
            del self._deleted[subject]

    async def _sequences(self, subject: str) -> list[int]:
        if await self._session.newest(subject) is None:
            return []
        async with reading(self._session, subject, after=0, payloads=False) as reader:
            return [message.sequence async for message in reader.backlog()]
