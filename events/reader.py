"""Reading the log in order, through an ephemeral pull consumer without acknowledgements.

A reader never repairs itself. On silence or a gap it raises, and its owner starts over. (The
client's ordered consumer forgets its place after a restart, and a durable one breaks order when
it changes hands.)
"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from nats.aio.msg import Msg
from nats.js import api

from wakeline.events.connection import LogUnavailable, translated_errors
from wakeline.events.log import Message, Session

_BATCH = 96
"""A worker has a reader for each partition. Its pings and acknowledgements wait behind them all."""
_BATCH_BYTES = 16 * 2**20
_LINGER = 3
_PATIENCE = 2
_CREATE_WITHIN = (1.5, 1.5, 1.5, 3, 6, 20)
_NOTHING_LEFT = ("404", "408")


class Reader:
    def __init__(self, session: Session, consumer: str, inbox: str) -> None:
        self._client, self._inbox = session.client, inbox
        self._next = f"$JS.API.CONSUMER.MSG.NEXT.{consumer}"
        self._received: asyncio.Queue[Msg] = asyncio.Queue()
        self._delivered = 0
        self.pending = 0
        """How many messages the server had left for us, at the last one that it sent."""

    async def backlog(self) -> AsyncIterator[Message]:
        """What is there already."""
        caught_up = False
        while not caught_up:
            await self._ask({"no_wait": True})
            for _ in range(_BATCH):
                if isinstance(answer := await self._receive(), str):
                    caught_up = answer in _NOTHING_LEFT
                    break
                yield answer

    async def newest_per_subject(self) -> dict[str, Message]:
        """The backlog, folded: the server may send more than one message of a subject."""
        return {message.subject: message async for message in self.backlog()}

    async def follow(self) -> AsyncIterator[Message]:
        while True:
            await self._ask({"expires": _LINGER * 10**9})
            for _ in range(_BATCH):
                if isinstance(answer := await self._receive(), str):
                    break
                yield answer

    async def deliver(self, message: Msg) -> None:
        self._received.put_nowait(message)

    async def _ask(self, options: dict[str, int]) -> None:
        request = json.dumps({"batch": _BATCH, "max_bytes": _BATCH_BYTES, **options})
        with translated_errors():
            await self._client.publish(self._next, request.encode(), reply=self._inbox)

    async def _receive(self) -> Message | str:
        """The next message, or the status that ends a batch."""
        if self._received.empty():
            with translated_errors():
                async with asyncio.timeout(_LINGER + _PATIENCE):
                    message = await self._received.get()
        else:
            message = self._received.get_nowait()
        if not message.reply:
            return self._end_of_batch(message.headers or {})
        # $JS.ACK.<stream>.<consumer>.<tries>.<sequence>.<count>.<time>.<pending>; newer servers
        # may put two more tokens in front of the stream.
        tokens = message.reply.split(".")
        sequence, count, _, pending = tokens[5:9] if len(tokens) == 9 else tokens[7:11]
        self._delivered += 1
        if int(count) != self._delivered:
            raise LogUnavailable("a message was lost on its way from NATS")
        self.pending = int(pending)
        return Message(message.subject, int(sequence), message.data)

    def _end_of_batch(self, headers: dict[str, str]) -> str:
        status, why = headers.get("Status", ""), headers.get("Description", "")
        if status in _NOTHING_LEFT:
            self.pending = 0
        elif "MaxBytes" not in why and "Batch Completed" not in why:
            raise LogUnavailable(f"NATS ended our consumer: {status} {why}".rstrip())
        return status


@asynccontextmanager
async def reading(
    session: Session, subjects: str, *, after: int | None = None, stream: str | None = None
) -> AsyncIterator[Reader]:
    """From the newest message of each subject on, or from `after` a sequence number."""
    policy = api.DeliverPolicy
    config = api.ConsumerConfig(
        filter_subject=subjects,
        deliver_policy=policy.LAST_PER_SUBJECT if after is None else policy.BY_START_SEQUENCE,
        opt_start_seq=None if after is None else after + 1,
        ack_policy=api.AckPolicy.NONE,
        inactive_threshold=30,
        num_replicas=1,
        mem_storage=True,
    )
    client, inbox = session.client, session.client.new_inbox()
    with translated_errors():
        consumer = await _add_consumer(session, stream or session.stream, config)
        reader = Reader(session, consumer, inbox)
        subscription = await client.subscribe(inbox, cb=reader.deliver)
    try:
        yield reader
    finally:
        with suppress(LogUnavailable), translated_errors():
            await subscription.unsubscribe()
            # The server ignores a request without a reply subject.
            delete = f"$JS.API.CONSUMER.DELETE.{consumer}"
            await client.publish(delete, reply=inbox)


async def _add_consumer(session: Session, stream: str, config: api.ConsumerConfig) -> str:
    """Quick tries first: a cluster may choose a server that is down. A large log needs longer."""
    for timeout in _CREATE_WITHIN:
        with suppress(TimeoutError):
            added = await session.jetstream.add_consumer(stream, config, timeout=timeout)
            return f"{stream}.{added.name}"
    raise TimeoutError
