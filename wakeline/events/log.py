"""The stream that holds the log, and a session on it that lasts while both stay the same."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import msgspec
import orjson
from nats.js import api

from wakeline._internal.objects.identity import Kind
from wakeline._internal.support import tasks
from wakeline._internal.support.backoff import RECONNECT
from wakeline._internal.support.health import Health
from wakeline.errors import SetupError
from wakeline.events import connection
from wakeline.events.acks import Acks
from wakeline.events.connection import Connection, LogUnavailable, NatsAddress, translated_errors
from wakeline.events.envelope import FORMAT, Checkpoint, UnreadableRecord, unpack
from wakeline.events.room import Room
from wakeline.events.streams import Limit, call, ensure_stream, stream_info
from wakeline.events.subjects import Subjects, log_stream

DEFAULT_PARTITIONS = 32
DEFAULT_MAX_BYTES = 2**30
EVENTS_PER_OBJECT = 64

_CHECK_EVERY = 1
_RETRY_AFTER = 0.25
_HEADER_ROOM = 4096
_MESSAGE_NOT_FOUND = 10037
_SEQUENCE_NOT_FOUND = 10043
_ERASED_ALREADY = ("no message found", "message not found", "stream store EOF")


class SessionLost(LogUnavailable):
    """The connection has ended, or the stream is another. `Log` itself reports that."""


class EraseRefused(LogUnavailable):
    """NATS has said that it will not: the message is still there."""


@dataclass(frozen=True)
class LogSettings:
    address: NatsAddress
    installation: str = "wakeline"
    partitions: int | None = None
    """`None` takes the number that the log records."""
    replicas: int = 1
    max_bytes: int | None = None
    """`None` leaves the limit of an existing log as it is."""


class Message(msgspec.Struct, frozen=True, gc=False):
    subject: str
    sequence: int
    payload: bytes


def partitions_of(stream: api.StreamInfo) -> int:
    """Raises unless it is a log that this version can use."""
    try:
        about = orjson.loads(stream.config.description or "")
        version, partitions = about["format"], int(about["partitions"])
    except (ValueError, KeyError, TypeError):
        raise SetupError(
            f"the stream {stream.config.name} is not Wakeline's: choose another --installation"
        ) from None
    if version != FORMAT:
        raise SetupError(f"the log has format {version}, which is newer: upgrade Wakeline")
    return partitions


class Session:
    """Sequence numbers mean something within one session only."""

    def __init__(
        self, client: Connection, stream: api.StreamInfo, subjects: Subjects, lost: asyncio.Event
    ) -> None:
        self.client, self.subjects, self.lost = client, subjects, lost
        self.stream = str(stream.config.name)
        self.jetstream, self.acks = client.jetstream(timeout=3), Acks(client)
        self.room = Room(stream, self._own_stream)

    @property
    def max_payload(self) -> int:
        """Past the server's limit, which counts the headers too, it ends the connection."""
        return self.client.max_payload - _HEADER_ROOM

    async def run(self, work: Awaitable[None]) -> None:
        """Do the work, or raise as soon as the session is lost."""
        try:
            await tasks.race(work, self._until_lost())
        except LogUnavailable as error:
            if self.lost.is_set():
                raise SessionLost(str(error)) from None
            raise

    async def newest(self, subject: str, stream: str | None = None) -> Message | None:
        """`subject` may have wildcards."""
        try:
            with translated_errors():
                found = await self.jetstream.get_last_msg(stream or self.stream, subject)
        except LogUnavailable as error:
            if error.code == _MESSAGE_NOT_FOUND:
                return None
            raise
        return Message(subject, found.seq or 0, found.data or b"")

    async def add(self, subject: str, payload: bytes, headers: dict[str, str] | None = None) -> int:
        """Append where order does not matter."""
        verdict = await (await self.acks.publish(subject, payload, headers))
        if isinstance(verdict, LogUnavailable):
            raise verdict
        return verdict

    async def checkpoint(self, cluster: str, kind: Kind) -> Checkpoint | None:
        message = await self.newest(self.subjects.checkpoint(cluster, kind))
        try:
            return Checkpoint(**unpack(message.payload)) if message else None
        except (UnreadableRecord, TypeError):
            return None

    async def stream_info(self, stream: str) -> api.StreamInfo | None:
        return await stream_info(self.client, stream)

    async def erase(self, sequence: int) -> None:
        """By sequence, never by purge: a purge makes readers see duplicates and stale versions."""
        try:
            await call(
                self.client, f"STREAM.MSG.DELETE.{self.stream}", {"seq": sequence, "no_erase": True}
            )
        except LogUnavailable as error:
            if error.code is None:
                raise
            if error.code != _SEQUENCE_NOT_FOUND and str(error) not in _ERASED_ALREADY:
                raise EraseRefused(f"NATS refuses to erase from {self.stream}: {error}") from None

    async def _own_stream(self) -> api.StreamInfo:
        with translated_errors():
            return await self.jetstream.stream_info(self.stream)

    async def _until_lost(self) -> None:
        await self.lost.wait()
        raise LogUnavailable("the connection or the stream has changed")


class Log:
    """Keeps a session open for as long as `run` runs, and creates the stream when it is missing."""

    def __init__(self, settings: LogSettings, health: Health, *, visiting: bool = False) -> None:
        """A visitor creates no stream, and fails rather than waits if there is none at first."""
        self.settings, self._health, self._visiting = settings, health, visiting
        self._stream = log_stream(settings.installation)
        self.partitions = settings.partitions
        """Unknown until the first session, unless it was given."""
        self.fullness = 0.0
        self._session: asyncio.Future[Session] = asyncio.get_running_loop().create_future()
        health.expect("nats")

    @property
    def working(self) -> bool:
        return "nats" not in self._health.problems

    async def session(self) -> Session:
        while (session := await asyncio.shield(self._session)).lost.is_set():
            self._retire(session)
        return session

    async def in_each_session(
        self,
        work: Callable[[Session], Awaitable[None]],
        *,
        failed: Callable[[LogUnavailable], None] = lambda error: None,
        retry_after: float = _RETRY_AFTER,
    ) -> None:
        """For good: the work starts over whenever it ends, NATS fails it or the session is lost."""
        while True:
            session = await self.session()
            try:
                await session.run(work(session))
            except LogUnavailable as error:
                failed(error)
                await asyncio.sleep(retry_after)

    async def run(self) -> None:
        failures = 0
        while True:
            try:
                await self._hold_session()
                failures = 0
            except LogUnavailable as error:
                if self._visiting and self.partitions is None:
                    raise SetupError(str(error)) from None
                failures += 1
                self._health.fail("nats", str(error))
                await asyncio.sleep(min(RECONNECT.delay(failures), 2))

    async def _hold_session(self) -> None:
        lost = asyncio.Event()
        client = await connection.connect(self.settings.address, lost)
        try:
            stream = await self._open_stream(client)
            subjects = Subjects(self.settings.installation, self._agree_on_partitions(stream))
            session = Session(client, stream, subjects, lost)
            await session.acks.subscribe()
            self._session.set_result(session)
            self._health.ok("nats")
            try:
                await tasks.race(lost.wait(), self._until_replaced(session, stream))
            finally:
                self._retire(session)
        finally:
            lost.set()
            await connection.close(client)

    def _retire(self, session: Session) -> None:
        if self._session.done() and self._session.result() is session:
            self._session = asyncio.get_running_loop().create_future()

    async def _until_replaced(self, session: Session, stream: api.StreamInfo) -> None:
        """Return when the stream is another one, or an older copy of itself."""
        while True:
            self.fullness = stream.state.bytes / session.room.limit
            await asyncio.sleep(_CHECK_EVERY)
            now = await session.room.refresh()
            replaced = now.config.description != stream.config.description
            if replaced or now.state.last_seq < stream.state.last_seq:
                return
            stream = now

    async def _open_stream(self, client: Connection) -> api.StreamInfo:
        if self._visiting:
            if found := await stream_info(client, self._stream):
                return found
            raise LogUnavailable(f"NATS has no stream {self._stream}: check --installation")
        size = Limit("--log-max-bytes", self.settings.max_bytes)
        return await ensure_stream(client, self._new_stream(), size)

    def _new_stream(self) -> api.StreamConfig:
        partitions = self.partitions or DEFAULT_PARTITIONS
        about = {"format": FORMAT, "partitions": partitions, "id": secrets.token_hex(8)}
        return api.StreamConfig(
            name=self._stream,
            description=orjson.dumps(about).decode(),
            subjects=[f"{self.settings.installation}.>"],
            max_msgs_per_subject=EVENTS_PER_OBJECT,
            max_bytes=self.settings.max_bytes or DEFAULT_MAX_BYTES,
            discard=api.DiscardPolicy.NEW,  # An object's newest state must never make room.
            num_replicas=self.settings.replicas,
            duplicate_window=30,
        )

    def _agree_on_partitions(self, stream: api.StreamInfo) -> int:
        partitions = partitions_of(stream)
        if self.partitions not in (None, partitions):
            raise SetupError(
                f"the log has {partitions} partitions, and this process {self.partitions}: "
                "restart it without --partitions, or stop everything and delete the stream "
                f"{self._stream}, which is then rebuilt"
            )
        self.partitions = partitions
        return partitions
