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
from wakeline.events.log import Log
from wakeline.events.reports import WatcherReport, WatchReport
from wakeline.events.room import LogFull
from wakeline.events.session import Session
from wakeline.events.trimming import keep_trimming
from wakeline.events.writer import LogDiverged
from wakeline.kube.clusters import Source
from wakeline_watcher.publisher import Publisher
from wakeline_watcher.reflector import ROUTINE, Reflector, WatchSettings, part_name
from wakeline_watcher.share import Share, Watch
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

Sources = Callable[[], Mapping[str, Source]]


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

    def new_share(self) -> Share:
        return Share(self._subscriptions, self._settings.namespace, self._health)

    async def run(self, sources: Sources, stop: asyncio.Event) -> None:
        """Lead, and follow every kind alone."""
        share = self.new_share()
        share.assign(share.kinds)
        await tasks.race(self.follow(sources, share, stop), self.lead())

    async def lead(self) -> None:
        """What only one watcher of a cluster does."""
        self._leads += 1
        try:
            await keep_trimming(self._log, self._health)
        finally:
            self._leads -= 1

    async def follow(self, sources: Sources, share: Share, stop: asyncio.Event) -> None:
        """Setting `stop` leaves a checkpoint behind. Cancelling writes nothing more."""
        running = share.running
        leaving: set[Watch] = set()
        """Those that end in good order."""
        try:
            while not stop.is_set():
                share.has_changed.clear()
                ours = [each for each in self._subscriptions if str(each.kind) in share.assigned]
                wanted = {Watch(source, each) for source in sources().values() for each in ours}
                if ending := running.keys() - wanted:
                    leaving.update(ending)
                    await tasks.cancel(*(running[each] for each in ending))
                    leaving.clear()
                    for each in ending:
                        del running[each]
                for each in wanted - running.keys():
                    is_orderly = partial(_is_orderly, each, leaving, stop)
                    running[each] = asyncio.create_task(self._keep_reflecting(each, is_orderly))
                await tasks.race(stop.wait(), tasks.wait(share.has_changed, _SOURCES_EVERY))
                if share.is_decided:
                    self._health.forget(WATCHES)
                for ended in (task for task in running.values() if task.done()):
                    ended.result()
        finally:
            await tasks.cancel(*running.values())
            running.clear()

    async def _keep_reflecting(self, watch: Watch, is_orderly: Callable[[], bool]) -> None:
        source, subscription = watch.source, watch.subscription
        part, failures = part_name(source, subscription), 0
        # A shard's watch stays silent about a kind that it did not serve when the watch began.
        gap = "the shard's workspaces may have changed" if source.members else None
        self._health.expect(part)
        self._parts.append(part)
        try:
            while True:
                session, started = await self._log.session(), time.monotonic()
                try:
                    await session.run(self._reflect(session, source, subscription, gap, is_orderly))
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
        is_orderly: Callable[[], bool],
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
            if is_orderly():
                with suppress(LogUnavailable, LogDiverged, LogFull, TimeoutError):
                    async with asyncio.timeout(_LAST_CHECKPOINT_WITHIN):
                        await reflector.save_checkpoint()
            await publisher.writer.close()


def _is_orderly(watch: Watch, leaving: set[Watch], stop: asyncio.Event) -> bool:
    return stop.is_set() or watch in leaving
