"""Knowing that the leading watcher has died, without waiting for its Lease to run out.

NATS is the only witness. That is enough, because a mistake costs little: each append to the log
names the message that it follows, so two writers cannot disorder it.
"""

import asyncio
from collections.abc import Callable

from wakeline.events import presence
from wakeline.events.log import Log
from wakeline.events.presence import Presence
from wakeline.events.session import Session

_ASK_EVERY = 0.1
_ASK_AGAIN_AFTER = 0.05
"""A server that shuts down may close the leader's connection a moment before ours."""


class LeaderProbe:
    def __init__(self, log: Log, hurry: Callable[[], None]) -> None:
        """`hurry` brings the next look at the Lease forward."""
        self._log, self._hurry = log, hurry
        self.leader: str | None = None
        """The term that the Lease was last seen to name."""
        self.dead: str | None = None

    async def answer(self, term: str) -> None:
        """For as long as we lead."""

        async def answer_in(session: Session) -> None:
            async with presence.answering(session, term):
                self._hurry()  # A standby may have taken over while we had no connection.
                await asyncio.Future()

        await self._log.in_each_session(answer_in)

    async def watch(self) -> None:
        """For as long as we stand by."""
        await self._log.in_each_session(self._watch_in)

    async def _watch_in(self, session: Session) -> None:
        # A leader that has never answered may be on another NATS.
        answered: str | None = None
        while True:
            await asyncio.sleep(_ASK_EVERY)
            if (leader := self.leader) is None:
                continue
            answer = await presence.ask(session, leader)
            if answer is Presence.ANSWERS:
                answered, self.dead = leader, None
            elif answer is Presence.GONE and leader == answered and leader != self.dead:
                await self._confirm(session, leader)

    async def _confirm(self, session: Session, leader: str) -> None:
        await asyncio.sleep(_ASK_AGAIN_AFTER)
        # This fails if it is our own server that has lost the others.
        await session.stream_info(session.stream)
        if await presence.ask(session, leader) is Presence.GONE:
            self.dead = leader
            self._hurry()
