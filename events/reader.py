"""Reading the log in order, through an ephemeral pull consumer without acknowledgements.

The client's `fetch` does the pulling. What it cannot tell us is whether a quiet consumer is idle,
gone or behind, so only the server decides that a backlog is whole. Its count of pending messages
is not enough for that: it falls for each erased message, even one that it never included.

A reader never repairs itself. On silence or a gap it raises, and its owner starts over. (The
client's ordered consumer forgets its place after a restart, and a durable one breaks order when
it changes hands.)
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from nats.aio.msg import Msg
from nats.js import JetStreamContext, api

from wakeline.events.connection import LogUnavailable, translated_errors
from wakeline.events.log import Message, Session

_MAX_BATCH = 96
"""A worker has a reader for each partition. Its pings and acknowledgements wait behind them all."""
_MAX_BATCH_BYTES = 60 * 2**20
"""NATS disconnects a client for which it has more than 64 MiB waiting."""
_USUAL_BATCH_BYTES = 8 * 2**20
"""`fetch` takes a count and no size, so this goes by the largest message so far."""
_BACKLOG_WAIT = 1
_IDLE_WAIT = 4
_CREATE_WITHIN = (1.5, 1.5, 1.5, 3, 6, 20)
_LOST = "a message was lost on its way from NATS"


class Reader:
    def __init__(
        self,
        session: Session,
        consumer: api.ConsumerInfo,
        subscription: JetStreamContext.PullSubscription,
        after: int,
    ) -> None:
        self._client, self._subscription = session.client, subscription
        self._newest = partial(
            session.newest, consumer.config.filter_subject or "", consumer.stream_name
        )
        self._position = after
        self._pulls = f"$JS.API.CONSUMER.MSG.NEXT.{consumer.stream_name}.{consumer.name}"
        self._batch = max(1, min(_MAX_BATCH, _MAX_BATCH_BYTES // session.client.max_payload))
        self._largest = 0
        self._received = 0
        self._sent = 0
        """How many messages the server had sent us, when we last asked it."""
        self.pending = consumer.num_pending or 0
        """How many messages the server had left for us, when it last said."""

    async def backlog(self) -> AsyncIterator[Message]:
        """What is there already."""
        end = await self._last_sequence()
        while self.pending or self._received < self._sent or self._position < end:
            messages = await self._fetch(_BACKLOG_WAIT)
            for message in messages:
                yield message
            if not messages:  # The last one may have been erased meanwhile.
                end = await self._last_sequence()

    async def newest_per_subject(self) -> dict[str, Message]:
        """The backlog, folded: the server may send more than one message of a subject."""
        return {message.subject: message async for message in self.backlog()}

    async def follow(self) -> AsyncIterator[Message]:
        while True:
            for message in await self._fetch(_IDLE_WAIT):
                yield message

    async def _last_sequence(self) -> int:
        newest = await self._newest()
        return newest.sequence if newest else 0

    async def _fetch(self, wait: float) -> list[Message]:
        # Never more than is known to be there, or `fetch` may hold it back to fill its batch.
        fitting = _USUAL_BATCH_BYTES // (self._largest or self._client.max_payload)
        count = max(1, min(self.pending, self._batch, fitting))
        with translated_errors():
            try:
                fetched = await self._subscription.fetch(count, timeout=wait)
            except TimeoutError:
                await self._explain_silence()
                return []
        return [self._take(each) for each in fetched]

    async def _explain_silence(self) -> None:
        if denial := self._client.denial_of(self._pulls):
            raise denial
        if self._received < self._sent and not self._subscription.pending_msgs:
            raise LogUnavailable(_LOST)
        consumer = await self._subscription.consumer_info()
        self.pending = consumer.num_pending or 0
        self._sent = consumer.delivered.consumer_seq if consumer.delivered else 0

    def _take(self, message: Msg) -> Message:
        metadata = message.metadata
        self._received += 1
        if metadata.sequence.consumer != self._received:
            raise LogUnavailable(_LOST)
        self.pending, self._position = metadata.num_pending, metadata.sequence.stream
        self._largest = max(self._largest, len(message.data), 1)
        return Message(message.subject, metadata.sequence.stream, message.data)


@asynccontextmanager
async def reading(
    session: Session,
    subjects: str,
    *,
    after: int | None = None,
    stream: str | None = None,
    payloads: bool = True,
) -> AsyncIterator[Reader]:
    """From the newest message of each subject on, or from `after` a sequence number."""
    policy, stream = api.DeliverPolicy, stream or session.stream
    config = api.ConsumerConfig(
        filter_subject=subjects,
        deliver_policy=policy.LAST_PER_SUBJECT if after is None else policy.BY_START_SEQUENCE,
        opt_start_seq=None if after is None else after + 1,
        ack_policy=api.AckPolicy.NONE,
        headers_only=not payloads,
        inactive_threshold=30,
        num_replicas=1,
        mem_storage=True,
    )
    with translated_errors():
        consumer = await _add_consumer(session, stream, config)
        subscription = await session.jetstream.pull_subscribe_bind(consumer.name, stream)
    try:
        yield Reader(session, consumer, subscription, after or 0)
    finally:
        with suppress(LogUnavailable), translated_errors():
            await subscription.unsubscribe()
            # We wait for no answer, but the server ignores a request without a reply subject.
            delete = f"$JS.API.CONSUMER.DELETE.{stream}.{consumer.name}"
            await session.client.publish(delete, reply=session.client.new_inbox())


async def first_unread(session: Session) -> float:
    """The sequence number of the oldest message that some reader of the log may still need."""
    consumers: list[api.ConsumerInfo] = []
    with translated_errors():
        while page := await session.jetstream.consumers_info(session.stream, len(consumers)):
            consumers += page
    behind = (each.delivered for each in consumers if each.num_pending)
    return min((each.stream_seq + 1 for each in behind if each), default=float("inf"))


async def _add_consumer(
    session: Session, stream: str, config: api.ConsumerConfig
) -> api.ConsumerInfo:
    """Quick tries first: a cluster may choose a server that is down. A large log needs longer."""
    for timeout in _CREATE_WITHIN:
        with suppress(TimeoutError):
            return await session.jetstream.add_consumer(stream, config, timeout=timeout)
    raise TimeoutError
