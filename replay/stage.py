"""A whole installation in memory: the real engine and runner, between pretend servers."""

import asyncio
import random
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from typing import Any

from wakeline import children
from wakeline.calls import KUBERNETES, Call
from wakeline.controller import Controller, declarations_of
from wakeline.documents import Json
from wakeline.errors import ApiError, ReconcileError, SetupError
from wakeline.events.envelope import Change, Event, gap
from wakeline.identity import Key
from wakeline.reconciler import loops, relations
from wakeline.reconciler.engine import Engine
from wakeline.reconciler.runner import ControllerRunner, Surroundings, Turn
from wakeline.reconciler.share import TASK, Share, task_keys
from wakeline.redaction import redacted
from wakeline.replay.cluster import MemoryCluster
from wakeline.replay.faults import Schedule
from wakeline.resource import Resource
from wakeline.store.types import Lease, LeaseLost, Row

INSTALLATION = "simulation"

_LATENCY = 0.001
_RESTART_AFTER = 5
_DEADLINE = 60
_CONCURRENCY = 16
_RUNAWAY = 200


class Stage:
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
        self.turns = Counter[Key]()
        self.runaway: Key | None = None
        self._chance = random.Random(0)
        self._newest: dict[Key, Event] = {}
        self._heard: dict[Key, Event] = {}
        self._withheld: set[Key] = set()
        self._stale: list[Event] = []
        self._sequence = 0
        self._working: list[tuple[Controller[Any], Engine, Share]] = []
        self._starts = 0
        self._sensitive = declarations_of(controllers)

    def start_worker(self) -> None:
        if self._working or self.runaway:
            return
        self._starts += 1
        around = Surroundings(
            INSTALLATION,
            f"worker-{self._starts}",
            self.clusters.__getitem__,
            self._save,
            self._report,
            lambda what: self.records.append(gap(self._loop.time(), what)),
            self._sensitive,
            _DEADLINE,
            self._loop.time,
            self._chance,
            self._intercept,
        )
        self._withheld.clear()
        self._heard = {key: event for key, event in self._newest.items() if not event.gone}
        for controller in self._controllers:
            engine = Engine(
                controller, ControllerRunner(controller, around), _CONCURRENCY, self._loop.time
            )
            share = Share(Lease(controller.name, 0, "", ""), lambda: True)
            share.rows = dict(self.rows[controller.name])
            self._working.append((controller, engine, share))
            newest = (
                event for event in self._newest.values() if _is_of(controller.resource, event)
            )
            engine.load(share, [(self._sequence, each, each.pack()) for each in newest])
            engine.set_tasks(share, task_keys(self.clusters, controller.tasks))
            engine.set_open(self.clusters)

    def stop_worker(self) -> None:
        """Without its lease it can do nothing more, which is all that a crash comes to."""
        for _, engine, share in self._working:
            engine.forget(share)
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

    def _publisher(self, cluster: str) -> Callable[[Change, type[Resource], Json], None]:
        def publish(change: Change, resource: type[Resource], document: Json) -> None:
            names, kind = document["metadata"], resource.__kind__
            key = Key(cluster, kind.group, kind.name, names.get("namespace", ""), names["name"])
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
        for controller, engine, share in self._working:
            if _is_of(controller.resource, event):
                engine.observe(share, self._sequence, event, event.pack())
            for key, reason in _related(controller, share, event, before):
                if entry := share.entries.get(key):
                    engine.wake(entry, reason, by=frozenset([event.version]))

    async def _intercept(self, call: Call, perform: Callable[[], Awaitable[Any]]) -> Any:
        faults = self._schedule.strike("effect", str(call))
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

    def _report(self, controller: Controller[Any], turn: Turn) -> None:
        if turn.is_notable:
            self.records.append(turn.record)
        if turn.record["trigger"] != "poll" and not turn.error:
            self.turns[turn.key] += 1
            if self.turns[turn.key] > _RUNAWAY:
                self.runaway = turn.key
                self.stop_worker()


def _make_fakes(controllers: Sequence[Controller[Any]]) -> dict[type, object]:
    makers = {service: make for each in controllers for service, make in each.fakes.items()}
    for controller in controllers:
        for service in controller.services.keys() - makers.keys():
            raise SetupError(
                f"a simulation must not call the real {service.__name__}: pass "
                f"fakes={{{service.__name__}: Fake{service.__name__}}} to Controller()"
            )
    return {service: make() for service, make in makers.items()}


def _is_of(resource: type[Resource], event: Event) -> bool:
    return (event.key.group, event.key.kind) == (resource.__kind__.group, resource.__kind__.name)


def _related(
    controller: Controller[Any], share: Share, event: Event, before: Event | None
) -> Iterator[tuple[Key, str]]:
    """The wake-ups that the watcher and a worker's mirrors would make of an event."""
    if any(_is_of(each, event) for each in controller.owns):
        for state in filter(None, (before, event)):
            if owner := children.owner_key(event.key, state.object, [controller.kind]):
                yield owner, loops.CHILD
    for watch in (each for each in controller.watched if _is_of(each.resource, event)):
        everyone = {k for k in share.entries if k.cluster == event.key.cluster and k.kind != TASK}
        keys = relations.affected(watch, controller.kind, event, before)
        yield from ((key, loops.WATCHED) for key in sorted(everyone if keys is None else keys))
