"""Running one request: the reconcile, then its row in the store, then its record."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any, Protocol

import msgspec
from msgspec.structs import replace

from wakeline._internal.calls.backend import Send
from wakeline._internal.calls.kubernetes import Cache, Kubernetes
from wakeline._internal.calls.providers import Provide
from wakeline._internal.calls.recorded_requests import requests_in
from wakeline._internal.objects import claims
from wakeline._internal.objects.documents import Json, clone, field_of
from wakeline._internal.objects.identity import TASK, Key
from wakeline._internal.reconciling import conditions
from wakeline._internal.reconciling.pending_changes import PendingChanges
from wakeline._internal.reconciling.scope import Scope
from wakeline._internal.secrets.declarations import Declarations
from wakeline._internal.secrets.redaction import Redactor
from wakeline._internal.support import tracing
from wakeline.controller import Controller, has_pause
from wakeline.errors import ApiError, Conflict, ReconcileError, describe, scrubber
from wakeline.events import gaps
from wakeline.events.envelope import Event
from wakeline.results import Poll
from wakeline_reconciler.execution import attempt, code_version, recording, watchdog
from wakeline_reconciler.execution.dispatcher import Finished, Slot
from wakeline_reconciler.execution.inheritance import Estate, Heir
from wakeline_reconciler.execution.live_backend import Interceptor, LiveBackend
from wakeline_reconciler.execution.marking import Marking
from wakeline_reconciler.execution.recording import Recording
from wakeline_reconciler.execution.routes import Routes
from wakeline_reconciler.execution.sensitive_places import SensitivePlaces
from wakeline_reconciler.execution.watchdog import Suspect
from wakeline_reconciler.scheduler import loops, retries, triggers
from wakeline_reconciler.scheduler.loops import Streak
from wakeline_reconciler.scheduler.outcomes import LastRun, Outcome, Verdict
from wakeline_reconciler.scheduler.retries import Wakeup
from wakeline_reconciler.scheduler.scheduler import Request
from wakeline_reconciler.sharding.partition import Partition
from wakeline_reconciler.sources.object_cache import Cached, Written
from wakeline_store.types import Lease, LeaseLost, Row

logger = logging.getLogger("wakeline")

_TRACED = ("cluster", "kind", "namespace", "name", "trigger", "attempt")


class Report(msgspec.Struct, frozen=True):
    """Of one reconcile."""

    key: Key
    record: Json
    """As the journal keeps it, free of sensitive values."""
    error: Exception | None
    redactor: Redactor
    is_notable: bool
    """An event caused it, or it did something. A routine check that found all well is not."""


class Reporter(Protocol):
    def report(self, controller: Controller[Any], report: Report) -> None: ...

    def mark_gap(self, what: str, about: Iterable[gaps.Objects]) -> None:
        """Say in the journal that a record is missing."""


@dataclass
class Runner:
    controller: Controller[Any]
    installation: str
    worker: str
    deadline: float
    reach: Callable[[str], Kubernetes]
    sensitive: Declarations
    reporter: Reporter
    namespace: str = ""
    """The only one that is served, if any."""
    caches: Callable[[Lease], Mapping[str, Cache]] = lambda lease: {}
    """For a partition's reconciles, by cluster."""
    provide: Provide | None = None
    estate: Estate | None = None
    # A simulation sets these six.
    has_rivals: bool = True
    """Whether another installation or controller may serve the same objects."""
    wrap: Callable[[Send], Send] | None = None
    annotate: Callable[[list[Json]], None] | None = None
    """It may add to the entries of a reconcile's requests, before they are recorded."""
    clock: Callable[[], float] = time.time
    chance: random.Random = field(default_factory=random.Random)
    intercept: Interceptor | None = None

    def __post_init__(self) -> None:
        self.controller.freeze()
        self.facts = self.controller.facts()
        self.sensitive_places = SensitivePlaces(self.controller, self.sensitive)
        self.in_every_record = {
            "controller": self.controller.name,
            "worker": self.worker,
            "code": code_version.of(self.controller).version,
            "recordVersion": recording.RECORD_VERSION,
            "installation": self.installation,
            "deadline": self.deadline,
        }

    async def run(
        self, request: Request, cached: Cached, last_run: LastRun, slot: Slot
    ) -> Finished:
        """Whatever goes wrong in here costs this key alone."""
        redactor = Redactor(*request.key)
        scrubber.set(redactor.scrub)
        try:
            return await _Reconcile(self, request, cached, last_run, slot, redactor).run()
        except (Exception, asyncio.CancelledError) as error:
            task = asyncio.current_task()
            if request.partition.ended or task is None:
                raise
            while task.uncancel():  # Only the controller itself can have cancelled it.
                pass
            return await self._fail(cached, error)

    async def _fail(self, cached: Cached, error: BaseException) -> Finished:
        """For what no outcome accounts for: the controller cancelled its task, or we have a bug."""
        key = cached.key
        why = f"the reconcile ended without an outcome: {describe(error)}"
        logger.warning("%s %s: %s", self.controller.name, key, why, exc_info=error)
        this = gaps.Objects(group=key.group, kind=key.kind, namespace=key.namespace, name=key.name)
        self.reporter.mark_gap(f"a reconcile of {key.kind} {key} is not recorded: {why}", [this])
        row, wakeup = retries.after_outcome(
            cached.partition.row_of(key, cached.uid),
            Outcome(Verdict.FAILED, error=ReconcileError(why)),
            version=cached.version,
            conflicts=0,
            now=self.clock(),
            chance=self.chance,
        )
        row = retries.storable(row, Redactor().scrub)
        await cached.partition.save(row)
        return Finished(wakeup, LastRun(error=row.error))


@dataclass
class _LeaseGuard:
    """Apart from the reconcile, or a cycle would keep all its objects until the next collection."""

    partition: Partition
    has_refused: bool = False

    def check(self) -> None:
        """The lease may be good again in a moment, but this reconcile has missed an effect."""
        if self.has_refused:
            raise LeaseLost
        try:
            self.partition.check()
        except LeaseLost:
            self.has_refused = True
            raise


class _Reconcile:
    def __init__(
        self,
        runner: Runner,
        request: Request,
        cached: Cached,
        last_run: LastRun,
        slot: Slot,
        redactor: Redactor,
    ) -> None:
        controller, key = runner.controller, request.key
        self._runner = runner
        self._request = request
        self._cached = cached
        self._last_run = last_run
        self._slot = slot
        self._redactor = redactor
        self._started = runner.clock()
        self._queued_for = max(0.0, asyncio.get_running_loop().time() - request.queued_at)
        self._event = None if key.kind == TASK else cached.event()
        self._stored = request.partition.row_of(key, cached.uid)
        self._row = replace(self._stored, attempts=0) if request.clears_backoff else self._stored
        self._guard = _LeaseGuard(request.partition)
        self._is_cut_off = False
        self._rival: str | None = None
        """The other installation that the object belongs to."""
        cluster = runner.reach(key.cluster)
        cache = runner.caches(request.partition.lease).get(key.cluster)
        self._backend = LiveBackend(
            controller,
            Routes(controller, cluster, cache, runner.namespace, key.kind == TASK, runner.provide),
            self._guard.check,
            runner.intercept,
            runner.installation if runner.has_rivals else None,
        )
        self._marking = Marking(self._backend, redactor, runner.sensitive_places)
        send = runner.wrap(self._backend.send) if runner.wrap else self._marking.send
        remarks: list[str] = []
        self._heir = runner.estate and Heir(runner.estate, key.cluster, self._marking, remarks)
        send = self._heir.send if self._heir else send
        self._recording = Recording(controller, send, redactor, runner.sensitive_places)
        self._scope = Scope(
            runner.facts,
            self._recording,
            runner.installation,
            datetime.fromtimestamp(self._started, UTC),
            controller.settings,
            clone(self._row.state) if self._row.state else {},
            remarks=remarks,
            attempt=self._row.attempts + 1,
            on_return=slot.make_way,
        )

    async def run(self) -> Finished:
        cause = self._event.trace if self._event else ""
        # A retry may come days after its event, so it begins a trace of its own.
        is_of_event = self._request.trigger in triggers.CHANGES
        with tracing.span(
            f"reconcile {self._runner.controller.name}",
            parent=cause if is_of_event else "",
            link="" if is_of_event else cause,
        ) as span:
            report, finished = await self._reconcile_and_save()
            if span.traceparent:
                outcome = report.record["outcome"]
                attributes = {name: report.record[name] for name in _TRACED}
                span.annotate(attributes | {"outcome": outcome["verdict"]}, outcome.get("error"))
        self._runner.reporter.report(self._runner.controller, report)
        return finished

    async def _reconcile_and_save(self) -> tuple[Report, Finished]:
        partition = self._request.partition
        suspect = Suspect(partition.lease, self._row, self._version)
        watchdog.suspect.set(suspect)
        try:
            outcome = self._unless_refused(await self._reconcile())
            suspect.is_over = True
            ended = self._runner.clock()
            row, wakeup, last_run = self._decide(outcome, ended)
            if suspect.blame:
                # The watchdog's row is in the store by the time that it says why. Ours replaces it.
                last_run = replace(last_run, blocked=await asyncio.wrap_future(suspect.blame))
            is_changed = row != self._stored
            if self._event is None:  # A periodic task's next run is no news.
                is_changed = replace(row, due=None) != replace(self._stored, due=None)
                every = self._runner.controller.tasks[self._request.key.name].every
                row = retries.with_next_run(row, wakeup, every, ended)
            if row != self._stored or last_run.blocked:
                self._slot.free()
                await partition.save(row)
        except asyncio.CancelledError:
            if self._backend.acted and partition.ended:
                self._report_cut_off()
            raise
        finally:
            suspect.is_over = True
        is_notable = (
            self._request.trigger in triggers.ALWAYS_RECORDED or self._backend.acted or is_changed
        )
        record = self._record(outcome, ended, wakeup)
        if self._is_cut_off:
            record["cutOff"] = True
        if self._event and self._answers_a_change(self._event):
            # The event is the newest one, and earlier changes may have waited in the queue.
            record["lag"] = max(self._queued_for, self._started - self._event.time)
        report = Report(self._request.key, record, outcome.error, self._redactor, is_notable)
        return report, Finished(wakeup, last_run, self._written())

    def _answers_a_change(self, event: Event) -> bool:
        """Most keys that are taken over are settled. One whose generation was new had to wait."""
        if self._request.trigger != triggers.TAKEOVER or self._scope.attempt > 1:
            return self._request.trigger in triggers.CHANGES
        if event.is_abridged:  # It has no status to compare.
            return False
        written = self._backend.document or event.object
        before, after = (
            field_of(x, "status", "observedGeneration") for x in (event.object, written)
        )
        return bool(before != after)

    def _unless_refused(self, outcome: Outcome) -> Outcome:
        """A controller that catches `LeaseLost` must not make the reconcile count as done."""
        if not self._guard.has_refused or outcome.verdict is Verdict.ABANDONED:
            return outcome
        self._is_cut_off = True
        self._scope.state = clone(self._row.state)
        return Outcome(Verdict.ABANDONED)

    async def _reconcile(self) -> Outcome:
        deadline = self._runner.deadline
        try:
            if self._event:
                return await self._reconcile_object(self._event)
            task = self._runner.controller.tasks[self._request.key.name]
            return await attempt.run_task(task, self._scope, deadline)
        finally:
            await self._backend.settle(deadline)

    async def _reconcile_object(self, event: Event) -> Outcome:
        controller, backend = self._runner.controller, self._backend
        document: Json | None = event.object
        is_read = False
        if event.gone:
            deleted = datetime.fromtimestamp(event.time, UTC).isoformat()
            event.object["metadata"]["deletionTimestamp"] = deleted
        elif is_read := event.partial or not event.is_in(controller.kind.api_version):
            cluster, key = self._runner.reach(event.key.cluster), event.key
            try:
                document = await cluster.get(controller.kind.path, key.namespace, key.name)
            except ApiError as error:
                return Outcome(Verdict.FAILED, error=error)
        if document is None or document["metadata"]["uid"] != event.uid:
            return Outcome(Verdict.CONFLICT)
        holder = claims.holder(document, controller.name)
        if self._runner.has_rivals and holder not in (None, self._runner.installation):
            self._rival = holder
            self._scope.remarks.append(claims.explanation(controller.name, str(holder)))
            return Outcome(Verdict.PAUSED)
        backend.begin(document, is_current=is_read, is_gone=event.gone)
        if obstacle := await self._take_possession(document):
            return obstacle
        document = backend.document or document
        of_the_settings = self._redactor.confidential()
        self._recording.begin(document)
        self._marking.note_own_values(self._redactor.confidential() - of_the_settings)
        self._scope.pending = PendingChanges(
            controller.resource, document, self._recording, self._redactor
        )
        outcome = await attempt.reconcile(controller, self._scope, self._runner.deadline)
        is_served = (
            outcome.verdict is Verdict.DONE and "deletionTimestamp" not in document["metadata"]
        )
        if self._heir and is_served:
            await self._heir.label_children()
        return outcome

    async def _take_possession(self, document: Json) -> Outcome | None:
        """Of the object, and of the children that an earlier operator has made for it."""
        metadata = document["metadata"]
        if has_pause(metadata.get("annotations") or {}):
            return None
        try:
            # Such an object has something outside the cluster, and may need no write for years.
            if self._runner.controller.finalizer in metadata.get("finalizers", ()):
                await self._backend.claim_if_possible()
            if self._heir:
                await self._heir.take_children_of(metadata["uid"])
        except Conflict:
            return Outcome(Verdict.CONFLICT)
        except LeaseLost:
            return Outcome(Verdict.ABANDONED)
        except ApiError as error:
            return Outcome(Verdict.FAILED, error=error)
        return None

    def _written(self) -> Written | None:
        backend = self._backend
        if self._event and backend.versions and backend.document:
            return Written(self._event, backend.versions, backend.document)
        return None

    def _version(self) -> str:
        """The object's, after this reconcile's own writes so far."""
        return self._backend.versions[-1] if self._backend.versions else self._cached.version

    def _decide(self, outcome: Outcome, now: float) -> tuple[Row, Wakeup | None, LastRun]:
        conflicts = self._last_run.conflicts + 1 if outcome.verdict is Verdict.CONFLICT else 0
        self._redactor.note_parts(self._scope.state)
        row, wakeup = retries.after_outcome(
            replace(self._row, state=self._scope.state),
            outcome,
            version=self._version(),
            conflicts=conflicts,
            now=now,
            chance=self._runner.chance,
        )
        if row.error is not None or self._redactor.used:
            row = retries.storable(row, partial(self._redactor.scrub, keys=True))
        streak = self._streak(wakeup, now)
        if streak and wakeup and wakeup.after < streak.delay:
            wakeup = replace(wakeup, after=streak.delay)
        last_run = LastRun(
            conflicts=conflicts,
            streak=streak,
            is_paused=outcome.verdict is Verdict.PAUSED and not self._rival,
            rival=self._rival,
            error=row.error or (self._last_run.error if row.attempts else None),
            awaited=self._awaited(outcome),
            refusal=self._redactor.scrub(conditions.refusal(self._backend.document)),
        )
        return row, wakeup, last_run

    def _streak(self, wakeup: Wakeup | None, now: float) -> Streak | None:
        controller, earlier = self._runner.controller, self._last_run.streak
        if earlier and not earlier.caused(self._request.woken_by):
            earlier = None
        next_in = wakeup.after if wakeup else None
        calls = requests_in(self._recording.calls)
        streak = loops.after_run(earlier, controller, self._cached.uid, calls, next_in, now)
        if streak and streak.delay and not (earlier and earlier.delay):
            logger.warning("%s %s: %s", controller.name, self._request.key, streak.explanation)
        return streak

    def _awaited(self, outcome: Outcome) -> tuple[str, float] | None:
        """In the words of the object's Ready condition."""
        if not (isinstance(outcome.result, Poll) and outcome.result.pending):
            return None
        what = "its controller is waiting for something"
        if self._scope.pending and (
            ready := conditions.ready_condition(self._scope.pending.object)
        ):
            what = str(ready.message or ready.reason)
        return self._redactor.scrub(what), self._started + outcome.result.after

    def _record(self, outcome: Outcome, ended: float, wakeup: Wakeup | None) -> Json:
        if self._runner.annotate:
            self._runner.annotate(self._recording.requests)
        return {
            "record": "reconcile",
            "time": self._started,
            **self._request.key._asdict(),
            "uid": self._row.uid,
            "trigger": self._request.trigger,
            "attempt": self._scope.attempt,
            **self._runner.in_every_record,
            "duration": ended - self._started,
            "next": wakeup.after if wakeup else None,
            **self._recording.fields(self._row.state, outcome, self._scope),
        }

    def _report_cut_off(self) -> None:
        """Its effects have happened, so the history must have them."""
        self._scope.remarks.append("cut off, as its worker stopped or lost the partition")
        record = self._record(Outcome(Verdict.ABANDONED), self._runner.clock(), None)
        report = Report(self._request.key, record | {"cutOff": True}, None, self._redactor, True)
        self._runner.reporter.report(self._runner.controller, report)
