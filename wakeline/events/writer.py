"""Appending to the log: one publish in flight for each subject, and many across subjects.

Each append names the message that it follows, so a second writer, or a message lost in a crash,
is noticed at the next append and can never reorder an object's history.
"""

import asyncio
import hashlib
from collections.abc import Coroutine
from functools import partial
from typing import Any, NamedTuple

from wakeline._internal.support import tasks
from wakeline.events.acks import UNDECIDED, Ack
from wakeline.events.connection import LogUnavailable
from wakeline.events.room import LogFull
from wakeline.events.session import EraseRefused, Session

_IN_FLIGHT = 128
_TRIES = 2
_UNDECIDED_WAITS = (0.01, 0.05, 0.25, 1, 2)
_ROOM_WITHIN = 3
_OVERHEAD = 200
"""More than NATS stores beside a subject and a payload: its framing, and our two headers."""
_CHECK_EVERY = 1
_WRONG_SEQUENCE = 10071
_STORE_REFUSED = 10077


class LogDiverged(Exception):
    """The log may not hold what this writer believes. Read it again."""


class _Append(NamedTuple):
    subject: str
    payload: bytes
    headers: dict[str, str]
    size: int
    """Of its claim on the log's room."""


class Writer:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.sequences: dict[str, int] = {}
        """The newest acknowledged message of each subject."""
        self._flying: dict[str, asyncio.Future[Any]] = {}
        self._failure: BaseException | None = None
        self._failed = asyncio.Event()
        self._patience: float = _ROOM_WITHIN
        self._is_closed = False

    async def append(self, subject: str, payload: bytes, *, from_reserve: bool = False) -> None:
        """Return once the publish has started. `flush` waits for the acknowledgements.

        After `LogFull` the writer is still good for other messages, and waits for room no more.
        """
        while len(self._flying) >= _IN_FLIGHT:
            await self.settle(next(iter(self._flying)))
        size, room = await self._claim(subject, payload, from_reserve), self._session.room
        try:
            await self.settle(subject)
        except BaseException:
            room.landed(size)
            raise
        message = _Append(subject, payload, self._headers(subject, payload), size)
        ack: Ack = asyncio.Future()
        self._flying[subject] = ack
        ack.add_done_callback(partial(self._note_first_answer, message))
        await self._session.acks.publish(subject, payload, message.headers, ack)

    async def add(self, subject: str, payload: bytes, *, from_reserve: bool = False) -> None:
        """Append where order does not matter, and wait for the acknowledgement."""
        size = await self._claim(subject, payload, from_reserve)
        try:
            await self._session.add(subject, payload)
        finally:
            self._session.room.landed(size)

    async def erase(self, subject: str, sequences: list[int]) -> None:
        """Erase all of a subject's messages, oldest first, unless it has gained another.

        The writer outlives `EraseRefused`. After any other error, the subject may be empty or not.
        """
        if subject not in self._flying and sequences[-1:] == [self.sequences.get(subject)]:
            erasing = self._start(subject, self._erase(subject, sequences))
            await self.settle(subject)
            erasing.result()

    async def settle(self, subject: str) -> None:
        while task := self._flying.get(subject):
            await asyncio.wait([task])
        if self._failure:
            raise self._failure

    async def flush(self) -> None:
        for subject in [*self._flying, ""]:
            await self.settle(subject)

    async def until_failure(self) -> None:
        """Raise when a publish fails, or when NATS has dropped the newest message of a subject."""
        checked = 0
        while True:
            await tasks.wait(self._failed, _CHECK_EVERY)
            await self.settle("")
            if (first := self._session.room.first_sequence) != checked:
                if any(n < first and s not in self._flying for s, n in self.sequences.items()):
                    raise LogDiverged("NATS has dropped messages from the log")
                checked = first

    async def close(self) -> None:
        self._is_closed = True
        await tasks.cancel(*self._flying.values())

    async def _claim(self, subject: str, payload: bytes, from_reserve: bool) -> int:
        size = len(subject) + len(payload) + _OVERHEAD
        try:
            await self._session.room.claim(size, from_reserve=from_reserve, patience=self._patience)
        except LogFull:
            self._patience = 0
            raise
        return size

    def _start(self, subject: str, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def ended(task: asyncio.Task[None]) -> None:
            del self._flying[subject]
            if (
                not task.cancelled()
                and (error := task.exception())
                and not isinstance(error, EraseRefused)
            ):
                self._failure = self._failure or error
                self._failed.set()

        self._flying[subject] = task = asyncio.create_task(work)
        task.add_done_callback(ended)
        return task

    async def _erase(self, subject: str, sequences: list[int]) -> None:
        for sequence in sequences:
            await self._session.erase(sequence)
        del self.sequences[subject]

    def _headers(self, subject: str, payload: bytes) -> dict[str, str]:
        after = self.sequences.get(subject, 0)
        # The payload holds the event's type. The same id on each try makes a retry harmless.
        digest = hashlib.blake2b(subject.encode() + payload, digest_size=12).hexdigest()
        return {
            "Nats-Expected-Last-Subject-Sequence": str(after),
            "Nats-Msg-Id": f"{after}.{digest}",
        }

    def _note_first_answer(self, message: _Append, ack: Ack) -> None:
        """Nearly every append is stored at once. Only one that is not gets a task."""
        room = self._session.room
        verdict = None if ack.cancelled() or self._is_closed else ack.result()
        if isinstance(verdict, LogUnavailable):
            trying = self._start(message.subject, self._try_again(message, verdict))
            trying.add_done_callback(lambda _: room.landed(message.size))
            return
        if verdict:
            self.sequences[message.subject] = verdict
        del self._flying[message.subject]
        room.landed(message.size)

    async def _try_again(self, message: _Append, error: LogUnavailable) -> None:
        subject, payload, headers, _ = message
        waits, silences = iter(_UNDECIDED_WAITS), 0
        while True:
            if error.code == _WRONG_SEQUENCE:
                return await self._accept_if_ours(subject, payload)
            if error.code == _STORE_REFUSED:
                raise LogFull
            if error.code in UNDECIDED and (wait := next(waits, None)):
                await asyncio.sleep(wait)
            elif (silences := silences + 1) >= _TRIES:
                raise error
            try:
                self.sequences[subject] = await self._session.add(subject, payload, headers)
                return None
            except LogUnavailable as another:
                error = another

    async def _accept_if_ours(self, subject: str, payload: bytes) -> None:
        """Newer servers check the sequence before the id, and so refuse a retry that they have."""
        newest = await self._session.newest(subject)
        if newest is None or newest.payload != payload:
            raise LogDiverged(f"{subject} was written by someone else")
        self.sequences[subject] = newest.sequence
