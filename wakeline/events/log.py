"""The stream that holds the log: creating it, migrating it, and keeping a session on it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from nats.js import api

from wakeline._internal.support import tasks
from wakeline._internal.support.backoff import RECONNECT
from wakeline._internal.support.health import Health
from wakeline.errors import SetupError
from wakeline.events import connection, migration
from wakeline.events.connection import Connection, LogUnavailable, NatsAddress
from wakeline.events.description import Description
from wakeline.events.session import Session
from wakeline.events.streams import Limit, ensure_stream, stream_info
from wakeline.events.subjects import Subjects, log_stream

DEFAULT_MAX_BYTES = 2**30
EVENTS_PER_OBJECT = 64

_CHECK_EVERY = 1
_RETRY_AFTER = 0.25


@dataclass(frozen=True)
class LogSettings:
    address: NatsAddress
    installation: str = "wakeline"
    replicas: int = 1
    max_bytes: int | None = None
    """`None` leaves the limit of an existing log as it is."""


class Log:
    """Keeps a session open for as long as `run` runs, and creates the stream when it is missing."""

    def __init__(self, settings: LogSettings, health: Health, *, visiting: bool = False) -> None:
        """A visitor creates no stream, and fails rather than waits if there is none at first."""
        self.settings, self._health, self._visiting = settings, health, visiting
        self._stream = log_stream(settings.installation)
        self.has_opened = False
        self.stand_by: Callable[[Session], Awaitable[None]] | None = None
        """It comes before the first session, and before a migration."""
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
                if self._visiting and not self.has_opened:
                    raise SetupError(str(error)) from None
                failures += 1
                self._health.fail("nats", str(error))
                await asyncio.sleep(min(RECONNECT.delay(failures), 2))

    async def _hold_session(self) -> None:
        lost = asyncio.Event()
        client = await connection.connect(self.settings.address, lost)
        try:
            stream = await self._open_stream(client)
            about = Description.of(stream)
            subjects = Subjects(self.settings.installation, has_buckets=about.format > 1)
            session = Session(client, stream, subjects, lost)
            await session.acks.subscribe()
            if not await self._prepare(session, about):
                return
            self._session.set_result(session)
            self.has_opened = True
            self._health.ok("nats")
            try:
                await tasks.race(lost.wait(), self._until_replaced(session, stream))
            finally:
                self._retire(session)
        finally:
            lost.set()
            await connection.close(client)

    async def _prepare(self, session: Session, about: Description) -> bool:
        """Returns whether the session can be used. After a migration, it takes a new one."""
        if self._visiting:
            if about.migrates_up_to is not None:
                raise LogUnavailable(
                    "the log is being migrated: try again once a watcher or a worker is ready"
                )
            return True
        if self.stand_by and not (self.has_opened and about.is_current):
            self._health.ok("nats")
            await session.run(self.stand_by(session))
        if not about.is_current:
            await session.run(migration.migrate(session))
        return about.is_current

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
        return api.StreamConfig(
            name=self._stream,
            description=str(Description.new()),
            subjects=[f"{self.settings.installation}.>"],
            max_msgs_per_subject=EVENTS_PER_OBJECT,
            max_bytes=self.settings.max_bytes or DEFAULT_MAX_BYTES,
            discard=api.DiscardPolicy.NEW,  # An object's newest state must never make room.
            num_replicas=self.settings.replicas,
            duplicate_window=30,
        )
