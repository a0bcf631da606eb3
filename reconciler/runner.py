"""Doing one key's turn: the reconcile, its row and its record."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from wakeline import rules, tracing
from wakeline.calls import Call
from wakeline.context import Scope
from wakeline.controller import Controller
from wakeline.documents import Json, clone
from wakeline.draft import Draft
from wakeline.errors import ApiError, ReconcileError, describe, scrubber
from wakeline.events.envelope import Change, Event
from wakeline.identity import Key
from wakeline.reconciler import attempt, loops, recording, schedule, stuck, watchdog
from wakeline.reconciler.attempt import Outcome, Verdict
from wakeline.reconciler.loops import Streak
from wakeline.reconciler.recording import Recording
from wakeline.reconciler.schedule import Wakeup
from wakeline.reconciler.share import BY_REQUEST, TASK, Entry, Share
from wakeline.reconciler.watchdog import Suspect
from wakeline.reconciler.world import Interceptor, Kubernetes, LiveWorld
from wakeline.redaction import Redactor
from wakeline.sensitive import Declarations
from wakeline.store.types import Lease, LeaseLost, Row, StoreUnavailable

logger = logging.getLogger("wakeline")

_STORE_RETRY = 0.25
_CHANGES = set(Change)
_ALWAYS_RECORDED = {*Change, loops.CHILD, loops.WATCHED, BY_REQUEST}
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
    mark_gap: Callable[[str], None]
    sensitive: Declarations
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
            "rules": rules.CURRENT,
            "installation": around.installation,
            "settings": controller.settings,
            "deadline": around.deadline,
        }

    async def run(self, entry: Entry, free_slot: Callable[[], None]) -> Wakeup | None:
        """Whatever goes wrong in here costs this key alone."""
        redactor = Redactor(*entry.key)
        scrubbing = scrubber.set(redactor.scrub)
        try:
            return await self._run_traced(entry, redactor, free_slot)
        except (Exception, asyncio.CancelledError) as error:
            task = asyncio.current_task()
            if entry.share.ended or task is None:
                raise
            while task.uncancel():  # Only the controller itself can have cancelled it.
                pass
            return await self._fail(entry, error)
        finally:
            scrubber.reset(scrubbing)  # The key's timer would keep it, and its secrets.

    async def _run_traced(
        self, entry: Entry, redactor: Redactor, free_slot: Callable[[], None]
    ) -> Wakeup | None:
        event = None if entry.key.kind == TASK else entry.event
        # A retry may come days after its event, so it begins a trace of its own.
        cause = event.trace if event else ""
        parent, link = (cause, "") if entry.reason in _CHANGES else ("", cause)
        with tracing.span(f"reconcile {self._controller.name}", parent=parent, link=link) as span:
            turn, wakeup = await self._take_turn(entry, event, redactor, free_slot)
            outcome = turn.record["outcome"]
            told = {name: turn.record[name] for name in _TRACED} | {"outcome": outcome["verdict"]}
            span.annotate(told, outcome.get("error"))
        self._around.report(self._controller, turn)
        return wakeup

    async def _fail(self, entry: Entry, error: BaseException) -> Wakeup | None:
        """For what no outcome accounts for: the controller cancelled its task, or we have a bug."""
        why = f"the reconcile ended without an outcome: {describe(error)}"
        logger.warning("%s %s: %s", self._controller.name, entry.key, why, exc_info=error)
        self._around.mark_gap(f"a reconcile of {entry.key.kind} {entry.key} is not recorded: {why}")
        before, outcome = (
            entry.share.row_of(entry),
            Outcome(Verdict.FAILED, error=ReconcileError(why)),
        )
        row, wakeup = self._schedule(entry, before, before.state, outcome, Redactor())
        entry.is_paused, entry.awaited, entry.last_error = False, None, row.error
        await self.save(entry.share, row)
        return wakeup

    async def _take_turn(
        self, entry: Entry, event: Event | None, redactor: Redactor, free_slot: Callable[[], None]
    ) -> tuple[Turn, Wakeup | None]:
        around, stored, started = self._around, entry.share.row_of(entry), self._around.clock()
        before = replace(stored, attempts=0) if entry.is_retry_requested else stored
        streak = entry.streak if entry.streak and entry.streak.caused(entry.woken_by) else None
        entry.is_retry_requested, entry.woken_by = False, frozenset()
        cluster = around.reach(entry.key.cluster)
        lister = partial(self._list, entry.key.cluster, cluster)
        world = LiveWorld(self._controller, cluster, entry.share.check, around.intercept, lister)
        tape = Recording(self._controller, world, redactor, around.sensitive)
        now = datetime.fromtimestamp(started, UTC)
        settings, state = self._controller.settings, clone(before.state)
        scope = Scope(self._controller, tape, around.installation, now, settings, state)
        scope.attempt = before.attempts + 1
        record = {
            "record": "reconcile",
            "time": started,
            **entry.key._asdict(),
            "uid": before.uid,
            "trigger": entry.reason,
            "attempt": scope.attempt,
            **self._constants,
        }
        suspect = Suspect(
            entry.share.lease, before, lambda: (world.versions or [entry.version])[-1]
        )
        suspected = watchdog.suspect.set(suspect)
        try:
            outcome = await self._act(entry, event, scope, world, tape)
            suspect.is_over = True
            ended = around.clock()
            row, wakeup = self._schedule(entry, before, scope.state, outcome, redactor)
            wakeup = self._slowed(entry, streak, tape, wakeup)
            stuck.note(entry, outcome, row, scope, redactor)
            # The watchdog's row is in the store by the time that it says why. Ours replaces it.
            entry.blocked = await asyncio.wrap_future(suspect.blame) if suspect.blame else None
            is_changed = row != stored
            if event is None:
                every = self._controller.tasks[entry.key.name].every
                is_changed = replace(row, due=None) != replace(stored, due=None)
                row = schedule.with_next_run(row, wakeup, every, ended)
            if row != stored or entry.blocked:
                free_slot()
                await self.save(entry.share, row)
        except asyncio.CancelledError:
            if world.acted and entry.share.ended:
                self._report_cut_off(entry, record, before.state, scope, tape)
            raise
        finally:
            suspect.is_over = True
            watchdog.suspect.reset(suspected)
        record |= {"duration": ended - started, "next": wakeup.after if wakeup else None}
        record |= tape.fields(before.state, outcome, scope)
        notable = entry.reason in _ALWAYS_RECORDED or world.acted or is_changed
        return Turn(entry.key, record, outcome.error, redactor, notable), wakeup

    async def _act(
        self, entry: Entry, event: Event | None, scope: Scope, world: LiveWorld, tape: Recording
    ) -> Outcome:
        try:
            if event:
                return await self._reconcile(entry, event, scope, world, tape)
            task = self._controller.tasks[entry.key.name]
            return await attempt.run_task(task, scope, self._around.deadline)
        finally:
            await world.settle(self._around.deadline)

    def _report_cut_off(
        self, entry: Entry, record: Json, state: Json, scope: Scope, tape: Recording
    ) -> None:
        """Its effects have happened, so the history must have them."""
        scope.remarks.append("cut off, as its worker stopped or lost the partition")
        record |= {"duration": self._around.clock() - record["time"], "next": None, "cutOff": True}
        record |= tape.fields(state, Outcome(Verdict.ABANDONED), scope)
        self._around.report(self._controller, Turn(entry.key, record, None, tape.redactor, True))

    def _slowed(
        self, entry: Entry, earlier: Streak | None, tape: Recording, wakeup: Wakeup | None
    ) -> Wakeup | None:
        next_in, now = wakeup.after if wakeup else None, self._around.clock()
        streak = loops.after_run(earlier, self._controller, entry.uid, tape.calls, next_in, now)
        entry.streak = streak
        if streak and streak.delay and not (earlier and earlier.delay):
            logger.warning("%s %s: %s", self._controller.name, entry.key, stuck.of_loop(streak))
        if streak and wakeup and wakeup.after < streak.delay:
            return replace(wakeup, after=streak.delay)
        return wakeup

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
        scope.draft = Draft(self._controller.resource, document, tape, tape.redactor)
        outcome = await attempt.reconcile(self._controller, scope, self._around.deadline)
        if world.versions:
            entry.wrote(event, world.versions, world.document)
        return outcome
