"""Sharing what is sensitive. The watcher has every controller, and a worker may have only some."""

import asyncio
from contextlib import suppress

from wakeline._internal.secrets.declarations import Declarations
from wakeline.events import envelope
from wakeline.events.envelope import UnreadableRecord
from wakeline.events.log import Log
from wakeline.events.reader import reading
from wakeline.events.session import Message, Session
from wakeline.events.writer import Writer

_LOOK_EVERY = 0.25


async def publish(session: Session, declared: Declarations) -> None:
    """Call it before the first event."""
    kinds, subject = declared.to_list(), session.subjects.sensitive
    payload, stored = envelope.pack({"kinds": kinds}), await session.newest(subject)
    if stored.payload != payload if stored else kinds:
        await Writer(session).add(subject, payload, from_reserve=True)


async def follow(
    log: Log, declared: Declarations, loaded: asyncio.Event, *, needs_watcher: bool
) -> None:
    """Adds to `declared`, and never takes anything from it.

    An empty log says nothing of what is sensitive, so `needs_watcher` waits for its first message.
    """

    def take(message: Message) -> None:
        with suppress(UnreadableRecord, KeyError, TypeError):
            declared.extend(envelope.unpack(message.payload)["kinds"])

    async def read(session: Session) -> None:
        while needs_watcher and not (await session.room.refresh()).state.messages:
            await asyncio.sleep(_LOOK_EVERY)
        async with reading(session, session.subjects.sensitive) as reader:
            async for message in reader.backlog():
                take(message)
            loaded.set()
            async for message in reader.follow():
                take(message)

    await log.in_each_session(read)
