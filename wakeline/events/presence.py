"""Whether a process still has its connection to NATS.

It subscribes to a subject of its own. When it dies, the kernel closes its socket, and NATS answers
"no responders" on that subject at once. One that hangs or is cut off keeps its subscription.
"""

import asyncio
import enum
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from nats.aio.msg import Msg
from nats.errors import NoRespondersError

from wakeline.events.connection import LogUnavailable, translated_errors
from wakeline.events.session import Session

_ANSWER_WITHIN = 0.25


class Presence(enum.Enum):
    ANSWERS = enum.auto()
    SILENT = enum.auto()
    GONE = enum.auto()


@asynccontextmanager
async def answering(
    session: Session, name: str, on_nudge: Callable[[], None] = lambda: None
) -> AsyncIterator[None]:
    async def reply(message: Msg) -> None:
        if message.reply:
            await session.client.publish(message.reply, b"")
        else:
            on_nudge()

    with translated_errors():
        subscription = await session.client.subscribe(session.subjects.presence(name), cb=reply)
    try:
        yield
    finally:
        with suppress(LogUnavailable), translated_errors():
            await subscription.unsubscribe()


async def ask(session: Session, name: str) -> Presence:
    with translated_errors():
        try:
            # The request's own timeout does not cover the wait for a full buffer to drain.
            async with asyncio.timeout(_ANSWER_WITHIN):
                await session.client.request(session.subjects.presence(name))
        except NoRespondersError:
            return Presence.GONE
        except TimeoutError:
            return Presence.SILENT
    return Presence.ANSWERS


async def nudge(session: Session, name: str) -> None:
    """Call that process's `on_nudge`, if it is there."""
    with translated_errors():
        async with asyncio.timeout(_ANSWER_WITHIN):
            await session.client.send(session.subjects.presence(name), b"", reply="")
