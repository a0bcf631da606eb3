"""Knowing that a worker has died, without waiting for its lease to run out.

A worker has two witnesses: a subscription on NATS, and a lock in the store. The kernel ends both
when the process dies. Its heartbeats name them, and that is a promise: "if I lose either, I start
no effect until the store has taken their name off my row".

So a peer that finds both gone, while the row still names them, can end the lease at once. The peer
must have seen the lock held, and have kept its own witnesses ever since. Otherwise it may be the
servers that have restarted, and a worker that is cut off would not have heard of that.
"""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from wakeline._internal.support import tasks
from wakeline.events import presence
from wakeline.events.connection import LogUnavailable
from wakeline.events.log import Log
from wakeline.events.presence import Presence
from wakeline.events.session import Session
from wakeline_store.database import Database
from wakeline_store.leases import Leases, Roster
from wakeline_store.session_locks import SessionLock
from wakeline_store.types import StoreUnavailable

logger = logging.getLogger("wakeline")

_RETRY_AFTER = 0.5
_TIME_TO_HEAR = 0.05
"""For a live worker, whose network may be slower than ours, to see its sockets close."""


@dataclass(eq=False)
class _Pair:
    session: Session
    lock: SessionLock
    has_ended: bool = False
    seen_locked: set[str] = field(default_factory=set)
    """The peers' witnesses that we have seen while we had these."""

    def is_whole(self) -> bool:
        return not (self.has_ended or self.session.lost.is_set()) and self.lock.is_held()


class Witnesses:
    def __init__(
        self, database: Database, leases: Leases, log: Log, hurry: Callable[[], None]
    ) -> None:
        """`hurry` brings the next heartbeat forward."""
        self._database, self._leases, self._log, self._hurry = database, leases, log, hurry
        self._pair: _Pair | None = None
        self._promised: _Pair | None = None
        """The pair that our row may name."""
        self._withdrawn = asyncio.Event()

    async def run(self) -> None:
        """Keep a pair of witnesses, and get a new one whenever that is lost."""
        while True:
            session = await self._log.session()
            with suppress(StoreUnavailable, LogUnavailable):
                if (lock := await self._database.take_session_lock()) is None:
                    logger.info(
                        "the store is behind a pooler, so if this worker dies, its partitions "
                        "wait for --lease-duration"
                    )
                    await asyncio.Future()
                else:
                    await self._keep(_Pair(session, lock))
            await asyncio.sleep(_RETRY_AFTER)

    def allow_effects(self) -> bool:
        return self._promised is None or self._promised.is_whole()

    def promise(self) -> str | None:
        """The name for the next heartbeat to carry."""
        if self._pair and self._pair.is_whole():
            self._promised = self._pair
            return self._pair.lock.name
        return None

    def note_withdrawal(self) -> bool:
        """A heartbeat without a name has been committed. Returns whether effects had to wait."""
        had_promised, self._promised = self._promised is not None, None
        self._withdrawn.set()
        return had_promised

    async def expire_the_dead(self, roster: Roster) -> bool:
        """Returns whether any lease has ended. The roster is of a heartbeat that named our pair."""
        if (pair := self._promised) is None:
            return False
        if pair.lock.name in roster.unlocked:  # Postgres has ended the session, and we never heard.
            pair.has_ended = True
            self._hurry()
            return False
        named = set(roster.witnesses.values())
        pair.seen_locked = (pair.seen_locked & named) | (named - roster.unlocked)
        suspects = pair.seen_locked & roster.unlocked
        if not suspects:
            return False
        gone = await _gone_from_nats(pair.session, suspects)
        dead = {worker: name for worker, name in roster.witnesses.items() if name in gone}
        return bool(dead) and pair.is_whole() and await self._leases.expire(dead, pair.lock.name)

    async def hurry_peers(self, roster: Roster) -> None:
        """Partitions have come free. Without this, each peer finds out at its next heartbeat."""
        if pair := self._pair:
            with suppress(LogUnavailable):
                for name in set(roster.witnesses.values()) - {pair.lock.name}:
                    await presence.nudge(pair.session, name)

    async def _keep(self, pair: _Pair) -> None:
        try:
            async with presence.answering(pair.session, pair.lock.name, self._hurry):
                self._pair = pair
                while pair.is_whole():
                    await tasks.wait(pair.session.lost, _RETRY_AFTER)
                pair.has_ended = True
                self._hurry()
                # The witness that is left keeps our partitions ours until then.
                while self._promised is pair:
                    self._withdrawn.clear()
                    await self._withdrawn.wait()
        finally:
            pair.has_ended = True
            self._pair = None
            pair.lock.release()


async def _gone_from_nats(session: Session, names: set[str]) -> set[str]:
    await asyncio.sleep(_TIME_TO_HEAR)
    try:
        answers = await asyncio.gather(*(presence.ask(session, name) for name in names))
    except LogUnavailable:
        return set()
    return {name for name, answer in zip(names, answers, strict=True) if answer is Presence.GONE}
