"""Doing one key's turn: the reconcile, its row and its record."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from wakeline import tracing
from wakeline.calls import Call
from wakeline.context import Scope
from wakeline.controller import Controller
from wakeline.documents import Json, clone
from wakeline.draft import Draft
from wakeline.errors import ApiError
from wakeline.events.envelope import Change, Event
from wakeline.identity import Key
from wakeline.reconciler import attempt, recording, schedule, stuck
from wakeline.reconciler.attempt import Outcome, Verdict
from wakeline.reconciler.recording import Recording
from wakeline.reconciler.schedule import Wakeup
from wakeline.reconciler.share import BY_REQUEST, TASK, Entry, Share
from wakeline.reconciler.world import Interceptor, Kubernetes, LiveWorld
from wakeline.redaction import Redactor
from wakeline.store.types import Lease, LeaseLost, Row, StoreUnavailable

_STORE_RETRY = 0.25
_CHANGES = set(Change)
_ALWAYS_RECORDED = {*Change, "child", "watched", BY_REQUEST}
_TRACED = ("cluster", "kind", "namespace", "name", "trigger", "attempt")


@dataclass(frozen=True, slots=True)
class Turn:
    key: Key
    record: Json
    """As the journal keeps it, free of sensitive values."""
    error: Exception | None
    redactor: Redactor
    is_notable: bool
    """An event caused it, or it did something. A routine check that found all well is not."""


@dataclass(frozen=True)
class Surroundings:
    installation: str
    worker: str
    reach: Callable[[str], Kubernetes]
    store: Callable[[Lease, Row], Awaitable[None]]
    report: Callable[[Controller[Any], Turn], None]
    deadline: float
    clock: Callable[[], float] = time.time
    chance: random.Random = field(default_factory=random.Random)
    intercept: Interceptor | None = None
    namespace: str = ""
    """The only one that is served, if any."""


class ControllerRunner:
    def __init__(self, controller: Controller[Any], around: Surroundings) -> None:
        self._controller, self._around = controller, around
        self.list_cached: Callable[[str, str, str, str], list[Json] | None] = lambda *question: None
        self._constants = {
            "controller": controller.name,
            "worker": around.worker,
            "code": recording.code_version(controller),
            "installation": around.installation,
            "settings": controller.settings,
            "deadline": around.deadline,
        }

    async def run(self, entry: Entry, free_slot: Callable[[], None]) -> Wakeup | None:
        event = None if entry.key.kind == TASK else entry.event
        # A retry may come days after its event, so it begins a trace of its own.
        cause = event.trace if event else ""
        parent, link = (cause, "") if entry.reason in _CHANGES else ("", cause)
        with tracing.span(f"reconcile {self._controller.name}", parent=parent, link=link) as span:
            turn, wakeup = await self._take_turn(entry, event, free_slot)
            outcome = turn.record["outcome"]
            told = {name: turn.record[name] for name in _TRACED} | {"outcome": outcome["verdict"]}
            span.annotate(told, outcome.get("error"))
        self._around.report(self._controller, turn)
        return wakeup

    async def _take_turn(
        self, entry: Entry, event: Event | None, free_slot: Callable[[], None]
    ) -> tuple[Turn, Wakeup | None]:
        around, stored, started = self._around, entry.share.row_of(entry), self._around.clock()
        before = replace(stored, attempts=0) if entry.is_retry_requested else stored
        entry.is_retry_requested = False
        cluster, redactor = around.reach(entry.key.cluster), Redactor(*entry.key)
        lister = partial(self._list, entry.key.cluster, cluster)
        world = LiveWorld(self._controller, cluster, entry.share.check, around.intercept, lister)
        tape, now = (
            Recording(self._controller, world, redactor),
            datetime.fromtimestamp(started, UTC),
        )
        settings, state = self._controller.settings, clone(before.state)
        scope = Scope(self._controller, tape, around.installation, now, settings, state)
        try:
            if event:
                outcome = await self._reconcile(entry, event, scope, world, tape)
            else:
                task = self._controller.tasks[entry.key.name]
                outcome = await attempt.run_task(task, scope, around.deadline)
        finally:
            await world.settle(around.deadline)
        ended = around.clock()
        row, wakeup = self._schedule(entry, before, scope.state, outcome, redactor)
        stuck.note(entry, outcome, row, scope, redactor)
        if is_changed := row != stored:
            free_slot()
            await self.save(entry.share, row)
        record = {
            "record": "reconcile",
            "time": started,
            **entry.key._asdict(),
            "uid": before.uid,
            "trigger": entry.reason,
            "attempt": before.attempts + 1,
            "duration": ended - started,
            "next": wakeup.after if wakeup else None,
            **self._constants,
            **tape.fields(before.state, outcome, scope),
        }
        notable = entry.reason in _ALWAYS_RECORDED or world.acted or is_changed
        return Turn(entry.key, record, outcome.error, redactor, notable), wakeup

    async def save(self, share: Share, row: Row) -> None:
        """Keep trying for as long as the lease lasts."""
        if row.blank:
            share.rows.pop(row.uid, None)
        else:
            share.rows[row.uid] = row
        with suppress(LeaseLost):
            while True:
                share.check()
                with suppress(StoreUnavailable):
                    return await self._around.store(share.lease, row)
                await asyncio.sleep(_STORE_RETRY)

    async def _list(self, name: str, cluster: Kubernetes, call: Call) -> list[Json]:
        resource, namespace = call.arguments["resource"], call.arguments["namespace"]
        namespaced = self._controller.resources[resource].__kind__.namespaced
        namespace = (namespace or self._around.namespace) if namespaced else ""
        if call.operation == "list_metadata":
            return await cluster.list_metadata(resource, namespace)
        question = resource, namespace, call.arguments["selector"]
        cached = self.list_cached(name, *question)
        return await cluster.list_objects(*question) if cached is None else cached

    def _schedule(
        self, entry: Entry, row: Row, state: Json, outcome: Outcome, redactor: Redactor
    ) -> tuple[Row, Wakeup | None]:
        entry.conflicts = entry.conflicts + 1 if outcome.verdict is Verdict.CONFLICT else 0
        row, wakeup = schedule.after_outcome(
            replace(row, state=state) if state or row.state else row,
            outcome,
            version=entry.version,
            conflicts=entry.conflicts,
            now=self._around.clock(),
            chance=self._around.chance,
        )
        if row.error is not None or redactor.used:
            row = schedule.storable(row, partial(redactor.scrub, keys=True))
        return row, wakeup

    async def _reconcile(
        self, entry: Entry, event: Event, scope: Scope, world: LiveWorld, tape: Recording
    ) -> Outcome:
        document: Json | None = event.object
        if event.gone:
            deleted = datetime.fromtimestamp(event.time, UTC).isoformat()
            event.object["metadata"]["deletionTimestamp"] = deleted
        elif event.partial:
            cluster, key = self._around.reach(event.key.cluster), event.key
            try:
                document = await cluster.get(self._controller.kind.path, key.namespace, key.name)
            except ApiError as error:
                return Outcome(Verdict.FAILED, error=error)
        if document is None or document["metadata"]["uid"] != event.uid:
            return Outcome(Verdict.CONFLICT)
        world.document, world.is_current, world.is_gone = document, event.partial, event.gone
        tape.begin(document)
        scope.draft = Draft(self._controller.resource, document, tape)
        outcome = await attempt.reconcile(self._controller, scope, self._around.deadline)
        if world.versions:
            entry.wrote(event, world.versions, world.document)
        return outcome
