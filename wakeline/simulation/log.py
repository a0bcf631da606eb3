"""The log in memory: it carries each change to the worker, unless a fault holds it up."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from msgspec.structs import replace

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key
from wakeline._internal.secrets.redaction import redacted
from wakeline.controller import Controller, declarations_of
from wakeline.events.envelope import Change, Event
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.faults import Schedule
from wakeline.simulation.scenario import resources_of

Writer = Literal["controller", "user", "kubernetes", "nobody"]
"""What `nobody` writes counts as having been there all along: no record or fault is about it."""


class SimulatedLog:
    def __init__(
        self,
        controllers: Sequence[Controller[Any]],
        schedule: Schedule,
        clock: Callable[[], float],
        deliver: Callable[[Event], None],
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._schedule = schedule
        self._clock = clock
        self._deliver = deliver
        self._resources = resources_of(controllers)
        self._sensitive = declarations_of(controllers)
        self._controlled = {each.kind.path for each in controllers}
        self._followed = {x.__kind__.path for each in controllers for x in each.followed}
        self._stale: list[Event] = []
        self._lagging: set[str] = set()
        self._is_lost = False
        self._writer: Writer = "kubernetes"
        self.records: list[Json] = []
        """The events, and the journal."""
        self.newest: dict[Key, Event] = {}
        self.withheld: dict[Key, Place] = {}
        self.has_reordered = False
        """A user's change of a kind that is only watched has been withheld."""
        self.behind: dict[tuple[str, Place], Json | None] = {}
        """What a cache still takes an object for, by cluster and place."""

    @contextmanager
    def written_by(self, writer: Writer) -> Iterator[None]:
        outer, self._writer = self._writer, writer
        try:
            yield
        finally:
            self._writer = outer

    def publish(
        self, cluster: str, change: Change, place: Place, document: Json, before: Json | None
    ) -> None:
        if place.resource not in self._resources:
            return
        names, kind = document["metadata"], self._resources[place.resource].__kind__
        key = Key.of_object(cluster, kind, document)
        event = Event(change, key, names["uid"], names["resourceVersion"], self._clock(), document)
        self.newest[key] = event
        if self._writer == "nobody":
            self._loop.call_soon(self._deliver, event)
            return
        shown = redacted(document, self._sensitive.of(kind), *key)
        self.records.append({"record": "event", **event.to_fields(), "object": shown})
        faults = self._schedule.strike(
            "event",
            lambda: f"the {change} of {kind.name} {key}",
            (self._writer, change, place.resource, "deletionTimestamp" in names),
            self._possible_faults(place.resource),
        )
        self._stale += [event] * ("stale" in faults)
        if "lag" in faults:
            self._lagging.add(place.resource)
        if self._is_lost:
            return
        if "skip" in faults or place.resource in self._lagging:
            self.withheld[key] = place
            self.has_reordered |= self._writer == "user" and place.resource not in self._controlled
            if self._writer != "controller":
                self.behind.setdefault((cluster, place), before)
            return
        self.withheld.pop(key, None)
        self.behind.pop((cluster, place), None)
        for _ in range(1 + ("duplicate" in faults)):
            self._loop.call_soon(self._deliver, event)

    @property
    def writer(self) -> Writer:
        return self._writer

    @property
    def is_lagging(self) -> bool:
        return bool(self._lagging)

    def catch_up(self, keys: Sequence[Key] | None = None) -> None:
        """Deliver the newest of what was withheld: of these keys unless they lag, or of all."""
        if keys is None:
            self._lagging.clear()
        for key in sorted(self.withheld.keys() & (self.withheld if keys is None else keys)):
            if self.withheld[key].resource not in self._lagging:
                self.behind.pop((key.cluster, self.withheld.pop(key)), None)
                self._deliver(self.newest[key])

    def forget_delays(self) -> None:
        """A new worker reads the log to its end."""
        self._lagging.clear()
        self.withheld.clear()
        self.behind.clear()

    async def bring_back_stale(self) -> None:
        """As when the log is restored from an older copy, until the watcher's relist."""
        for event in list(self._stale):
            self._deliver(event)
            await asyncio.sleep(1)
            self._deliver(self.newest[event.key])

    def lose(self) -> None:
        self.forget_delays()
        self._is_lost = True

    def relist(self) -> None:
        """After a loss, each object is new to the log, and no deletion is in it."""
        self._is_lost = False
        for event in [each for each in self.newest.values() if not each.gone]:
            self._deliver(replace(event, type=Change.ADD))

    def _possible_faults(self, resource: str) -> tuple[str, ...]:
        if resource not in self._followed:
            return ()
        can_lag = resource not in self._controlled and self._writer != "controller"
        return "skip", "duplicate", "stale", *(["lag"] * can_lag)
