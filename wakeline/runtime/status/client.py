"""Asking NATS, and every process on it, how things stand."""

import asyncio
import time
from collections.abc import AsyncIterator, Set
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from nats.js.api import StreamInfo
from pydantic import ValidationError

from wakeline._internal.objects.documents import Json
from wakeline._internal.support import tasks
from wakeline._internal.support.health import Health
from wakeline.errors import SetupError
from wakeline.events import control
from wakeline.events.connection import LogUnavailable
from wakeline.events.log import Log, LogSettings
from wakeline.events.reports import Report, RetryAnswer, RetryRequest, Stuck, StuckPage
from wakeline.events.session import Session
from wakeline.runtime.status import overview
from wakeline.runtime.status.overview import Overview, StreamUse

A = TypeVar("A", Report, RetryAnswer, StuckPage)

_CONNECT_AGAIN_AFTER = 1
_LONG_ANSWER_WITHIN = 15
_OF_AN_EARLIER_RELEASE = (
    "of an earlier release, and not shown here. Today's processes work once these are replaced"
)


class StatusClient:
    def __init__(self, settings: LogSettings) -> None:
        self._health = Health(quiet=True)
        self.log = Log(settings, self._health, visiting=True)

    async def overview(self, *, with_kinds: bool = False) -> Overview:
        seen = Overview(installation=self.log.settings.installation, time=time.time(), problems=[])
        try:
            session = await self._session()
            seen.log = use_of(await session.stream_info(session.stream))
            seen.journal = use_of(await session.stream_info(session.subjects.journal_stream))
            question = {"kinds": with_kinds}
            answers = await control.ask(session, "status", question, _all_have_reported)
            earlier = await control.earlier_processes(session)
        except LogUnavailable as error:
            seen.problems = [f"{error}; `wakeline doctor` checks each server"]
            return seen
        seen = overview.filled_in(seen, _understood(Report, answers))
        if earlier:
            seen.problems.insert(0, f"{', '.join(earlier)}: {_OF_AN_EARLIER_RELEASE}")
        return seen

    async def every_stuck(self, workers: Set[str]) -> list[Stuck]:
        """An overview has the first few."""

        def is_whole(answers: list[Json]) -> bool:
            return workers <= {each.get("worker") for each in answers if each.get("isLast")}

        try:
            session = await self._session()
            answers = await control.ask(session, "stuck", {}, is_whole, _LONG_ANSWER_WITHIN)
        except LogUnavailable:
            return []
        return [each for page in _understood(StuckPage, answers) for each in page.stuck]

    async def retry(self, request: RetryRequest) -> list[RetryAnswer]:
        """The workers' answers."""
        try:
            session = await self._session()
            answers = await control.ask(session, "retry", request.to_document(), _all_have_retried)
        except LogUnavailable as error:
            raise SetupError(str(error)) from None
        return [each for each in _understood(RetryAnswer, answers) if each.worker]

    async def keep_connected(self) -> None:
        while True:
            try:
                await self.log.run()
            except SetupError as error:
                self._health.fail("nats", str(error))
                await asyncio.sleep(_CONNECT_AGAIN_AFTER)

    async def _session(self) -> Session:
        """Waits for a connection that is being made, and not for one that has failed."""
        while (problem := self._health.trouble("nats")) is None:
            with suppress(TimeoutError):
                async with asyncio.timeout(0.1):
                    return await self.log.session()
        raise LogUnavailable(problem)


@asynccontextmanager
async def connected(settings: LogSettings) -> AsyncIterator[StatusClient]:
    status_client = StatusClient(settings)
    connection = asyncio.create_task(status_client.keep_connected())
    try:
        yield status_client
    finally:
        await tasks.cancel(connection)


def use_of(info: StreamInfo | None) -> StreamUse | None:
    if info is None:
        return None
    return StreamUse(
        stream=info.config.name or "",
        bytes=info.state.bytes,
        max_bytes=max(info.config.max_bytes or 0, 0) or None,
        messages=info.state.messages,
    )


def _understood(model: type[A], answers: list[Json]) -> list[A]:
    found = []
    for answer in answers:
        with suppress(ValidationError):
            found.append(model.model_validate(answer))
    return found


def _all_have_reported(answers: list[Json]) -> bool:
    reports = _understood(Report, answers)
    return _has_every_worker(reports) and any(r.watcher and r.watcher.leading for r in reports)


def _all_have_retried(answers: list[Json]) -> bool:
    return _has_every_worker(_understood(RetryAnswer, answers))


def _has_every_worker(answers: list[Report] | list[RetryAnswer]) -> bool:
    workers = [each.worker for each in answers if each.worker]
    return bool(workers) and not overview.silent_peers(workers)
