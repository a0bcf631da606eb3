"""Appending to the log: one publish in flight for each subject, and many across subjects.

Each append names the message that it follows, so a second writer, or a message lost in a crash,
is noticed at the next append and can never reorder an object's history.
"""

import asyncio
import hashlib
from collections.abc import Coroutine
from typing import Any

from wakeline import tasks
from wakeline.events.connection import LogUnavailable
from wakeline.events.log import Session
from wakeline.health import Health

_IN_FLIGHT = 128
_TRIES = 2
_WRONG_SEQUENCE = 10071
_STORE_REFUSED = 10077
_FULL = (
    "it is full, so changes wait. Raise the stream's limit (`nats stream edit {} --max-bytes`), "
    "or shorten --retention"
)


class LogDiverged(Exception):
    """The log may not hold what this writer believes. Read it again."""


class Writer:
    def __init__(self, session: Session, health: Health) -> None:
        self._session, self._health = session, health
        self.sequences: dict[str, int] = {}
        """The newest acknowledged message of each subject."""
        self._flying: dict[str, asyncio.Task[None]] = {}
        self._failure: BaseException | None = None
        self._failed = asyncio.Event()

    async def append(self, subject: str, payload: bytes) -> None:
        """Return once the publish has started. `flush` waits for the acknowledgements."""
        while len(self._flying) >= _IN_FLIGHT:
            await self.settle(next(iter(self._flying)))
        await self.settle(subject)
        self._start(subject, self._publish(subject, payload))

    async def erase(self, subject: str, sequences: list[int]) -> None:
        """Erase all of a subject's messages, oldest first, unless it has gained another."""
        if subject not in self._flying and sequences[-1:] == [self.sequences.get(subject)]:
            self._start(subject, self._erase(subject, sequences))
            await self.settle(subject)

    async def settle(self, subject: str) -> None:
        while task := self._flying.get(subject):
            await asyncio.wait([task])
        if self._failure:
            raise self._failure

    async def flush(self) -> None:
        for subject in [*self._flying, ""]:
            await self.settle(subject)

    async def until_failure(self) -> None:
        await self._failed.wait()
        await self.settle("")

    async def close(self) -> None:
        await tasks.cancel(*self._flying.values())
        self._health.forget("log")

    def _start(self, subject: str, work: Coroutine[Any, Any, None]) -> None:
        def landed(task: asyncio.Task[None]) -> None:
            del self._flying[subject]
            if not task.cancelled() and (error := task.exception()):
                self._failure = self._failure or error
                self._failed.set()

        self._flying[subject] = asyncio.create_task(work)
        self._flying[subject].add_done_callback(landed)

    async def _publish(self, subject: str, payload: bytes) -> None:
        self.sequences[subject] = await self._until_stored(subject, payload)
        if "log" in self._health.problems:
            self._health.ok("log")
            # NATS leaves its overhead out of the check, and evicts the oldest message to fit it.
            raise LogDiverged("the log was full, and may have dropped its oldest message")

    async def _erase(self, subject: str, sequences: list[int]) -> None:
        for sequence in sequences:
            await self._session.erase(sequence)
        del self.sequences[subject]

    async def _until_stored(self, subject: str, payload: bytes) -> int:
        after = self.sequences.get(subject, 0)
        # The payload holds the event's type. The same id on each try makes a retry harmless.
        digest = hashlib.blake2b(subject.encode() + payload, digest_size=12).hexdigest()
        refusals = silences = 0
        while True:
            try:
                # Some servers remember the id of a refused message, and then take it as stored.
                id = f"{after}.{digest}.{refusals}"
                return await self._session.append(subject, payload, after=after, id=id)
            except LogUnavailable as error:
                if error.code == _WRONG_SEQUENCE:
                    raise LogDiverged(f"{subject} was written by someone else") from None
                if error.code == _STORE_REFUSED:
                    refusals += 1
                    self._health.fail("log", _FULL.format(self._session.stream))
                    await asyncio.sleep(1)
                elif (silences := silences + 1) >= _TRIES:
                    raise
