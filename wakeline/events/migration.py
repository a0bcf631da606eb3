"""Moving a log of format 1 to today's subjects, within its own stream.

The oldest messages are appended again, in order, and only then purged. So the log needs little more
room, and a migration that is killed has lost nothing.

Each new message names the one that it repeats, and the sequence number that it must follow. Any
process can therefore go on from where another has stopped, and several at once do no harm.
"""

import asyncio
import logging
import random
from contextlib import aclosing

from wakeline.errors import SetupError
from wakeline.events.connection import LogUnavailable, translated_errors
from wakeline.events.description import FORMAT, Description
from wakeline.events.envelope import PackedEvent, UnreadableRecord
from wakeline.events.reader import reading
from wakeline.events.session import MESSAGE_NOT_FOUND, Message, Session
from wakeline.events.streams import call
from wakeline.events.subjects import Subjects

logger = logging.getLogger("wakeline")

_ID = "Nats-Msg-Id"
_REPEATS = "migrated."
_BATCH = 1000
_BATCH_BYTES = 8 * 2**20
_OVERHEAD = 300
"""More than NATS stores beside a payload: its framing, a longer subject and two headers."""
_WRONG_SEQUENCE = 10071
_EVENT_DOTS, _WAKE_DOTS = 5, 6


async def migrate(session: Session) -> None:
    """No process of an earlier release may be running. One that starts later refuses the log."""
    stream = await session.room.refresh()
    about = Description.of(stream)
    if about.is_current:
        return
    logger.info("migrating the log to format %d: %d messages", FORMAT, stream.state.messages)
    if (end := about.migrates_up_to) is None:
        end = stream.state.last_seq
        await _describe(session, Description(FORMAT, about.id, end))
    while await _move_some(session, end):
        pass
    await _describe(session, Description(FORMAT, about.id))
    logger.info("the log is migrated")


async def _move_some(session: Session, end: int) -> bool:
    """Returns whether any were left."""
    state = (await session.room.refresh()).state
    if state.first_seq > end:  # If another process has finished, the log may never be still again.
        return False
    last = state.last_seq
    done = await _last_moved(session, end, last)
    await _purge(session, done)
    free = session.room.limit - (await session.room.refresh()).state.bytes
    batch = await _oldest(session, done, end, min(free, _BATCH_BYTES))
    if (await session.room.refresh()).state.last_seq != last:
        # Another process is at it too, and may have purged what we were reading.
        await asyncio.sleep(random.random())
        return True
    if not batch:
        await _purge(session, end)
        return False
    if _size(batch[0]) > free:
        raise SetupError(
            "the log is too full to be migrated: start this process with a larger --log-max-bytes"
        )
    acks = []
    for number, message in enumerate(batch):
        headers = {
            _ID: f"{_REPEATS}{message.sequence}",
            "Nats-Expected-Last-Sequence": str(last + number),
        }
        acks.append(
            await session.acks.publish(_subject(session, message), message.payload, headers)
        )
    for verdict in await asyncio.gather(*acks):
        if isinstance(verdict, LogUnavailable):
            if verdict.code != _WRONG_SEQUENCE:
                raise verdict
            await asyncio.sleep(random.random())  # Another process is at it too.
            break
    return True


async def _last_moved(session: Session, end: int, last: int) -> int:
    """The sequence number that it had before."""
    for sequence in range(last, end, -1):
        try:
            with translated_errors():
                message = await session.jetstream.get_msg(session.stream, sequence)
        except LogUnavailable as error:
            if error.code != MESSAGE_NOT_FOUND:
                raise
            continue
        if (name := (message.headers or {}).get(_ID, "")).startswith(_REPEATS):
            return int(name.removeprefix(_REPEATS))
    return 0


async def _oldest(session: Session, after: int, end: int, room: float) -> list[Message]:
    """As many as fit, and one at least. Nothing reads the wake messages of format 1."""
    batch: list[Message] = []
    async with (
        reading(session, session.subjects.everything, after=after) as reader,
        aclosing(reader.backlog()) as messages,
    ):
        async for message in messages:
            if message.sequence > end or len(batch) == _BATCH or (batch and _size(message) > room):
                break
            if message.subject.count(".") != _WAKE_DOTS:
                batch.append(message)
                room -= _size(message)
    return batch


def _size(message: Message) -> int:
    return len(message.subject) + len(message.payload) + _OVERHEAD


def _subject(session: Session, message: Message) -> str:
    """Each event goes to its own bucket. The watcher then moves the children to their owners'."""
    if message.subject.count(".") != _EVENT_DOTS:
        return message.subject
    try:
        return Subjects(session.subjects.installation).of(PackedEvent.of(message.payload).key)
    except UnreadableRecord:
        return message.subject


async def _purge(session: Session, up_to: int) -> None:
    if up_to:
        await call(session.client, f"STREAM.PURGE.{session.stream}", {"seq": up_to + 1}, within=20)


async def _describe(session: Session, about: Description) -> None:
    # As the server gives it, since the client's model drops the fields of newer servers.
    config = (await call(session.client, f"STREAM.INFO.{session.stream}", {}))["config"]
    changed = config | {"description": str(about)}
    await call(session.client, f"STREAM.UPDATE.{session.stream}", changed)
