"""Reading the log in order, through an ephemeral pull consumer without acknowledgements.

A pull stays open until it has brought its batch or has expired. The client's `fetch` would send one
for nearly every message of a quiet partition, and start a task for each message.

Nothing is concluded from how a pull ends. Each message must follow the one before, and only the
server decides that a backlog is whole. Its count of pending messages is not enough for that: it
falls for each erased message, even one that it never included.

A reader never repairs itself. On silence or a gap it raises, and its owner starts over. (The
client's ordered consumer forgets its place after a restart, and a durable one breaks order when
it changes hands.)
"""

import asyncio
import itertools
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import datetime

import orjson
from nats.aio.subscription import Subscription
from nats.js import api

from wakeline._internal.objects.documents import Json
from wakeline.events.connection import NO_ANSWER, LogUnavailable, translated_errors
from wakeline.events.session import Message, Session
from wakeline.events.streams import call

_MAX_BATCH = 96
"""A worker has a reader for each partition. Its pings and acknowledgements wait behind them all."""
_MAX_BATCH_BYTES = 60 * 2**20
"""NATS disconnects a client for which it has more than 64 MiB waiting."""
_USUAL_BATCH_BYTES = 8 * 2**20
"""This goes by the largest message so far."""
_BACKLOG_WAIT = 1
_IDLE_WAIT = 4
_LATE_BY = 0.5
_CATCHING_UP_EVERY = 0.05
_TOKENS_WITHOUT_DOMAIN = 9
_CREATE_WITHIN = (1.5, 1.5, 1.5, 3, 6, 20)
_TOO_MANY_CONSUMERS = 10026
_LOST = "a message was lost on its way from NATS"


@dataclass(slots=True)
class _Pull:
    reply: str
    wanted: int
    timer: asyncio.TimerHandle
    has_ended: bool = False


class Reader:
    def __init__(self, session: Session, created: Json, after: int) -> None:
        self._session = session
        # The server fills in its own limit, and refuses a larger pull. The client's model drops it.
        self._max_batch: int = min(created["config"].get("max_batch") or _MAX_BATCH, _MAX_BATCH)
        self._consumer = consumer = api.ConsumerInfo.from_response(created)
        self._loop = asyncio.get_running_loop()
        self._inbox = session.client.new_inbox()
        self._subscription: Subscription
        self._pulls = f"$JS.API.CONSUMER.MSG.NEXT.{consumer.stream_name}.{consumer.name}"
        self._pull_numbers = itertools.count()
        self._pull: _Pull | None = None
        self._arrived: list[tuple[str, str, bytes]] = []
        self._news = asyncio.Event()
        self._taker: Callable[[Message], None] | None = None
        self._failure: Exception | None = None
        self._largest = 0
        self._position = after
        self._handed_out = after
        """A batch moves the position at once, and this only as each message is passed on."""
        self._received = 0
        self._sent = 0
        """How many messages the server had sent us, when we last asked it."""
        self.pending = consumer.num_pending or 0
        """How many messages the server had left for us, when it last said."""

    async def open(self) -> None:
        subjects = f"{self._inbox}.*"
        self._subscription = await self._session.client.listen(subjects, self._receive)

    async def close(self) -> None:
        self._forget_pull()
        await self._subscription.unsubscribe()
        # We wait for no answer, but the server ignores a request without a reply subject.
        delete = f"$JS.API.CONSUMER.DELETE.{self._consumer.stream_name}.{self._consumer.name}"
        await self._session.client.publish(delete, reply=self._inbox)

    async def backlog(self) -> AsyncGenerator[Message, None]:
        """What is there already."""
        end = await self._last_sequence()
        while self.pending or self._received < self._sent or self._position < end:
            messages = await self._fetch(_BACKLOG_WAIT)
            for message in messages:
                self._handed_out = message.sequence
                yield message
            if not messages:  # The last one may have been erased meanwhile.
                end = await self._last_sequence()

    async def until_at_the_end(self) -> None:
        """While another task follows: return once it has taken what is there now."""
        end = await self._last_sequence()
        while (self._position if self._taker else self._handed_out) < end:
            await asyncio.sleep(_CATCHING_UP_EVERY)
            end = min(end, await self._last_sequence())  # The last one may have been erased.

    async def follow(self) -> AsyncIterator[Message]:
        while True:
            for message in await self._fetch(_IDLE_WAIT):
                self._handed_out = message.sequence
                yield message

    async def pass_on(self, take: Callable[[Message], None]) -> None:
        """As `follow`, but no task is woken for a message. What `take` raises is raised here."""
        for message in self._drain():
            take(message)
        self._taker = take
        try:
            while True:
                await self._fetch(_IDLE_WAIT)
        finally:
            self._taker = None

    async def _last_sequence(self) -> int:
        subjects = self._consumer.config.filter_subject or ""
        newest = await self._session.newest(subjects, self._consumer.stream_name)
        return newest.sequence if newest else 0

    async def _fetch(self, wait: float) -> list[Message]:
        """It is empty if a pull has ended without its batch."""
        while not self._arrived:
            self._news.clear()
            if self._failure:
                raise self._failure
            if self._pull is None:
                await self._send_pull(wait)
            elif self._pull.has_ended:
                self._forget_pull()
                await self._explain_silence()
                return []
            await self._news.wait()
        return self._drain()

    def _drain(self) -> list[Message]:
        arrived, self._arrived = self._arrived, []
        return [self._take(*each) for each in arrived]

    async def _send_pull(self, wait: float) -> None:
        max_payload = self._session.client.max_payload
        fitting = _USUAL_BATCH_BYTES // (self._largest or max_payload)
        count = max(1, min(self._max_batch, _MAX_BATCH_BYTES // max_payload, fitting))
        reply = f"{self._inbox}.{next(self._pull_numbers)}"
        # A consumer that is gone says nothing, not even that the pull has expired.
        self._pull = _Pull(reply, count, self._loop.call_later(wait + _LATE_BY, self._end_pull))
        request = orjson.dumps({"batch": count, "expires": int(wait * 10**9)})
        await self._session.client.send(self._pulls, request, reply)

    def _receive(self, subject: str, reply: str, payload: bytes) -> None:
        if not reply:  # A status.
            if self._pull and subject == self._pull.reply:
                self._end_pull()
            return
        if self._taker is None:
            self._arrived.append((subject, reply, payload))
            self._news.set()
        elif self._failure is None:
            try:
                self._taker(self._take(subject, reply, payload))
            except Exception as error:
                self._failure = error
                self._news.set()
        if self._pull:
            self._pull.wanted -= 1
            if not self._pull.wanted:
                self._forget_pull()
                self._news.set()

    def _end_pull(self) -> None:
        assert self._pull is not None
        self._pull.has_ended = True
        self._news.set()

    def _forget_pull(self) -> None:
        if self._pull:
            self._pull.timer.cancel()
        self._pull = None

    async def _explain_silence(self) -> None:
        if denial := self._session.client.denial_of(self._pulls):
            raise denial
        if self._received < self._sent:
            raise LogUnavailable(_LOST)
        operation = f"CONSUMER.INFO.{self._consumer.stream_name}.{self._consumer.name}"
        consumer = await call(self._session.client, operation, {})
        self.pending = consumer["num_pending"]
        self._sent = consumer["delivered"]["consumer_seq"]

    def _take(self, subject: str, reply: str, payload: bytes) -> Message:
        # The client's `metadata` reads the same tokens, at several times the cost.
        tokens = reply.split(".")
        first = 5 if len(tokens) == _TOKENS_WITHOUT_DOMAIN else 7
        in_stream, in_consumer, _, pending = tokens[first : first + 4]
        self._received += 1
        if int(in_consumer) != self._received:
            raise LogUnavailable(_LOST)
        self.pending = int(pending)
        self._position = int(in_stream)
        self._largest = max(self._largest, len(payload), 1)
        return Message(subject, self._position, payload)


@asynccontextmanager
async def reading(
    session: Session,
    subjects: str,
    *,
    after: int | None = None,
    since: datetime | None = None,
    stream: str | None = None,
    payloads: bool = True,
) -> AsyncIterator[Reader]:
    """From the newest message of each subject on, `after` a sequence number, or `since` a time.

    With `since`, use `follow`: `backlog` would wait for a message from before that time.
    """
    stream = stream or session.stream
    policy = api.DeliverPolicy.LAST_PER_SUBJECT
    if after is not None:
        policy = api.DeliverPolicy.BY_START_SEQUENCE
    elif since is not None:
        policy = api.DeliverPolicy.BY_START_TIME
    config = api.ConsumerConfig(
        filter_subject=subjects,
        deliver_policy=policy,
        opt_start_time=since,
        opt_start_seq=None if after is None else after + 1,
        ack_policy=api.AckPolicy.NONE,
        headers_only=not payloads,
        inactive_threshold=30,
        num_replicas=1,
        mem_storage=True,
    )
    with translated_errors():
        reader = Reader(session, await _add_consumer(session, stream, config), after or 0)
        await reader.open()
    try:
        yield reader
    finally:
        with suppress(LogUnavailable), translated_errors():
            await reader.close()


async def first_unread(session: Session) -> float:
    """The sequence number of the oldest message that some reader of the log may still need."""
    consumers: list[api.ConsumerInfo] = []
    with translated_errors():
        while page := await session.jetstream.consumers_info(session.stream, len(consumers)):
            consumers += page
    behind = (each.delivered for each in consumers if each.num_pending)
    return min((each.stream_seq + 1 for each in behind if each), default=float("inf"))


async def _add_consumer(session: Session, stream: str, config: api.ConsumerConfig) -> Json:
    """Quick tries first: a cluster may choose a server that is down. A large log needs longer."""
    operation = f"CONSUMER.CREATE.{stream}"
    request = {"stream_name": stream, "config": config.as_dict()}
    for within in _CREATE_WITHIN:
        try:
            return await call(session.client, operation, request, within)
        except LogUnavailable as error:
            if error.code == _TOO_MANY_CONSUMERS:
                remedy = "raise max_consumers in NATS, as docs/how-to/nats-and-store.md says"
                raise LogUnavailable(f"{error}: {remedy}", error.code) from None
            if str(error) != NO_ANSWER:
                raise
    raise LogUnavailable(NO_ANSWER)
