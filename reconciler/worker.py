"""Putting a worker together."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from wakeline import tasks
from wakeline.controller import Controller, declarations_of
from wakeline.events import declarations
from wakeline.events.journal import Journal, JournalSettings
from wakeline.events.log import Log
from wakeline.events.reports import RetryAnswer, RetryRequest, WorkerReport
from wakeline.health import Health
from wakeline.kinds import Secret
from wakeline.kube.clusters import Clusters
from wakeline.reconciler.engine import Engine
from wakeline.reconciler.follower import Wiring
from wakeline.reconciler.membership import Membership
from wakeline.reconciler.reporting import Reporter
from wakeline.reconciler.runner import ControllerRunner, Surroundings
from wakeline.reconciler.station import Station
from wakeline.reconciler.watchdog import Watchdog
from wakeline.store.database import Database
from wakeline.store.rows import Rows

logger = logging.getLogger("wakeline")

_MAX_NAMED = 50


@dataclass(frozen=True)
class WorkerSettings:
    name: str
    namespace: str
    concurrency: int
    deadline: float
    grace: float
    journal: JournalSettings | None


class Worker:
    def __init__(
        self,
        clusters: Clusters,
        controllers: Sequence[Controller[Any]],
        log: Log,
        database: Database,
        settings: WorkerSettings,
        health: Health,
    ) -> None:
        installation = log.settings.installation
        rows = Rows(database, installation)
        self._name, self._grace = settings.name, settings.grace
        self._watchdog = Watchdog(controllers, rows.save_here)
        sensitive, sensitive_loaded = declarations_of(controllers), asyncio.Event()
        self._follow_sensitive = partial(
            declarations.follow,
            log,
            sensitive,
            sensitive_loaded,
            needs_watcher=any(map(_uses_foreign_kinds, controllers)),
        )
        self._journal = Journal(log, settings.journal, health) if settings.journal else None
        self._report = Reporter(
            clusters, installation, self._journal.add if self._journal else None
        )
        around = Surroundings(
            installation,
            settings.name,
            clusters.reach,
            rows.save,
            self._report,
            self._mark_gap,
            sensitive,
            settings.deadline,
            namespace=settings.namespace,
        )
        self._stations = []
        for controller in controllers:
            runner = ControllerRunner(controller, around)
            engine = Engine(controller, runner, settings.concurrency)
            wiring = Wiring(
                controller,
                engine,
                runner,
                clusters,
                log,
                rows,
                settings.namespace,
                sensitive,
                sensitive_loaded,
            )
            self._stations.append(station := Station(wiring, health))
            runner.list_cached = station.list_cached
        self._membership = Membership(
            settings.name, database, log, self._stations, health, self._mark_death
        )

    async def run(self, stop: asyncio.Event) -> None:
        await tasks.race(
            self._serve(stop),
            *([self._journal.run()] if self._journal else []),
            self._follow_sensitive(),
            self._watchdog.run(),
            *(station.run() for station in self._stations),
        )

    def report(self) -> WorkerReport:
        return WorkerReport(
            name=self._name,
            peers=self._membership.peers,
            controllers=[station.report() for station in self._stations],
        )

    def retry(self, request: RetryRequest) -> RetryAnswer:
        meant = [(each.name, entry) for each in self._stations for entry in each.retry(request)]
        retried = [f"{name} {entry.key}" for name, entry in meant if not entry.is_paused]
        return RetryAnswer(
            retried=retried[:_MAX_NAMED],
            count=len(retried),
            paused=[entry.key for _, entry in meant if entry.is_paused][:_MAX_NAMED],
            worker=WorkerReport(name=self._name, peers=self._membership.peers, controllers=[]),
        )

    async def _serve(self, stop: asyncio.Event) -> None:
        try:
            await tasks.race(self._membership.run(stop), self._until_out_of_grace(stop))
        finally:
            await self._report.close()
        if self._journal and not await self._journal.drained(within=1):
            await self._membership.leave_as_dead()  # So that another worker marks the gap.

    def _mark_death(self, worker: str) -> None:
        self._mark_gap(f"the worker {worker} died, and its last records may be missing")

    def _mark_gap(self, what: str) -> None:
        if self._journal:
            self._journal.mark_gap(what)

    async def _until_out_of_grace(self, stop: asyncio.Event) -> None:
        await stop.wait()
        await asyncio.sleep(self._grace)
        logger.warning("stopping the reconciles that outlast --shutdown-grace")


def _uses_foreign_kinds(controller: Controller[Any]) -> bool:
    """Another controller may declare a field of such a kind sensitive. A Secret's are known."""
    return any(each.__external__ and each.__kind__ != Secret.__kind__ for each in controller.models)
