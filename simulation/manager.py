"""A whole installation in memory: real controller loops, between pretend servers."""

import asyncio
import random
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, NamedTuple

from wakeline._internal.calls import KUBERNETES, Call
from wakeline._internal.documents import Json
from wakeline._internal.health import Health
from wakeline._internal.identity import Key, Kind
from wakeline._internal.redaction import redacted
from wakeline.controller import Controller, declarations_of
from wakeline.errors import ApiError, ReconcileError, SetupError
from wakeline.events.envelope import Change, Event, gap
from wakeline.reconciler.controller_loop import ControllerLoop
from wakeline.reconciler.execution.runner import Report, Runner
from wakeline.reconciler.scheduler import triggers
from wakeline.reconciler.sharding.partition import Partition
from wakeline.reconciler.sources.related_kind import RelatedKind, related_kinds
from wakeline.resource import Resource
from wakeline.simulation.cluster import MemoryCluster
from wakeline.simulation.faults import Schedule
from wakeline.store.types import Lease, LeaseLost, Row

INSTALLATION = "simulation"

_LATENCY = 0.001
_RESTART_AFTER = 5
_DEADLINE = 60
_CONCURRENCY = 16
_RUNAWAY = 200


class _Working(NamedTuple):
    loop: ControllerLoop
    partition: Partition
    """The only one."""
    related: list[RelatedKind]


class SimulatedManager:
    def __init__(
        self, controllers: Sequence[Controller[Any]], clusters: Iterable[str], schedule: Schedule
    ) -> None:
        self._loop, self._schedule = asyncio.get_running_loop(), schedule
        self.fakes = _make_fakes(controllers)
        self._controllers = [each.using(services=self.fakes) for each in controllers]
        resources = {path: r for each in controllers for path, r in each.resources.items()}
        self.clusters = {
            name: MemoryCluster(name, resources, self._loop.time, self._publisher(name))
            for name in clusters
        }
        self.rows: dict[str, dict[str, Row]] = {each.name: {} for each in controllers}
        self.records: list[Json] = []
        self.reconciles = Counter[Key]()
        self.runaway: Key | None = None
        self.luck = 0
        """A key draws the same random values until this changes, so that runs can be compared."""
        self._chance = random.Random(0)
        self._newest: dict[Key, Event] = {}
        self._heard: dict[Key, Event] = {}
        self._withheld: set[Key] = set()
        self._stale: list[Event] = []
        self._sequence = 0
        self._working: list[_Working] = []
        self._starts = 0
        self._sensitive = declarations_of(controllers)

    def start_worker(self) -> None:
        if self._working or self.runaway:
            return
        self._starts += 1
        self._withheld.clear()
        self._heard = {key: event for key, event in self._newest.items() if not event.gone}
        self._working = [self._start(controller) for controller in self._controllers]

    def stop_worker(self) -> None:
        """Without its lease it can do nothing more, which is all that a crash comes to."""
        for working in self._working:
            working.loop.end(working.partition.lease)
        self._working = []

    def lose_store(self) -> None:
        self.stop_worker()
        for rows in self.rows.values():
            rows.clear()
        self.start_worker()

    def catch_up(self) -> None:
        """End an outage, and deliver the newest of what was withheld."""
        self.start_worker()
        for key in sorted(self._withheld):
            self._deliver(self._newest[key])
        self._withheld.clear()

    async def bring_back_stale(self, *, final: bool) -> None:
        """As when the log is restored from an older copy, until the watcher's relist."""
        for event in [each for each in self._stale if final or each is not self._newest[each.key]]:
            self._stale.remove(event)
            self._deliver(event)
            await asyncio.sleep(1)
            self._deliver(self._newest[event.key])

    def _start(self, controller: Controller[Any]) -> _Working:
        runner = Runner(
            controller,
            INSTALLATION,
            f"worker-{self._starts}",
            _DEADLINE,
            self.clusters.__getitem__,
            self._sensitive,
            reporter=self,
            entropy=lambda key: random.Random(f"{key} {self.luck}"),
            clock=self._loop.time,
            chance=self._chance,
            intercept=self._intercept,
        )
        loop = ControllerLoop(controller, runner.run, self._save, _CONCURRENCY, self._loop.time)
        partition = loop.hold(Lease(controller.name, 0, "", ""), lambda: True)
        partition.rows = dict(self.rows[controller.name])
        newest = (each for each in self._newest.values() if _is_of(controller.kind, each))
        loop.sources.own_kind.load(partition, [(self._sequence, each.packed()) for each in newest])
        loop.sources.own_kind.set_tasks(partition, loop.sources.task_keys(self.clusters))
        loop.scheduler.set_open(self.clusters)
        related = related_kinds(loop.sources, self._sensitive, Health(quiet=True))
        return _Working(loop, partition, related)

    def _publisher(self, cluster: str) -> Callable[[Change, type[Resource], Json], None]:
        def publish(change: Change, resource: type[Resource], document: Json) -> None:
            names, kind = document["metadata"], resource.__kind__
            key = Key.of_object(cluster, kind, document)
            event = Event(
                change, key, names["uid"], names["resourceVersion"], self._loop.time(), document
            )
            shown = redacted(document, self._sensitive.of(kind), *key)
            self.records.append({"record": "event", **event.to_fields(), "object": shown})
            self._newest[key] = event
            faults = self._schedule.strike("event", f"the {change} of {kind.name} {key}")
            self._stale += [event] * ("stale" in faults)
            if "skip" in faults:
                self._withheld.add(key)
            else:
                for _ in range(1 + ("duplicate" in faults)):
                    self._loop.call_soon(self._deliver, event)

        return publish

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

    async def _intercept(self, call: Call, perform: Callable[[], Awaitable[Any]]) -> Any:
        faults = self._schedule.strike("effect", call.name)
        self._suffer(faults, "before", call)
        await asyncio.sleep(_LATENCY)
        result = await perform()
        self._suffer(faults, "after", call)
        return result

    def _suffer(self, faults: set[str], moment: str, call: Call) -> None:
        if f"error-{moment}" in faults:
            message = "an injected error"
            raise (
                ApiError(message, status=500)
                if call.target == KUBERNETES
                else ReconcileError(message)
            )
        if faults & {f"crash-{moment}", f"outage-{moment}"}:
            self.stop_worker()
            if f"crash-{moment}" in faults:
                self._loop.call_later(_RESTART_AFTER, self.start_worker)
            raise LeaseLost("the worker crashed")

    async def _save(self, lease: Lease, row: Row) -> None:
        if row.blank:
            self.rows[lease.controller].pop(row.uid, None)
        else:
            self.rows[lease.controller][row.uid] = row

    def report(self, controller: Controller[Any], report: Report) -> None:
        if report.is_notable:
            self.records.append(report.record)
        if report.record["trigger"] != triggers.POLL and not report.error:
            self.reconciles[report.key] += 1
            if self.reconciles[report.key] > _RUNAWAY:
                self.runaway = report.key
                self.stop_worker()

    def mark_gap(self, what: str) -> None:
        self.records.append(gap(self._loop.time(), what))


def _make_fakes(controllers: Sequence[Controller[Any]]) -> dict[type, object]:
    makers = {service: make for each in controllers for service, make in each.fakes.items()}
    for controller in controllers:
        for service in controller.services.keys() - makers.keys():
            raise SetupError(
                f"a simulation must not call the real {service.__name__}: pass "
                f"fakes={{{service.__name__}: Fake{service.__name__}}} to Controller()"
            )
    return {service: make() for service, make in makers.items()}


def _is_of(kind: Kind, event: Event) -> bool:
    return (event.key.group, event.key.kind) == (kind.group, kind.name)
