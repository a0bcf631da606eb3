"""Wiring and running a watcher, a worker or both. Every way to start Wakeline ends up here."""

import asyncio
import math
import os
import socket
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from wakeline._internal.serving.wiring import distinct
from wakeline._internal.support import tasks
from wakeline._internal.support.health import Health
from wakeline.controller import Controller
from wakeline.errors import SetupError
from wakeline.events import control
from wakeline.events.journal import JournalSettings
from wakeline.events.log import Log
from wakeline.kube.cluster import Cluster
from wakeline.kube.clusters import Clusters, Contexts
from wakeline.kube.kcp import Export
from wakeline.runtime import log_records, options, probes, upgrading
from wakeline.runtime.loading import uses_hosts
from wakeline.runtime.options import (
    ClusterOptions,
    NatsOptions,
    VmOptions,
    WatcherOptions,
    WebhookOptions,
    WorkerOptions,
)
from wakeline.runtime.status import kinds
from wakeline.runtime.status.responder import StatusResponder
from wakeline.runtime.webhooks import registration
from wakeline.worker_context import WorkerContext

if TYPE_CHECKING:
    from wakeline_store.database import Database

_Role = Callable[[], Awaitable[None]]


@dataclass(frozen=True)
class _Shared:
    """What the watcher and the worker of one run have in common."""

    clusters: Clusters
    log: Log
    responder: StatusResponder
    stop: asyncio.Event
    worker_ended: asyncio.Event = field(default_factory=asyncio.Event)
    leading: asyncio.Event = field(default_factory=asyncio.Event)
    """Whether a sole manager holds its Lease."""


class Manager:
    """Runs controllers as `wakeline run` does, on your event loop.

    With `watcher=None` it is `wakeline reconcile`, and with `worker=None` it is `wakeline watch`.
    `vm` gives the VirtualMachine controller its hosts. `listen` is the probes' host and port.
    A worker serves its controllers' webhooks, as `webhooks` says.
    Logging and signals are left to your program.
    """

    def __init__(
        self,
        controllers: Iterable[Controller[Any]],
        *,
        cluster: ClusterOptions = ClusterOptions(),
        nats: NatsOptions = NatsOptions(),
        watcher: WatcherOptions | None = WatcherOptions(),
        worker: WorkerOptions | None = WorkerOptions(),
        webhooks: WebhookOptions = WebhookOptions(),
        vm: VmOptions | None = None,
        namespace: str = "",
        api_export_name: str | None = None,
        listen: tuple[str | None, int] | None = None,
    ) -> None:
        self._controllers = _checked(controllers)
        self._cluster = cluster
        self._log_settings = options.log_settings(nats)
        self._watcher = watcher
        self._worker = worker
        self._webhooks = webhooks
        self._is_sole = options.is_embedded(nats) and bool(
            worker and watcher and watcher.leader_elect
        )
        """Its log and its store are private, so only the Lease keeps it apart from its like."""
        self._vm = vm
        self._namespace = namespace
        self._api_export_name = api_export_name
        self._listen = listen
        self._check_options()
        self._health = Health()

    async def run(self, stop: asyncio.Event | None = None) -> None:
        """Once `stop` is set, let the reconciles finish, hand the work over, and return.

        It waits for a server that is down, and raises `SetupError` for what waiting cannot fix.
        """
        log_records.scrub_from_now_on()
        for controller in self._controllers:
            controller.freeze()
        health = self._health
        responder = StatusResponder(f"{socket.gethostname()}-{os.getpid()}", health)
        responder.kinds = cache(partial(kinds.described, self._controllers))
        log = Log(self._log_settings, health)
        async with aclosing(self._clusters(health)) as clusters, AsyncExitStack() as cleanup:
            shared = _Shared(clusters, log, responder, stop or asyncio.Event())
            # All is imported and wired before anything connects: that blocks for seconds on a
            # busy machine, and would use up the first connection's time.
            other_parts = set(health.problems)
            roles = [*self._watcher_roles(shared), *self._worker_roles(shared, cleanup)]
            log.stand_by = partial(
                upgrading.wait_for_earlier_processes,
                health=health,
                parts=health.problems.keys() - other_parts,
            )
            webhooks = self._serve_webhooks(shared)
            await tasks.race(
                _play(roles, shared),
                log.run(),
                clusters.run(),
                control.answer(log, responder.answerers),
                self._probes(shared),
                webhooks,
            )

    def _check_options(self) -> None:
        if self._watcher is None and self._worker is None:
            raise SetupError("this Manager would do nothing: give it a watcher, a worker or both")
        if self._namespace and not options.is_label(self._namespace):
            raise SetupError(f"{self._namespace!r} cannot name a namespace: {options.LABEL_RULE}")
        if self._api_export_name and (len(self._cluster.contexts) > 1 or self._namespace):
            raise SetupError("--api-export-name takes one --context, and no --namespace")
        if self._api_export_name and any(map(registration.actions, self._controllers)):
            raise SetupError("webhooks are not served under kcp: leave out --api-export-name")
        lacks_hosts = any(uses_hosts(each) and not each.services for each in self._controllers)
        if lacks_hosts and self._worker and self._vm is None:
            raise SetupError(
                "the VirtualMachine controller has no hosts: pass vm=VmOptions(...) to Manager(), "
                "or run vms.using(services={Hosts: Hosts.in_memory()})"
            )

    def _clusters(self, health: Health) -> Clusters:
        contexts = Contexts(self._cluster.kubeconfig, self._cluster.contexts, waits=False)
        if self._api_export_name:
            return Export(contexts.homes[0], self._api_export_name, health)
        return contexts

    def _probes(self, shared: _Shared) -> Awaitable[None]:
        if self._listen is None:
            return asyncio.Future()
        return probes.serve(self._listen, shared.responder, shared.log)

    def _serve_webhooks(self, shared: _Shared) -> Awaitable[None]:
        if not (self._worker and any(map(registration.actions, self._controllers))):
            return asyncio.Future()
        from wakeline.runtime.webhooks.certificates import Certificates
        from wakeline.runtime.webhooks.server import WebhookServer

        certificates = Certificates(
            self._controllers,
            self._log_settings.installation,
            shared.clusters.homes,
            self._webhooks,
            shared.responder.health,
        )
        homes = shared.clusters.homes
        return WebhookServer(
            self._controllers, self._webhooks, certificates, homes, self._namespace
        ).run()

    def _watcher_roles(self, shared: _Shared) -> list[_Role]:
        """One for each cluster, or one in all for a sole manager."""
        if (given := self._watcher) is None:
            return []
        # Here, so that a process neither loads nor exports the metrics of a role that it lacks.
        from wakeline_watcher.election import Candidacy, Election
        from wakeline_watcher.reflector import WatchSettings
        from wakeline_watcher.standing import Standing
        from wakeline_watcher.watcher import WATCHES, Watcher

        health = shared.responder.health
        identity = given.holder_identity or shared.responder.process
        settings = WatchSettings(
            self._namespace,
            given.selector,
            math.ceil(given.watch_timeout),
            given.relist_every,
            given.retention,
        )
        watcher = Watcher(self._controllers, shared.log, settings, health)
        shared.responder.watcher = partial(watcher.report, identity)

        # A sole manager keeps the Lease until its last reconcile has ended.
        stop = shared.worker_ended if self._is_sole else shared.stop

        def role(*homes: Cluster) -> _Role:
            """It watches them all, under the first one's Lease."""

            async def lead() -> None:
                sources = (partial(shared.clusters.sources, home) for home in homes)
                shared.leading.set()
                try:
                    await tasks.together(*(watcher.run(each, stop) for each in sources))
                finally:
                    shared.leading.clear()

            if not given.leader_elect:
                health.expect(WATCHES)
                return lead
            candidacy = Candidacy(
                given.lease_lock_namespace or homes[0].default_namespace,
                options.lease_name(given.lease_lock_name, self._log_settings.installation),
                identity,
                math.ceil(given.leader_elect_lease_duration),
                self._log_settings.installation,
            )
            if not self._is_sole:
                sources = partial(shared.clusters.sources, homes[0])
                standing = Standing(watcher, homes[0], sources, candidacy, shared.log, health)
                return partial(standing.run, stop)
            # Without the log: this Lease guards effects too, and one witness is too few for that.
            election = Election(homes[0], candidacy, health, says_who_leads=True)
            return partial(election.run, lead, stop)

        homes = shared.clusters.homes
        return [role(*homes)] if self._is_sole else [role(home) for home in homes]

    def _worker_roles(self, shared: _Shared, cleanup: AsyncExitStack) -> list[_Role]:
        if (given := self._worker) is None:
            return []
        from wakeline_reconciler.worker import Worker, WorkerSettings
        from wakeline_store.database import Database

        responder = shared.responder
        journal = JournalSettings(given.journal_max_bytes, given.journal_max_age)
        settings = WorkerSettings(
            responder.process,
            self._namespace,
            given.concurrency,
            given.reconcile_timeout,
            given.shutdown_grace,
            journal if given.journal else None,
            given.lease_duration,
        )
        database = Database(options.store_address(given.store), mends=True)
        if database.is_a_file:
            responder.health.vital.add("store")
        cleanup.callback(database.close)
        controllers = [self._equipped(each, database, responder) for each in self._controllers]
        may_work = shared.leading.is_set if self._is_sole else None
        worker = Worker(
            shared.clusters, controllers, shared.log, database, settings, responder.health, may_work
        )
        responder.worker = worker

        async def work() -> None:
            await worker.run(shared.stop)
            shared.worker_ended.set()

        return [work]

    def _equipped(
        self, controller: Controller[Any], database: "Database", responder: StatusResponder
    ) -> Controller[Any]:
        if not uses_hosts(controller) or self._vm is None:
            return controller
        from wakeline.runtime import vm_setup
        from wakeline_store.reservations import Reservations

        worker = WorkerContext(
            responder.health, Reservations(database, self._log_settings.installation)
        )
        return vm_setup.equipped(controller, self._vm, self._namespace, worker, responder)


async def _play(roles: list[_Role], shared: _Shared) -> None:
    await tasks.race(shared.log.session(), shared.stop.wait())
    if not shared.stop.is_set():
        await tasks.together(*(role() for role in roles))


def _checked(controllers: Iterable[Controller[Any]]) -> list[Controller[Any]]:
    listed = list(controllers) if isinstance(controllers, Iterable) else []
    if not (listed and all(isinstance(each, Controller) for each in listed)):
        raise SetupError("Manager() takes a list of controllers, as in Manager([widgets])")
    return distinct(listed)
