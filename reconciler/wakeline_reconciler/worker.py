"""Putting a worker together."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from wakeline._internal.objects import buckets
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import TASK, Key
from wakeline._internal.support import tasks
from wakeline._internal.support.health import Health
from wakeline.controller import Controller, declarations_of
from wakeline.events import declarations, gaps
from wakeline.events.journal import Journal, JournalSettings
from wakeline.events.log import Log
from wakeline.events.reports import RetryAnswer, RetryRequest, StuckPage, WorkerReport
from wakeline.kinds import Secret
from wakeline.kube.clusters import Clusters
from wakeline.worker_context import WorkerContext
from wakeline_reconciler.execution.inheritance import Estate
from wakeline_reconciler.execution.reporting import LiveReporter
from wakeline_reconciler.execution.runner import Runner
from wakeline_reconciler.execution.watchdog import Watchdog
from wakeline_reconciler.live_controller import LiveController
from wakeline_reconciler.open_services import OpenServices
from wakeline_reconciler.sharding.membership import Membership
from wakeline_store.database import Database
from wakeline_store.reservations import Reservations
from wakeline_store.rows import Rows
from wakeline_store.types import Lease

logger = logging.getLogger("wakeline")

_MAX_NAMED = 50
_STUCK_PER_PAGE = 200
"""With the longest names and errors, these fit into the 1 MB that NATS allows by default."""


@dataclass(frozen=True)
class WorkerSettings:
    name: str
    namespace: str
    concurrency: int
    deadline: float
    grace: float
    journal: JournalSettings | None
    lease_duration: float


class Worker:
    def __init__(
        self,
        clusters: Clusters,
        controllers: Sequence[Controller[Any]],
        log: Log,
        database: Database,
        settings: WorkerSettings,
        health: Health,
        may_work: Callable[[], bool] | None = None,
    ) -> None:
        """While `may_work` is false, no lease of a partition counts as valid."""
        installation = log.settings.installation
        rows = Rows(database, installation)
        self._name, self._grace = settings.name, settings.grace
        self._kinds = {each.name: each.kind for each in controllers}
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
        self._reporter = LiveReporter(clusters, installation, self._journal)
        for_services = WorkerContext(health, Reservations(database, installation))
        self._services = OpenServices(controllers, for_services, health)
        self._controllers = []
        for controller in controllers:
            runner = Runner(
                controller,
                installation,
                settings.name,
                settings.deadline,
                clusters.reach,
                sensitive,
                self._reporter,
                settings.namespace,
            )
            if controller.predecessor and controller.predecessor.field_managers:
                runner.estate = Estate(controller, installation, settings.namespace, clusters.reach)
            self._controllers.append(
                LiveController(
                    runner,
                    self._services.of(controller),
                    settings.concurrency,
                    clusters,
                    log,
                    rows,
                    sensitive_loaded,
                    health,
                    may_work,
                )
            )
        self._membership = Membership(
            settings.name,
            database,
            log,
            self._controllers,
            health,
            self._mark_death,
            settings.lease_duration,
        )

    async def run(self, stop: asyncio.Event) -> None:
        async with self._services.held():
            await tasks.race(
                self._serve(stop),
                *([self._journal.run()] if self._journal else []),
                self._follow_sensitive(),
                self._watchdog.run(),
                *(each.run() for each in self._controllers),
            )

    def report(self) -> WorkerReport:
        return WorkerReport(
            name=self._name,
            peers=self._membership.peers,
            controllers=[each.report() for each in self._controllers],
        )

    def stuck_pages(self) -> Iterator[StuckPage]:
        """Every stuck object, where `report` has only the first few."""
        remaining = (each for controller in self._controllers for each in controller.stuck())
        while page := list(islice(remaining, _STUCK_PER_PAGE)):
            yield StuckPage(worker=self._name, stuck=page, is_last=False)
        yield StuckPage(worker=self._name, stuck=[], is_last=True)

    def task_states(self, controller: str, task: str) -> dict[str, Json]:
        [running] = (each for each in self._controllers if each.name == controller)
        return running.task_states(task)

    def state_entries(self, controller: str, name: str) -> dict[Key, Any]:
        [running] = (each for each in self._controllers if each.name == controller)
        return running.state_entries(name)

    def retry(self, request: RetryRequest) -> RetryAnswer:
        meant = [(each.name, known) for each in self._controllers for known in each.retry(request)]
        retried = [f"{name} {known.key}" for name, known in meant if not known.last_run.is_paused]
        return RetryAnswer(
            retried=retried[:_MAX_NAMED],
            count=len(retried),
            paused=[known.key for _, known in meant if known.last_run.is_paused][:_MAX_NAMED],
            worker=WorkerReport(name=self._name, peers=self._membership.peers, controllers=[]),
        )

    async def _serve(self, stop: asyncio.Event) -> None:
        try:
            await tasks.race(self._membership.run(stop), self._until_out_of_grace(stop))
        finally:
            await self._reporter.close()
        if self._journal and not await self._journal.drained(within=1):
            await self._membership.leave_as_dead()  # So that another worker marks the gap.

    def _mark_death(self, worker: str, held: list[Lease]) -> None:
        """One that held nothing may have given its partitions up with records still unsent."""
        what = f"the worker {worker} died, and its last records may be missing"
        self._reporter.mark_gap(what, self._objects_under(held))

    def _objects_under(self, leases: list[Lease]) -> Iterator[gaps.Objects]:
        for controller in sorted({lease.controller for lease in leases}):
            firsts = (each.buckets.start for each in leases if each.controller == controller)
            held = gaps.Objects(
                partitions=buckets.partitions_with(firsts), partitionCount=buckets.PARTITIONS
            )
            if kind := self._kinds.get(controller):
                yield {**held, "group": kind.group, "kind": kind.name}
                yield {**held, "kind": TASK}
            else:  # Only the dead worker ran that controller, so its kind could be any.
                yield held

    async def _until_out_of_grace(self, stop: asyncio.Event) -> None:
        await stop.wait()
        await asyncio.sleep(self._grace)
        logger.warning("stopping the reconciles that outlast --shutdown-grace")


def _uses_foreign_kinds(controller: Controller[Any]) -> bool:
    """Another controller may declare a field of such a kind sensitive. A Secret's are known."""
    return any(each.__external__ and each.__kind__ != Secret.__kind__ for each in controller.models)
