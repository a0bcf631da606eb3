"""Sharing one cluster's kinds among the watchers, so that no one process must keep up with all.

The holder of the Lease calls the roll on NATS. Each call says who is to follow which kind, and each
answer says what that watcher follows now. One that hears no call for a while stops.

If two follow one kind after all, the log notices the second writer, and the kind is listed again.
"""

import asyncio
import math
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from wakeline._internal.objects.documents import Json
from wakeline._internal.support import tasks
from wakeline.events import control, presence
from wakeline.events.log import Log
from wakeline.events.presence import Presence
from wakeline.events.session import Session
from wakeline_watcher import assignment
from wakeline_watcher.share import Share

_QUESTION = "watches"
_ANSWER_WITHIN = 0.25
_FIRST_ANSWERS_WITHIN = 0.1
_LAPSES_AFTER = 3
_GIVEN_UP_AFTER = _LAPSES_AFTER + 1
_RESTS_FOR = 60
"""A watcher whose watches keep failing, while the leader's may not."""


@dataclass
class _Member:
    heard_at: float
    is_able: bool
    following: set[str]


class Sharing:
    def __init__(
        self, log: Log, cluster: str, share: Share, reaches_cluster: Callable[[], bool]
    ) -> None:
        self._log, self._cluster, self._share = log, cluster, share
        self._reaches_cluster = reaches_cluster
        self._me = f"watcher/{cluster}/{secrets.token_hex(8)}"
        self._is_leading = False
        self._called_at = -math.inf
        self._rests_until = -math.inf

    async def take_part(self) -> None:
        """For as long as this watcher runs."""

        async def be_present(session: Session) -> None:
            async with presence.answering(session, self._me):
                await asyncio.Future()

        await tasks.race(
            control.answer(self._log, {_QUESTION: self._answer}),
            self._log.in_each_session(be_present),
            self._stop_unless_called(),
        )

    async def lead(self) -> None:
        """For as long as it holds the Lease."""
        members: dict[str, _Member] = {}
        self._is_leading = True
        try:
            await self._log.in_each_session(lambda session: self._keep_calling(session, members))
        finally:
            self._is_leading = False
            self._share.assign(())

    async def _keep_calling(self, session: Session, members: dict[str, _Member]) -> None:
        await self._call(session, members, None, _FIRST_ANSWERS_WITHIN)
        while True:
            assigned = self._decide(members)
            self._take(assigned)
            await self._call(session, members, assigned, _ANSWER_WITHIN)

    def _decide(self, members: Mapping[str, _Member]) -> dict[str, str]:
        able = [self._me, *(name for name, each in members.items() if each.is_able)]
        following = {name: each.following for name, each in members.items()}
        wanted = assignment.targets(self._cluster, self._share.kinds, able)
        return assignment.next_step(wanted, following | {self._me: self._share.following})

    async def _call(
        self,
        session: Session,
        members: dict[str, _Member],
        assigned: dict[str, str] | None,
        within: float,
    ) -> None:
        for kind, name in (assigned or {}).items():
            if name in members:  # It may begin, even if its answer is lost.
                members[name].following.add(kind)
        asked_at = time.monotonic()
        call = {"cluster": self._cluster, "assigned": assigned}
        answers = await control.ask(session, _QUESTION, call, lambda answers: False, within)
        for each in answers:
            is_able = each["isAble"] and each["configuration"] == self._share.configuration
            members[each["watcher"]] = _Member(time.monotonic(), is_able, set(each["following"]))
        for name in [name for name, each in members.items() if each.heard_at < asked_at]:
            is_overdue = time.monotonic() - members[name].heard_at > _GIVEN_UP_AFTER
            if is_overdue or await presence.ask(session, name) is Presence.GONE:
                del members[name]
        if not answers:  # NATS may have said at once that nobody listens.
            await asyncio.sleep(asked_at + within - time.monotonic())

    def _answer(self, call: Json) -> Iterator[Json]:
        if call["cluster"] != self._cluster or self._is_leading:
            return
        self._called_at = now = time.monotonic()
        if self._share.keeps_failing():
            self._rests_until = now + _RESTS_FOR
        if call["assigned"] is not None:
            self._take(call["assigned"])
        yield {
            "watcher": self._me,
            "configuration": self._share.configuration,
            "isAble": now >= self._rests_until and self._reaches_cluster(),
            "following": sorted(self._share.following),
        }

    def _take(self, assigned: Mapping[str, str]) -> None:
        self._share.assign(kind for kind, name in assigned.items() if name == self._me)

    async def _stop_unless_called(self) -> None:
        while True:
            await asyncio.sleep(_ANSWER_WITHIN)
            if not self._is_leading and time.monotonic() - self._called_at > _LAPSES_AFTER:
                self._share.assign(())
