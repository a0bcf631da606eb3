"""The journal: a second stream, with records of reconciles, bounded by age and size.

It never holds up the work. What cannot be written is dropped, and a gap record says so.
"""

import asyncio
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import msgspec
import orjson
from nats.js import api

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key
from wakeline._internal.support.health import Health
from wakeline.events import envelope, gaps
from wakeline.events.connection import LogUnavailable
from wakeline.events.log import DEFAULT_MAX_BYTES, Log
from wakeline.events.session import Session
from wakeline.events.streams import Limit, ensure_stream

_DEFAULT_MAX_AGE = 7 * 86400
_BACKLOG_BYTES = 16 * 2**20
_BATCH = 4096
_GATHER_FOR = 0.3
_RETRY_AFTER = 1


@dataclass(frozen=True)
class JournalSettings:
    """`None` leaves that limit of an existing journal as it is."""

    max_bytes: int | None
    max_age: float | None


class Journal:
    def __init__(self, log: Log, settings: JournalSettings, health: Health) -> None:
        self._log, self._settings, self._health = log, settings, health
        self._waiting: deque[tuple[Key | None, bytes]] = deque()
        self._bytes = 0
        self._dropped = 0
        self._work = asyncio.Event()

    def add(self, key: Key | None, record: Json) -> None:
        try:
            payload = envelope.pack_compactly(record)
        except (TypeError, ValueError, OverflowError, RecursionError, msgspec.EncodeError):
            payload = b""
        if payload and self._bytes + len(payload) <= _BACKLOG_BYTES:
            self._waiting.append((key, payload))
            self._bytes += len(payload)
        else:
            self._dropped += 1
        self._work.set()

    def mark_gap(self, what: str, about: Iterable[gaps.Objects] = ()) -> None:
        self.add(None, gaps.gap(time.time(), what, about))

    async def run(self) -> None:
        await self._log.in_each_session(
            self._keep_writing, failed=self._warn, retry_after=_RETRY_AFTER
        )

    async def drained(self, within: float) -> bool:
        """Whether all was written in time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(within):
                while self._waiting or self._dropped:
                    await asyncio.sleep(_GATHER_FOR)
                return True
        return False

    def _warn(self, error: LogUnavailable) -> None:
        if self._log.working:
            self._health.warn("journal", f"reconciles are not being recorded: {error}")

    async def _keep_writing(self, session: Session) -> None:
        await self._open_stream(session)
        while True:
            if self._dropped and self._bytes < _BACKLOG_BYTES / 2:
                dropped, self._dropped = self._dropped, 0
                self.mark_gap(f"{dropped} reconciles were too large or too many to record")
            if self._waiting:
                await self._write_batch(session)
                self._health.ok("journal")
            else:
                self._work.clear()
                await self._work.wait()
            if len(self._waiting) < _BATCH:
                await asyncio.sleep(_GATHER_FOR)

    async def _write_batch(self, session: Session) -> None:
        batch, acks = list(islice(self._waiting, _BATCH)), []
        for key, payload in batch:
            if len(payload) <= session.max_payload:
                # The id makes it harmless to send a batch again.
                subject, id = session.subjects.journal(key), f"{hash(payload):x}"
                acks.append(await session.acks.publish(subject, payload, {"Nats-Msg-Id": id}))
        for ack in reversed(acks):  # They come in order, so this waits once.
            if isinstance(verdict := await ack, LogUnavailable):
                raise verdict
        self._dropped += len(batch) - len(acks)
        for _ in batch:
            self._bytes -= len(self._waiting.popleft()[1])

    async def _open_stream(self, session: Session) -> None:
        name, max_age = session.subjects.journal_stream, self._settings.max_age or _DEFAULT_MAX_AGE
        config = api.StreamConfig(
            name=name,
            description=orjson.dumps({"format": envelope.FORMAT}).decode(),
            subjects=[f"{name}.>"],
            max_bytes=self._settings.max_bytes or DEFAULT_MAX_BYTES,
            max_age=max_age,
            num_replicas=self._log.settings.replicas,
            duplicate_window=min(30, max_age),
        )
        size = Limit("--journal-max-bytes", self._settings.max_bytes)
        age = Limit("--journal-max-age", self._settings.max_age)
        await ensure_stream(session.client, config, size, age)
