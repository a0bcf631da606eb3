"""Publishing to JetStream, and matching its acknowledgements.

The client's own way costs a task, a timer and a random token for each message. Its cheaper one
never resolves on a rejection or on a lost acknowledgement.
"""

import asyncio
import itertools
import time

import orjson

from wakeline.events.connection import (
    NO_ANSWER,
    NO_JETSTREAM,
    Connection,
    LogUnavailable,
    translated_errors,
)

Ack = asyncio.Future[int | LogUnavailable]
"""The message's sequence number, or why it may not be stored."""

_ID_IN_PROCESS = 10158
_SUBJECT_IN_PROCESS = 10164
UNDECIDED = (_ID_IN_PROCESS, _SUBJECT_IN_PROCESS)
"""A cluster has yet to agree on an earlier publish, which may be this very one. Ask again."""

_PATIENCE = 3
_EXPIRE_EVERY = 0.5


class Acks:
    def __init__(self, client: Connection) -> None:
        self._client, self._inbox, self._numbers = client, client.new_inbox(), itertools.count()
        self._loop = asyncio.get_running_loop()
        self._awaited: dict[str, tuple[Ack, str, float]] = {}
        self._expiry: asyncio.TimerHandle | None = None

    async def subscribe(self) -> None:
        with translated_errors():
            await self._client.listen(f"{self._inbox}.*", self._receive)

    async def publish(
        self, subject: str, payload: bytes, headers: dict[str, str] | None, ack: Ack | None = None
    ) -> Ack:
        """A caller that must track the message before this returns brings its own `ack`."""
        reply = f"{self._inbox}.{next(self._numbers)}"
        ack = ack or self._loop.create_future()
        self._awaited[reply] = ack, subject, time.monotonic() + _PATIENCE
        self._expiry = self._expiry or self._loop.call_later(_PATIENCE, self._expire)
        await self._client.send(subject, payload, reply, headers)
        return ack

    def _receive(self, subject: str, reply: str, payload: bytes) -> None:
        if subject in self._awaited:
            self._resolve(subject, _verdict(payload))

    def _expire(self) -> None:
        now = time.monotonic()
        for reply, (_, subject, due) in list(self._awaited.items()):
            if due <= now:
                self._resolve(reply, self._client.denial_of(subject) or LogUnavailable(NO_ANSWER))
        self._expiry = self._loop.call_later(_EXPIRE_EVERY, self._expire) if self._awaited else None

    def _resolve(self, reply: str, verdict: int | LogUnavailable) -> None:
        if not (ack := self._awaited.pop(reply)[0]).done():
            ack.set_result(verdict)


def _verdict(answer: bytes) -> int | LogUnavailable:
    try:
        fields = orjson.loads(answer)
        if error := fields.get("error"):
            return LogUnavailable(error.get("description") or NO_JETSTREAM, error.get("err_code"))
        # Some servers give the sequence 0 for an id that is in process.
        return int(fields["seq"]) or LogUnavailable("the message is in process", _ID_IN_PROCESS)
    except (ValueError, KeyError, AttributeError, TypeError):  # It is empty if no stream takes it.
        return LogUnavailable("no stream takes the message")
