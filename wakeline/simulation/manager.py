"""A whole installation in memory: real controller loops, between pretend servers."""

import asyncio
import math
import random
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from wakeline._internal.calls.operations import hook
from wakeline._internal.objects import buckets
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key, Kind
from wakeline._internal.support.health import Health
from wakeline.controller import Controller
from wakeline.events import gaps
from wakeline.events.envelope import Change, Event
from wakeline.simulation import calls
from wakeline.simulation.apiserver.cluster import MemoryCluster
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.cache import LaggingCache
from wakeline.simulation.fakes import Fakes
from wakeline.simulation.faults import Schedule
from wakeline.simulation.log import SimulatedLog
from wakeline.simulation.scenario import resources_of
from wakeline.simulation.trace import Trace
from wakeline_reconciler.controller_loop import ControllerLoop
from wakeline_reconciler.execution.dispatcher import Finished
from wakeline_reconciler.execution.runner import Report, Runner
from wakeline_reconciler.scheduler import triggers
from wakeline_reconciler.scheduler.scheduler import Request
from wakeline_reconciler.sharding.partition import Partition
from wakeline_reconciler.sources.related_kind import RelatedKind, related_kinds
from wakeline_store.types import Lease, Row

INSTALLATION = "simulation"

_RESTART_AFTER = 5
_RELIST_AFTER = 3
_DEADLINE = 60
_CONCURRENCY = 16
_RUNAWAY = 200
_A_REAL_WAIT = 0.05
_SOONEST_WHILE_STOPPED = 5
"""A time that is just ahead of a stopped clock never comes, and must not be asked for in a spin."""


class _Working(NamedTuple):
    loop: ControllerLoop
    partition: Partition
    """The only one."""
    related: list[RelatedKind]


class SimulatedManager:
    def __init__(
        self,
        controllers: Sequence[Controller[Any]],
        clusters: Iterable[str],
        schedule: Schedule,
        abort: Callable[[BaseException], None],
        luck: int,
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self.abort = abort
        self.fakes = Fakes(controllers)
        self._controllers = [each.using(services=self.fakes.by_service) for each in controllers]
        self.stopped_at = math.inf
        """The controllers' clock goes no further, so that a schedule can come to rest."""
        self.trace = Trace(controllers, self.fakes.by_service, self._loop.time)
        self.log = SimulatedLog(controllers, schedule, self.now, self._deliver)
        self.calls = calls.Calls(self, schedule, self.log, self.trace, luck)
        self.clusters = {name: self._make_cluster(name, luck) for name in clusters}
        self.health = Health(quiet=True)
        self.timers: dict[tuple[str, Key], tuple[float, float]] = {}
        """When each controller has asked to see a key again, and after how long. Not retries."""
        self.polling: set[Key] = set()
        self.reconciles = Counter[Key]()
        self.runaway: Key | None = None
        self.gaps: list[str] = []
        self._rows: dict[str, dict[str, Row]] = {each.name: {} for each in controllers}
        self._chance = random.Random(0)
        self._heard: dict[Key, Event] = {}
        self._sequence = 0
        self._working: list[_Working] = []
        self._starts = 0

    def now(self) -> float:
        return min(self._loop.time(), self.stopped_at)

    @property
    def is_behind(self) -> bool:
        return not self._working or bool(self.log.withheld)

    def stop_clock(self) -> None:
        """Each key with a timer runs once more, so that what it shows is of this very time."""
        self.stopped_at = self.now()
        self.trace.counters_count = False
        self.trace.touch()
        for loop, _, _ in self._working:
            for name, key in self.timers:
                if name == loop.sources.controller.name:
                    loop.scheduler.wake(key, triggers.TIMER)

    def start_worker(self) -> None:
        if self._working or self.runaway:
            return
        self._starts += 1
        self.log.forget_delays()
        self._heard = {key: event for key, event in self.log.newest.items() if not event.gone}
        self._working = [self._start(controller) for controller in self._controllers]

    def stop_worker(self) -> None:
        """Without its lease it can do nothing more, which is all that a crash comes to."""
        for working in self._working:
            working.loop.end(working.partition.lease)
        self._working = []

    def crash(self, *, for_long: bool) -> None:
        self.stop_worker()
        if not for_long:
            self._loop.call_later(_RESTART_AFTER, self._restart)

    def _restart(self) -> None:
        self.trace.touch()  # A step at this very moment finds work undone.
        self.start_worker()

    def hand_over(self) -> None:
        self.stop_worker()
        self._loop.call_soon(self.start_worker)

    def hear_from(self, service: str) -> None:
        """A fake is not listened to. This stands for what a real `listen` would report."""
        for loop, _, _ in self._working:
            services = loop.sources.controller.services
            if any(each.__name__ == service and hook(each, "listen") for each in services):
                loop.sources.wakeups.drifted(None)

    def lose_store(self) -> None:
        self.stop_worker()
        for rows in self._rows.values():
            rows.clear()
        self.start_worker()

    def lose_log(self) -> None:
        self.log.lose()
        self._heard.clear()
        for loop, partition, _ in self._working:
            loop.sources.own_kind.load(partition, [])
        self._loop.call_later(_RELIST_AFTER, self._relist)

    def catch_up(self) -> None:
        """End an outage, and every delay of the log."""
        self.start_worker()
        self.log.catch_up()

    def report(self, controller: Controller[Any], report: Report) -> None:
        if report.is_notable:
            self.log.records.append(report.record)
        self.trace.note_calls(report.record)
        if not self._working or report.record["worker"] != self._worker_name:
            return  # The key is another worker's by now.
        self.trace.note_outcome(controller, report)
        waits = (report.record["next"] or 0) >= _A_REAL_WAIT
        if waits and report.record["trigger"] in triggers.BY_ITS_CLOCK:
            self.reconciles.pop(report.key, None)
        elif not report.error:
            self.reconciles[report.key] += 1
            if self.reconciles[report.key] > _RUNAWAY:
                self.runaway = report.key
                self.stop_worker()

    def mark_gap(self, what: str, about: Iterable[gaps.Objects] = ()) -> None:
        self.gaps.append(what)
        self.log.records.append(gaps.gap(self.now(), what, about))

    @property
    def _worker_name(self) -> str:
        return f"worker-{self._starts}"

    def _make_cluster(self, name: str, luck: int) -> MemoryCluster:
        resources = resources_of(self._controllers)
        cluster = MemoryCluster(name, resources, self._loop.time, self._controllers, luck)
        cluster.storage.listeners.append(partial(self._note_writer, cluster))
        cluster.storage.listeners.append(partial(self.trace.note_event, cluster))
        cluster.storage.listeners.append(partial(self.log.publish, name))
        return cluster

    def _note_writer(
        self, cluster: MemoryCluster, change: Change, place: Place, now: Json, before: Json | None
    ) -> None:
        if self.log.writer == "controller":
            self.trace.timeliness.note_write(cluster, change, place, now, before)
        elif self.log.writer == "kubernetes":
            self.trace.timeliness.note_progress(cluster, now)

    def _start(self, controller: Controller[Any]) -> _Working:
        caches = {x: LaggingCache(controller, each, self.log) for x, each in self.clusters.items()}
        runner = Runner(
            controller,
            INSTALLATION,
            self._worker_name,
            _DEADLINE,
            self.clusters.__getitem__,
            self.trace.sensitive,
            reporter=self,
            caches=lambda lease: caches,
            provide=self.fakes.provide,
            has_rivals=sum(each.kind == controller.kind for each in self._controllers) > 1,
            clock=self.now,
            chance=self._chance,
            annotate=calls.annotate,
        )
        runner.wrap = self.calls.wrapper(runner.sensitive_places)
        runner.intercept = partial(self.calls.intercept, runner.sensitive_places)
        run = partial(self._run, runner)
        loop = ControllerLoop(controller, run, self._save, _CONCURRENCY, self.now, self.health)
        partition = loop.hold(Lease(controller.name, buckets.ALL, "", ""), lambda: True)
        partition.crashed = self.abort
        partition.rows = dict(self._rows[controller.name])
        newest = (each for each in self.log.newest.values() if _is_of(controller.kind, each))
        loop.sources.own_kind.load(partition, [(self._sequence, each.packed()) for each in newest])
        loop.sources.own_kind.set_tasks(partition, loop.sources.task_keys(self.clusters))
        loop.scheduler.set_open(self.clusters)
        related = related_kinds(loop.sources, self.trace.sensitive, self.health)
        return _Working(loop, partition, related)

    async def _run(self, runner: Runner, request: Request, *rest: Any) -> Finished:
        at, waited = (runner.controller.name, request.key), None
        if request.trigger == triggers.PERIODIC:
            waited = runner.controller.tasks[request.key.name].every
        elif request.trigger in triggers.BY_ITS_CLOCK and at in self.timers:
            waited = self.timers[at][1]
        calls.begin_reconcile(request.key)
        self.trace.conduct.begin(request.key, waited)
        self.trace.timeliness.begin(request.key, waited)
        finished = await runner.run(request, *rest)
        wakeup = finished.wakeup
        if request.partition.ended:
            return finished  # The key's timer is its next worker's.
        self.timers.pop(at, None)
        self.polling.discard(request.key)
        if wakeup and wakeup.trigger in (triggers.TIMER, triggers.POLL):
            is_ahead = (
                wakeup.trigger == triggers.TIMER and 0 < wakeup.after < _SOONEST_WHILE_STOPPED
            )
            if is_ahead and self._loop.time() >= self.stopped_at:
                wakeup = replace(wakeup, after=_SOONEST_WHILE_STOPPED)
            self.timers[at] = self._loop.time() + wakeup.after, wakeup.after
            self.polling.update([request.key] if wakeup.trigger == triggers.POLL else ())
        return finished._replace(wakeup=wakeup)

    def _deliver(self, event: Event) -> None:
        self._sequence += 1
        before = self._heard.pop(event.key, None)
        if not event.gone:
            self._heard[event.key] = event
        for loop, partition, related in self._working:
            if _is_of(loop.sources.controller.kind, event):
                loop.sources.own_kind.observe(partition, self._sequence, event.packed())
            for each in related:
                if _is_of(each.kind, event):
                    each.observe(event, before)

    def _relist(self) -> None:
        self.log.relist()
        for working in self._working:
            for each in working.related:
                each.reloaded()

    async def _save(self, lease: Lease, row: Row) -> None:
        if row.blank:
            self._rows[lease.controller].pop(row.uid, None)
        else:
            self._rows[lease.controller][row.uid] = row


def _is_of(kind: Kind, event: Event) -> bool:
    return (event.key.group, event.key.kind) == (kind.group, kind.name)
