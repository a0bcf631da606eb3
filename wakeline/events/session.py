"""A connection to the log's stream, which lasts while both stay the same."""

import asyncio
from collections.abc import Awaitable

import msgspec
from nats.js import api

from wakeline._internal.objects.identity import Kind
from wakeline._internal.support import tasks
from wakeline.events.acks import Acks
from wakeline.events.connection import Connection, LogUnavailable, translated_errors
from wakeline.events.envelope import Checkpoint, UnreadableRecord, unpack
from wakeline.events.room import Room
from wakeline.events.streams import call, stream_info
from wakeline.events.subjects import Subjects

MESSAGE_NOT_FOUND = 10037

_HEADER_ROOM = 4096
_SEQUENCE_NOT_FOUND = 10043
_ERASED_ALREADY = ("no message found", "message not found", "stream store EOF")


class SessionLost(LogUnavailable):
    """The connection has ended, or the stream is another. `Log` itself reports that."""


class EraseRefused(LogUnavailable):
    """NATS has said that it will not: the message is still there."""


class Message(msgspec.Struct, frozen=True, gc=False):
    subject: str
    sequence: int
    payload: bytes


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
            if error.code == MESSAGE_NOT_FOUND:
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
