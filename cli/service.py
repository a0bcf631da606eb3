"""A long-running process: the watcher, a worker, or both."""

import asyncio
import gc
import logging
import math
import os
import signal
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import uvloop

from wakeline import tasks
from wakeline.cli import loading, logs, options, service_options
from wakeline.cli.operating.desk import Desk
from wakeline.controller import Controller
from wakeline.errors import SetupError
from wakeline.events import control
from wakeline.events.journal import JournalSettings
from wakeline.events.log import Log, LogSettings
from wakeline.health import Health
from wakeline.kube.cluster import Cluster
from wakeline.kube.clusters import Clusters, Contexts
from wakeline.kube.kcp import Export

if TYPE_CHECKING:
    from wakeline.store.database import Database

logger = logging.getLogger("wakeline")

# Python's 700 is a few reconciles' worth, nearly all of which are freed without a collection.
_ALLOCATIONS_PER_COLLECTION = 20_000

_Role = Callable[[], Awaitable[None]]


@dataclass(frozen=True)
class _Shared:
    controllers: Sequence[Controller[Any]]
    clusters: Clusters
    log: Log
    desk: Desk
    stop: asyncio.Event


@dataclass(frozen=True)
class Service:
    cluster: options.ClusterOptions
    nats: options.NatsOptions
    log: service_options.LogOptions
    process: service_options.ProcessOptions
    watch: service_options.WatchOptions | None = None
    election: service_options.ElectionOptions | None = None
    work: service_options.WorkOptions | None = None
    vm: service_options.VmOptions | None = None

    def run(self) -> None:
        logs.configure(self.process.log_format, self.process.verbosity)
        if self.process.traces:
            _start_tracing(self.nats.installation)
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        controllers = loading.load(self.process.controllers)
        with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
            loop = runner.get_loop()
            tasks.run_to_end(loop, loop.create_task(self._serve(controllers)))

    async def _serve(self, controllers: Sequence[Controller[Any]]) -> None:
        desk, stop = Desk(_process_name(), Health()), asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, _on_signal, number, stop)
        log = Log(self._log_settings(), desk.health)
        async with aclosing(self._clusters(desk.health)) as clusters, AsyncExitStack() as cleanup:
            shared = _Shared(controllers, clusters, log, desk, stop)
            # All is imported and wired before anything connects: that blocks for seconds on a
            # busy machine, and would use up the first connection's time.
            roles = [*self._watchers(shared), *self._workers(shared, cleanup)]
            gc.freeze()
            await tasks.race(
                tasks.together(*(role() for role in roles)),
                log.run(),
                clusters.run(),
                control.answer(log, desk.answerers),
                self._probes(shared),
            )
        logger.info("stopped")

    def _clusters(self, health: Health) -> Clusters:
        export = self.process.api_export_name
        if export and (len(self.cluster.contexts) > 1 or self.process.namespace):
            raise SetupError("--api-export-name takes one --context, and no --namespace")
        contexts = Contexts(self.cluster.kubeconfig, self.cluster.contexts)
        return Export(contexts.homes[0], export, health) if export else contexts

    def _log_settings(self) -> LogSettings:
        return replace(
            self.nats.log_settings(),
            partitions=self.log.partitions,
            replicas=self.log.nats_replicas,
            max_bytes=self.log.log_max_bytes,
        )

    def _probes(self, shared: _Shared) -> Awaitable[None]:
        if self.process.listen is None:
            return asyncio.Future()
        from wakeline.cli import probes

        return probes.serve(self.process.listen, shared.desk, shared.log)

    def _watchers(self, shared: _Shared) -> list[_Role]:
        if (given := self.watch) is None or (election := self.election) is None:
            return []
        from wakeline.watcher.election import Candidacy, Election
        from wakeline.watcher.feed import WatchSettings
        from wakeline.watcher.watcher import Watcher

        settings = WatchSettings(
            self.process.namespace,
            given.selector,
            math.ceil(given.watch_timeout),
            given.relist_every,
            given.retention,
        )
        health, identity = shared.desk.health, election.holder_identity or shared.desk.process
        watcher = Watcher(shared.controllers, shared.log, settings, health)
        shared.desk.watcher = partial(watcher.report, identity)

        def role(home: Cluster) -> _Role:
            lead = partial(watcher.run, partial(shared.clusters.sources, home), shared.stop)
            if not election.leader_elect:
                return lead
            namespace = election.lease_lock_namespace or home.default_namespace
            candidacy = Candidacy(namespace, election.lease_name(self.nats.installation), identity)
            return partial(Election(home, candidacy, health).run, lead, shared.stop)

        return [role(home) for home in shared.clusters.homes]

    def _workers(self, shared: _Shared, cleanup: AsyncExitStack) -> list[_Role]:
        if (given := self.work) is None:
            return []
        from wakeline.reconciler.worker import Worker, WorkerSettings
        from wakeline.store.database import Database

        journal = JournalSettings(given.journal_max_bytes, given.journal_max_age)
        settings = WorkerSettings(
            shared.desk.process,
            self.process.namespace,
            given.concurrency,
            given.reconcile_timeout,
            given.shutdown_grace,
            journal if given.journal else None,
        )
        database = Database(service_options.store_address(given.store))
        cleanup.callback(database.close)
        controllers = [self._equipped(each, database, shared.desk) for each in shared.controllers]
        shared.desk.worker = worker = Worker(
            shared.clusters, controllers, shared.log, database, settings, shared.desk.health
        )
        return [partial(worker.run, shared.stop)]

    def _equipped(
        self, controller: Controller[Any], database: "Database", desk: Desk
    ) -> Controller[Any]:
        if not loading.is_vm(controller) or self.vm is None:
            return controller
        from wakeline.cli import vm_setup
        from wakeline.store.reservations import Reservations

        return vm_setup.equipped(
            controller, self.vm, self.process.namespace, Reservations(database), desk
        )


def _start_tracing(installation: str) -> None:
    try:
        from wakeline.cli import traces
    except ImportError:
        raise SetupError("--traces needs OpenTelemetry: install Wakeline's [otel] extra") from None
    traces.start(installation)


def _process_name() -> str:
    return f"{socket.gethostname()}-{os.getpid()}"


def _on_signal(number: int, stop: asyncio.Event) -> None:
    if stop.is_set():
        os._exit(128 + number)  # The second one does not wait.
    logger.info("stopping")
    stop.set()
