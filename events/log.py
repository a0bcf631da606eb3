"""The stream that holds the log, and a session on it that lasts while both stay the same."""

import asyncio
import json
import secrets
from collections.abc import Awaitable
from dataclasses import dataclass

from nats.aio.client import Client
from nats.js import JetStreamContext, api

from wakeline import tasks
from wakeline.backoff import RECONNECT
from wakeline.errors import SetupError
from wakeline.events import connection
from wakeline.events.acks import Acks
from wakeline.events.connection import LogUnavailable, NatsAddress, translated_errors
from wakeline.events.envelope import FORMAT, Checkpoint, UnreadableRecord, unpack
from wakeline.events.subjects import Subjects, log_stream
from wakeline.health import Health
from wakeline.identity import Kind

DEFAULT_PARTITIONS = 32
EVENTS_PER_OBJECT = 64

_CHECK_EVERY = 1
_HEADER_ROOM = 4096
_STREAM_NOT_FOUND = 10059
_MESSAGE_NOT_FOUND = 10037
_NO_SPACE = 10047


@dataclass(frozen=True)
class LogSettings:
    address: NatsAddress
    installation: str = "wakeline"
    partitions: int | None = None
    """`None` takes the number that the log records."""
    replicas: int = 1
    max_bytes: int = 2**30


@dataclass(frozen=True, slots=True)
class Message:
    subject: str
    sequence: int
    payload: bytes


async def stream_info(jetstream: JetStreamContext, stream: str) -> api.StreamInfo | None:
    try:
        with translated_errors():
            return await jetstream.stream_info(stream)
    except LogUnavailable as error:
        if error.code == _STREAM_NOT_FOUND:
            return None
        raise


async def ensure_stream(
    jetstream: JetStreamContext, config: api.StreamConfig, *, size_flag: str
) -> api.StreamInfo:
    """The stream of that name as it is, or else a new one."""
    name = str(config.name)
    if found := await stream_info(jetstream, name):
        return found
    try:
        with translated_errors():
            return await jetstream.add_stream(config)
    except LogUnavailable as error:
        # NATS has more than one error for the loser of a race, so look instead of matching them.
        if found := await stream_info(jetstream, name):
            return found
        hint = f": lower {size_flag}, or give NATS more disk" * (error.code == _NO_SPACE)
        raise LogUnavailable(f"cannot create the stream {name}: {error}{hint}") from None


def partitions_of(stream: api.StreamInfo) -> int:
    """Raises unless it is a log that this version can use."""
    try:
        about = json.loads(stream.config.description or "")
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

    def __init__(self, client: Client, stream: str, subjects: Subjects, lost: asyncio.Event):
        self.client, self.stream, self.subjects, self.lost = client, stream, subjects, lost
        self.jetstream, self.acks = client.jetstream(timeout=3), Acks(client)
        self.max_payload = client.max_payload - _HEADER_ROOM
        """Past the server's limit, which counts the headers too, it ends the connection."""

    async def run(self, work: Awaitable[None]) -> None:
        """Do the work, or raise as soon as the session is lost."""
        await tasks.race(work, self._until_lost())

    async def append(self, subject: str, payload: bytes, *, after: int, id: str) -> int:
        """Append, provided that the subject's newest message is still the one at `after`."""
        headers = {"Nats-Expected-Last-Subject-Sequence": str(after), "Nats-Msg-Id": id}
        return await self.add(subject, payload, headers)

    async def newest(self, subject: str) -> Message | None:
        try:
            with translated_errors():
                found = await self.jetstream.get_last_msg(self.stream, subject)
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
        return await stream_info(self.jetstream, stream)

    async def erase(self, sequence: int) -> None:
        """By sequence, never by purge: a purge makes readers see duplicates and stale versions."""
        request = json.dumps({"seq": sequence, "no_erase": True}).encode()
        with translated_errors():
            await self.client.request(f"$JS.API.STREAM.MSG.DELETE.{self.stream}", request, 3)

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
            session = Session(client, self._stream, subjects, lost)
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
            limit = stream.config.max_bytes or 0
            self.fullness = stream.state.bytes / limit if limit > 0 else 0
            await asyncio.sleep(_CHECK_EVERY)
            with translated_errors():
                now = await session.jetstream.stream_info(self._stream)
            replaced = now.config.description != stream.config.description
            if replaced or now.state.last_seq < stream.state.last_seq:
                return
            stream = now

    async def _open_stream(self, client: Client) -> api.StreamInfo:
        jetstream = client.jetstream(timeout=3)
        if self._visiting:
            if found := await stream_info(jetstream, self._stream):
                return found
            raise LogUnavailable(f"NATS has no stream {self._stream}: check --installation")
        return await ensure_stream(jetstream, self._new_stream(), size_flag="--log-max-bytes")

    def _new_stream(self) -> api.StreamConfig:
        partitions = self.partitions or DEFAULT_PARTITIONS
        about = {"format": FORMAT, "partitions": partitions, "id": secrets.token_hex(8)}
        return api.StreamConfig(
            name=self._stream,
            description=json.dumps(about),
            subjects=[f"{self.settings.installation}.>"],
            max_msgs_per_subject=EVENTS_PER_OBJECT,
            max_bytes=self.settings.max_bytes,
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
