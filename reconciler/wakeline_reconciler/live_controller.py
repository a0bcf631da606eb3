"""One controller on a live worker: its loop, the readers that feed it, and whether it can work."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from wakeline._internal.calls.operations import hook
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import TASK, Key
from wakeline._internal.support import tasks
from wakeline._internal.support.health import Health
from wakeline.events.log import Log
from wakeline.events.reports import ControllerReport, RetryRequest, Stuck
from wakeline.kube.cluster import Cluster
from wakeline.kube.clusters import Clusters
from wakeline.resource import kubectl_names
from wakeline.services import Changed
from wakeline_reconciler import stuck
from wakeline_reconciler.controller_loop import ControllerLoop
from wakeline_reconciler.execution.runner import Runner
from wakeline_reconciler.open_services import ControllersServices
from wakeline_reconciler.scheduler.scheduler import KeyState
from wakeline_reconciler.sharding.access import Access
from wakeline_reconciler.sharding.stored_rows import StoredRows
from wakeline_reconciler.sources.cached_cluster import CachedCluster
from wakeline_reconciler.sources.kind_reader import KindReader
from wakeline_reconciler.sources.kind_view import KindView
from wakeline_reconciler.sources.listening import keep_listening
from wakeline_reconciler.sources.partition_reader import LOADING, PartitionReader
from wakeline_reconciler.sources.related_kind import RelatedKind, related_kinds
from wakeline_reconciler.sources.wall_clock import WallClock
from wakeline_store.rows import Rows
from wakeline_store.types import Lease

logger = logging.getLogger("wakeline")

_IMPAIRED_AFTER = 3


@dataclass(frozen=True)
class _Held:
    reader: PartitionReader
    rows: StoredRows
    views: dict[KindReader, KindView]
    caches: dict[str, CachedCluster]
    task: asyncio.Task[None]


class LiveController:
    def __init__(
        self,
        runner: Runner,
        services: ControllersServices,
        concurrency: int,
        clusters: Clusters,
        log: Log,
        rows: Rows,
        sensitive_loaded: asyncio.Event,
        health: Health,
        may_work: Callable[[], bool] | None = None,
    ) -> None:
        self._may_work = may_work
        self._controller = controller = runner.controller
        self.name = controller.name
        self._namespace = runner.namespace
        self._clusters = clusters
        self._log = log
        self._rows = rows
        self._sensitive_loaded = sensitive_loaded
        self._health = health
        self._services = services
        runner.provide = services.provide
        self._clock = WallClock(self._note_clock_jump)
        runner.clock = now = self._clock.now
        self._loop = ControllerLoop(controller, runner.run, rows.save, concurrency, now, health)
        self._access = Access(controller, clusters, self._namespace, health)
        related = related_kinds(self._loop.sources, runner.sensitive, health)
        self._related = [self._kind_reader(each) for each in related]
        runner.caches = self._caches_of
        self._held: dict[Lease, _Held] = {}
        self._open: frozenset[str] = frozenset()
        self._reached = set(self._open)
        """Also those that are down. A workspace may refuse us before it is known to have gone."""
        self._last_worked = -math.inf

    async def run(self) -> None:
        await tasks.race(
            self._access.run(self._log, self._clusters_changed),
            self._loop.until_crash(),
            *(reader.run(self._log) for reader in self._related),
            self._listen(),
        )

    @property
    def leases(self) -> set[Lease]:
        return set(self._held)

    @property
    def clusters_in_reach(self) -> frozenset[str]:
        """Under kcp, none is named: its workspaces come and go for all workers alike."""
        return frozenset() if self._clusters.is_kcp else self._open

    def hold(self, lease: Lease, is_valid: Callable[[], bool]) -> None:
        may_work = self._may_work
        partition = self._loop.hold(
            lease, (lambda: is_valid() and may_work()) if may_work else is_valid
        )
        rows = StoredRows(partition, self._rows)
        since = time.monotonic()
        views = {each: each.open_view(lease.buckets) for each in self._related}
        # Under kcp, no checkpoint says how much of a workspace the log has.
        cached = self._clusters.present if views and not self._clusters.is_kcp else {}
        caches = {
            name: CachedCluster(self._controller, each, views, since)
            for name, each in cached.items()
        }
        reader = PartitionReader(
            partition,
            self._loop.sources,
            views.values(),
            self._log,
            self._clusters,
            self._namespace,
        )
        following = asyncio.create_task(self._follow(reader, rows))
        self._held[lease] = _Held(reader, rows, views, caches, following)

    def shed(self, surplus: int) -> list[Lease]:
        return self._loop.shed(surplus)

    async def drop(self, leases: set[Lease]) -> None:
        """Returns once nothing of these partitions runs."""
        dropped = [self._held.pop(lease) for lease in leases]
        for held in dropped:
            for related, view in held.views.items():
                related.close_view(view)
        reading = [held.task for held in dropped]
        ended = [self._loop.end(lease) for lease in leases]
        await tasks.cancel(*reading, *(task for partition in ended for task in partition.busy))

    def doubt_rows(self) -> None:
        for held in self._held.values():
            held.rows.in_doubt.set()

    def review(self) -> bool:
        """Whether the servers are in reach. A short outage does not count: moves cost more."""
        part, problem = f"partitions of {self.name}", None
        for held in self._held.values():
            if held.task.done():
                held.task.result()  # Reading ends only by a fault of our own.
            problem = problem or held.reader.problem
        if problem is None:
            self._health.ok(part)
        elif problem != LOADING and self._log.working:
            self._health.fail(part, problem)
        self._report_foreign()
        self._clock.now()  # At rest, nothing else reads it.
        if self._may_work and not self._may_work():
            for related in self._related:  # Another manager has our keys, and a log of its own.
                related.doubt_views()
        if self._log.working and self._access.open and self._services.are_open:
            self._last_worked = time.monotonic()
        return time.monotonic() - self._last_worked < _IMPAIRED_AFTER

    def report(self) -> ControllerReport:
        counts, first = stuck.survey(self.name, self._loop)
        return ControllerReport(
            controller=self.name,
            buckets=sorted(bucket for lease in self._held for bucket in lease.buckets),
            lag=sum(held.reader.lag for held in self._held.values()),
            queued=self._loop.scheduler.queued,
            running=sum(len(each.busy) for each in self._loop.partitions.values()),
            keys=len(self._loop.scheduler.keys),
            cached=sum(each.cached for each in self._related),
            stuck_counts=counts,
            stuck=first,
        )

    def stuck(self) -> Iterator[Stuck]:
        return stuck.every(self.name, self._loop)

    def task_states(self, task: str) -> dict[str, Json]:
        """By cluster, for those runs of a periodic task that this worker holds."""
        rows = (row for each in self._loop.partitions.values() for row in each.rows.values())
        return {x.key.cluster: x.state for x in rows if (x.key.kind, x.key.name) == (TASK, task)}

    def state_entries(self, name: str) -> dict[Key, object]:
        """This entry of `ctx.state`, for each object that this worker holds and that has it."""
        rows = (row for each in self._loop.partitions.values() for row in each.rows.values())
        return {each.key: each.state[name] for each in rows if name in each.state}

    def retry(self, request: RetryRequest) -> list[KeyState]:
        """Returns those that the request means. A paused one among them is left alone."""
        names = kubectl_names(self._controller.resource) | {self.name}
        if request.kind and request.kind.lower() not in names:
            return []
        meant = [
            known
            for key, known in self._loop.scheduler.keys.items()
            if request.namespace in (None, key.namespace)
            and request.cluster in (None, key.cluster)
            and (key.name == request.name if request.name else stuck.is_failing(key, self._loop))
        ]
        self._loop.sources.wakeups.requested(x.key for x in meant if not x.last_run.is_paused)
        return meant

    async def _follow(self, reader: PartitionReader, rows: StoredRows) -> None:
        await self._sensitive_loaded.wait()
        await self._services.until_open()
        for related in self._related:
            await related.loaded.wait()
        await rows.load()
        await tasks.race(reader.run(), rows.keep_repairing())

    def _note_clock_jump(self) -> None:
        logger.info("the clock has jumped, so the timers of %s are set again", self.name)
        # Not at once: the clock is also read in the middle of a partition's loading.
        asyncio.get_running_loop().call_soon(self._loop.sources.wakeups.clock_jumped)

    def _caches_of(self, lease: Lease) -> dict[str, CachedCluster]:
        return self._held[lease].caches if lease in self._held else {}

    def _kind_reader(self, related: RelatedKind) -> KindReader:
        checkpointed = [] if self._clusters.is_kcp else self._clusters.present
        return KindReader(related, self._reach, self._namespace, checkpointed, self._health)

    def _reach(self, cluster: str) -> Cluster | None:
        return None if self._access.is_down(cluster) else self._clusters.present.get(cluster)

    async def _listen(self) -> None:
        await self._services.until_open()
        listeners = (
            keep_listening(
                partial(self._listen_to, service),
                self._hear,
                f"{service.__name__}.listen of {self.name}",
                self._health,
            )
            for service, provider in self._services.instances().items()
            if hook(provider, "listen")
        )
        await tasks.race(asyncio.Future(), *listeners)

    async def _listen_to(self, service: type, changed: Changed) -> None:
        """It may have been opened anew since the last time."""
        if listen := hook(self._services.instances()[service], "listen"):
            await listen(changed)

    def _hear(self, uid: str | None = None, *, name: str = "", namespace: str = "") -> None:
        wakeups, kind = self._loop.sources.wakeups, self._controller.kind
        if not name:
            wakeups.drifted(uid)
        elif namespace and kind.namespaced:
            wakeups.drifted_keys(Key(x, kind.group, kind.name, namespace, name) for x in self._open)
        else:
            wakeups.drifted_keys([key for key in self._loop.scheduler.keys if key.name == name])

    def _report_foreign(self) -> None:
        part, namespace = f"other namespaces of {self.name}", self._namespace
        if not any(held.reader.foreign for held in self._held.values()):
            self._health.ok(part)
            return
        self._health.warn(
            part,
            f"this worker serves {namespace} alone, so nobody reconciles the other namespaces' "
            f"objects in its partitions: give the watcher --namespace {namespace} too, and each "
            "namespace its own --installation",
        )

    def _clusters_changed(self) -> None:
        gone = self._reached - self._access.open - self._clusters.present.keys()
        self._open = self._access.open
        self._reached = (self._reached - gone) | self._open
        self._loop.scheduler.set_open(self._open)
        for held in self._held.values():
            held.reader.update_tasks()
        for key in self._loop.scheduler.keys if gone and self._controller.cleaner else ():
            if key.cluster in gone and key.kind != TASK:
                logger.warning(
                    "%s %s is stranded: its workspace no longer answers us", key.kind, key
                )
