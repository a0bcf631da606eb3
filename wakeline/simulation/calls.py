"""Between a simulated reconcile and its backend: each call is noted, and may suffer a fault."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol

from wakeline._internal.calls import randomness
from wakeline._internal.calls.call_summaries import summarised
from wakeline._internal.calls.calls import KUBERNETES, Backend, Call, Typed
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key
from wakeline.errors import ApiError, Conflict, ReconcileError
from wakeline.replay import sources
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.faults import KINDS, Schedule
from wakeline.simulation.incident import Errors, Incident
from wakeline.simulation.log import SimulatedLog
from wakeline.simulation.trace import Trace
from wakeline_reconciler.execution.recording import SensitivePlaces
from wakeline_store.types import LeaseLost

_LATENCY = 0.001
_LANDS_AFTER = 3
_AT_ANY_EFFECT = tuple(each for each in KINDS["effect"] if each not in ("conflict", "handover"))


class Worker(Protocol):
    def crash(self, *, for_long: bool) -> None: ...
    def hand_over(self) -> None: ...
    def hear_from(self, service: str) -> None: ...
    def abort(self, error: BaseException) -> None:
        """For an error of the simulation's own."""


@dataclass
class _Reconcile:
    key: Key
    notes: list[Json] = field(default_factory=list)
    """For each call, what its record gains."""
    last_effect: Hashable = None


_reconcile = ContextVar[_Reconcile]("reconcile")
_note = ContextVar[Json]("note")
"""Of the call under way, which an effect's task inherits. A claim is no call, and has none."""


def begin_reconcile(key: Key) -> None:
    _reconcile.set(_Reconcile(key))


def annotate(record: Json) -> None:
    """Give each call its line of source, and say if it took effect although it seemed to fail."""
    for call, note in zip(record["calls"], _reconcile.get().notes, strict=False):
        call.update(note)


class Calls:
    def __init__(
        self, worker: Worker, schedule: Schedule, log: SimulatedLog, trace: Trace, luck: int
    ) -> None:
        self.recorded_errors = Errors(Incident())
        self._worker = worker
        self._schedule = schedule
        self._log = log
        self._trace = trace
        self._entropy = random.Random(luck)
        self._met: set[Hashable] = set()
        self.sent: dict[tuple[str, Place], Json] = {}
        """The last body that was created or applied, by cluster and place."""

    def wrapper(self, sensitive: SensitivePlaces) -> Callable[[Backend], Backend]:
        return lambda backend: _Wrapped(self, backend, sensitive)

    async def perform(self, call: Call, backend: Backend, sensitive: SensitivePlaces) -> Any:
        note = {"source": sources.of_caller()}
        _reconcile.get().notes.append(note)
        _note.set(note)
        if call.target == randomness.TARGET:
            drawn = await randomness.answer(call, self._entropy)
            if call.name == randomness.PASSWORD:
                self._trace.drawn.note_secret(drawn)
            return drawn
        in_arguments, in_result = sensitive.in_services.get(call.name, ({}, ()))
        if call.target == KUBERNETES:
            in_body = sensitive.in_resource(call.arguments.get("resource", ""))
            in_arguments = {name: in_body for name in ("body", "patch") if name in call.arguments}
        redactor, now = self._trace.redactor, asyncio.get_running_loop().time()
        hidden = {x: redactor.hide(call.arguments.get(x), at) for x, at in in_arguments.items()}
        if self.recorded_errors:
            shown = redactor.scrub(call.arguments | hidden)
            if error := self.recorded_errors.for_call(_reconcile.get().key, call, shown, now):
                raise error
        if call.effect:
            return await backend.perform(call)  # It calls `intercept`, once its guards allow.
        if self._strike("read", call, tuple(KINDS["read"])):
            raise _injected_error(call)
        return await self._answer(call, lambda: backend.perform(call), in_result)

    async def intercept(
        self, sensitive: SensitivePlaces, call: Call, perform: Callable[[], Awaitable[Any]]
    ) -> Any:
        faults = self._strike("effect", call, _possible_faults(call))
        _reconcile.get().last_effect = _site(call)
        self._suffer(faults, "before", call)
        if "conflict" in faults:
            raise Conflict("the object has been modified")
        if "handover" in faults:
            self._worker.hand_over()
        await asyncio.sleep(_LANDS_AFTER if "handover" in faults else _LATENCY)
        if call.target == KUBERNETES:
            result = await self._write(call, perform)
        else:
            try:
                result = await self._answer(call, perform, sensitive.in_services[call.name][1])
            finally:
                self._trace.note_service_effect()
        if faults:
            _note.get({})["landed"] = True
        self._suffer(faults, "after", call)
        if "handover" in faults:
            self._worker.hear_from(call.target)
            raise LeaseLost("by then another worker had taken over")
        return result

    async def _write(self, call: Call, perform: Callable[[], Awaitable[Any]]) -> Any:
        cluster, arguments = _reconcile.get().key.cluster, call.arguments
        name = arguments.get("name") or arguments["body"]["metadata"].get("name")
        at = cluster, Place(arguments["resource"], arguments["namespace"], name)
        self._log.behind.pop(at, None)
        with self._log.written_by("controller"):
            result = await self._answer(call, perform, ())
        if call.operation in ("create", "apply"):
            self.sent[at] = arguments["body"]
        return result

    async def _answer(
        self, call: Call, perform: Callable[[], Awaitable[Any]], in_result: Any
    ) -> Any:
        try:
            result = await perform()
        except Exception as error:
            if call.target == KUBERNETES and not isinstance(error, ReconcileError):
                self._worker.abort(error)  # A controller could swallow it, or take the blame.
            raise
        if call.target != KUBERNETES:
            plain = result.plain if type(result) is Typed else result
            self._trace.drawn.note_service_call(
                call.arguments, plain, in_result, is_effect=call.effect
            )
        return result

    def _strike(self, occasion: str, call: Call, kinds: tuple[str, ...]) -> set[str]:
        likeness = _site(call), _reconcile.get().last_effect
        # A poll that repeats a call while nothing changes is no new occasion to try.
        situation = likeness, call.arguments.get("name"), self._trace.last_change
        is_new = situation not in self._met
        self._met.add(situation)
        return self._schedule.strike(occasion, lambda: _described(call), likeness, kinds * is_new)

    def _suffer(self, faults: set[str], moment: str, call: Call) -> None:
        if f"error-{moment}" in faults:
            raise _injected_error(call)
        if faults & {f"crash-{moment}", f"outage-{moment}"}:
            self._worker.crash(for_long=f"crash-{moment}" not in faults)
            raise LeaseLost("the worker crashed")


@dataclass(frozen=True)
class _Wrapped:
    calls: Calls
    backend: Backend
    sensitive: SensitivePlaces

    async def perform(self, call: Call) -> Any:
        return await self.calls.perform(call, self.backend, self.sensitive)


def _possible_faults(call: Call) -> tuple[str, ...]:
    if call.target != KUBERNETES:
        return *_AT_ANY_EFFECT, "handover"
    metadata = (call.arguments.get("body") or call.arguments.get("patch", {})).get("metadata", {})
    if "resourceVersion" in metadata:  # If such a write lands late, that too is only a conflict.
        return *_AT_ANY_EFFECT, "conflict"
    # A late create with a generated name makes a second object, whatever a controller does.
    return _AT_ANY_EFFECT if "generateName" in metadata else (*_AT_ANY_EFFECT, "handover")


def _site(call: Call) -> Hashable:
    resource = call.arguments.get("resource") if call.target == KUBERNETES else None
    return call.name, resource, _note.get({}).get("source")


def _described(call: Call) -> str:
    entry = {"call": call.name, "arguments": call.arguments}
    [what] = summarised([entry], {"namespace": call.arguments.get("namespace")})
    source = _note.get({}).get("source")
    return f"{what} ({source})" if source else what


def _injected_error(call: Call) -> ReconcileError:
    message = "an error was injected"
    return ApiError(message, status=500) if call.target == KUBERNETES else ReconcileError(message)
