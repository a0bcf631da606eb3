"""One reflector for each kind of each source, started again whenever the log lets it down."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from wakeline._internal.support import tasks
from wakeline._internal.support.backoff import RECONNECT
from wakeline._internal.support.health import Health
from wakeline.controller import Controller, declarations_of
from wakeline.events import declarations
from wakeline.events.connection import LogUnavailable
from wakeline.events.log import Log, Session
from wakeline.events.reports import WatcherReport, WatchReport
from wakeline.events.room import LogFull
from wakeline.events.trimming import keep_trimming
from wakeline.events.writer import LogDiverged
from wakeline.kube.clusters import Source
from wakeline_watcher.publisher import Publisher
from wakeline_watcher.reflector import ROUTINE, Reflector, WatchSettings, part_name
from wakeline_watcher.subscriptions import Subscription, subscriptions

WATCHES = "watches"
"""The part that stands for them all, until each has its own."""

_LAST_CHECKPOINT_WITHIN = 0.5
_SOURCES_EVERY = 0.25
_LONGEST_WAIT_FOR_ROOM = 60
_FULL = (
    "it is full, so changes wait in the API server. No history is left to trim: delete objects, "
    "or start a process with a larger --log-max-bytes"
)


class Watcher:
    def __init__(
        self,
        controllers: Sequence[Controller[Any]],
        log: Log,
        settings: WatchSettings,
        health: Health,
    ) -> None:
        self._log, self._settings, self._health = log, settings, health
        self._leads = 0
        self._parts: list[str] = []
        self._refused: set[str] = set()
        """The watches whose changes do not fit in the log."""
        self._declared = declarations_of(controllers)
        self._subscriptions = subscriptions(
            controllers, self._declared, log.settings.installation, settings.selector
        )

    def report(self, name: str) -> WatcherReport:
        problems = self._health.warnings | self._health.problems
        watches = [WatchReport(name=part, problem=problems.get(part)) for part in self._parts]
        return WatcherReport(name=name, leading=self._leads > 0, watches=watches)

    async def run(self, sources: Callable[[], Mapping[str, Source]], stop: asyncio.Event) -> None:
        """Setting `stop` leaves a checkpoint behind. Cancelling writes nothing more."""
        await tasks.race(self._lead(sources, stop), keep_trimming(self._log, self._health))

    async def _lead(self, sources: Callable[[], Mapping[str, Source]], stop: asyncio.Event) -> None:
        running: dict[Source, asyncio.Task[None]] = {}
        self._leads += 1
        try:
            while not stop.is_set():
                wanted = set(sources().values())
                await tasks.cancel(*(running.pop(each) for each in running.keys() - wanted))
                for source in wanted - running.keys():
                    running[source] = asyncio.create_task(self._follow(source, stop))
                await tasks.wait(stop, _SOURCES_EVERY)
                self._health.forget(WATCHES)
                for ended in (task for task in running.values() if task.done()):
                    ended.result()
        finally:
            self._leads -= 1
            await tasks.cancel(*running.values())

    async def _follow(self, source: Source, stop: asyncio.Event) -> None:
        await tasks.race(
            *(self._keep_reflecting(source, each, stop) for each in self._subscriptions)
        )

    async def _keep_reflecting(
        self, source: Source, subscription: Subscription, stop: asyncio.Event
    ) -> None:
        part, failures = part_name(source, subscription), 0
        # A shard's watch stays silent about a kind that it did not serve when the watch began.
        gap = "the shard's workspaces may have changed" if source.members else None
        self._health.expect(part)
        self._parts.append(part)
        try:
            while True:
                session, started = await self._log.session(), time.monotonic()
                try:
                    await session.run(self._reflect(session, source, subscription, gap, stop))
                    gap = ROUTINE
                    continue
                except LogFull:
                    gap, was_refused = "the log was full", part in self._refused
                    self._refused.add(part)
                    self._health.fail("log", _FULL)
                    if was_refused:  # Each try is a whole list, so rest for as long as that took.
                        await asyncio.sleep(min(time.monotonic() - started, _LONGEST_WAIT_FOR_ROOM))
                except LogDiverged as error:
                    gap = str(error)
                except LogUnavailable as error:
                    gap = "the log was out of reach, and may have lost messages"
                    failures = 0 if part not in self._health.problems else failures
                    self._health.fail(part, f"waiting for the log: {error}")
                failures += 1
                await asyncio.sleep(min(RECONNECT.delay(failures), 1))
        finally:
            self._health.forget(part)
            self._parts.remove(part)
            self._has_room(part)

    def _has_room(self, part: str) -> None:
        self._refused.discard(part)
        if not self._refused:
            self._health.ok("log")

    async def _reflect(
        self,
        session: Session,
        source: Source,
        subscription: Subscription,
        gap: str | None,
        stop: asyncio.Event,
    ) -> None:
        publisher = Publisher(session, source, subscription)
        caught_up = partial(self._has_room, part_name(source, subscription))
        reflector = Reflector(
            source, subscription, publisher, self._settings, self._health, caught_up
        )
        try:
            await declarations.publish(session, self._declared)
            await publisher.load()
            await reflector.run(gap)
        finally:
            if stop.is_set():
                with suppress(LogUnavailable, LogDiverged, LogFull, TimeoutError):
                    async with asyncio.timeout(_LAST_CHECKPOINT_WITHIN):
                        await reflector.save_checkpoint()
            await publisher.writer.close()
