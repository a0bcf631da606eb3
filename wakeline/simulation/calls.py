"""Between a simulated reconcile and its backend: each call is noted, and may suffer a fault."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from wakeline._internal.calls import kubernetes, randomness
from wakeline._internal.calls.backend import Request, Send
from wakeline._internal.calls.call_summaries import summarised
from wakeline._internal.calls.service_calls import ServiceCall
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key
from wakeline.errors import ApiError, Conflict, ReconcileError
from wakeline.replay import sources
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.faults import KINDS, Schedule
from wakeline.simulation.incident import Errors, Incident
from wakeline.simulation.log import SimulatedLog
from wakeline.simulation.trace import Trace
from wakeline_reconciler.execution.sensitive_places import SensitivePlaces
from wakeline_store.types import LeaseLost

_LATENCY = 0.001
_LANDS_AFTER = 3
_AT_ANY_EFFECT = tuple(each for each in KINDS["effect"] if each not in ("conflict", "handover"))


class Worker(Protocol):
    def crash(self, *, for_long: bool) -> None: ...
    def hand_over(self) -> None: ...
    def hear_from(self, service: str) -> None: ...
    def abort(self, error: BaseException, /) -> None:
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


def _source() -> str:
    """The line that made the call under way."""
    source: str = _note.get({}).get("source", "")
    return source


def begin_reconcile(key: Key) -> None:
    _reconcile.set(_Reconcile(key))


def annotate(requests: list[Json]) -> None:
    """Give each its line of source, and say if it took effect although it seemed to fail."""
    for request, note in zip(requests, _reconcile.get().notes, strict=False):
        request.update(note)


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

    def wrapper(self, sensitive: SensitivePlaces) -> Callable[[Send], Send]:
        return lambda send: partial(self._send, sensitive, send)

    async def _send(self, sensitive: SensitivePlaces, send: Send, call: Request) -> Any:
        note = {"source": sources.of_caller()}
        _reconcile.get().notes.append(note)
        _note.set(note)
        if isinstance(call, randomness.Draw):
            drawn = await randomness.answer(call, self._entropy)
            if isinstance(call, randomness.Password):
                self._trace.drawn.note_secret(drawn)
            return drawn
        in_arguments, in_result = sensitive.in_call(call)
        redactor, now = self._trace.redactor, asyncio.get_running_loop().time()
        arguments = call.arguments
        hidden = {
            x: redactor.hide(arguments[x], in_arguments[x]) for x in in_arguments if x in arguments
        }
        if self.recorded_errors:
            shown = redactor.scrub(arguments | hidden)
            if error := self.recorded_errors.for_call(_reconcile.get().key, call, shown, now):
                raise error
        if call.effect:
            return await send(call)  # It calls `intercept`, once its guards allow.
        if self._strike("read", call, tuple(KINDS["read"])):
            raise _injected_error(call)
        result = await self._answer(call, lambda: send(call), in_result)
        self._trace.conduct.note_read(call, result)
        return result

    async def intercept(
        self, sensitive: SensitivePlaces, call: Request, perform: Callable[[], Awaitable[Any]]
    ) -> Any:
        faults = self._strike("effect", call, _possible_faults(call))
        _reconcile.get().last_effect = _site(call)
        self._suffer(faults, "before", call)
        if "conflict" in faults:
            raise Conflict("the object has been modified")
        if "handover" in faults:
            self._worker.hand_over()
        await asyncio.sleep(_LANDS_AFTER if "handover" in faults else _LATENCY)
        if isinstance(call, kubernetes.Write):
            result = await self._write(call, perform)
        else:
            result = await self._answer(call, perform, sensitive.in_call(call).in_result)
        if faults:
            _note.get({})["landed"] = True
        self._suffer(faults, "after", call)
        if "handover" in faults:
            if isinstance(call, ServiceCall):
                self._worker.hear_from(call.operation.service)
            raise LeaseLost("by then another worker had taken over")
        return result

    async def _write(self, call: kubernetes.Write, perform: Callable[[], Awaitable[Any]]) -> Any:
        if isinstance(call, kubernetes.Create):
            name = call.body["metadata"].get("name")
        else:
            name = call.name
        at = _reconcile.get().key.cluster, Place(call.resource, call.namespace, name)
        self._log.behind.pop(at, None)
        self._trace.conduct.note_write(at[1], call.title, _source())
        with self._log.written_by("controller"):
            result = await self._answer(call, perform, ())
        if isinstance(call, kubernetes.Create | kubernetes.Apply):
            self.sent[at] = call.body
        return result

    async def _answer(
        self, call: Request, perform: Callable[[], Awaitable[Any]], in_result: Any
    ) -> Any:
        result = None
        try:
            result = await perform()
        except Exception as error:
            if not isinstance(call, ServiceCall) and not isinstance(error, ReconcileError):
                self._worker.abort(error)  # A controller could swallow it, or take the blame.
            self._trace.conduct.note_failure(call, _source(), error)
            raise
        finally:
            if isinstance(call, ServiceCall):  # One that fails may have changed something too.
                self._trace.note_service_call(call, result, _source())
        if isinstance(call, ServiceCall):
            self._trace.drawn.note_service_call(
                call.arguments, result, in_result, is_effect=call.effect
            )
        return result

    def _strike(self, occasion: str, call: Request, kinds: tuple[str, ...]) -> set[str]:
        likeness = _site(call), _reconcile.get().last_effect
        # A poll that repeats a call while nothing changes is no new occasion to try.
        about = call.arguments if isinstance(call, ServiceCall) else call.arguments.get("name")
        situation = likeness, str(about), self._trace.last_change
        is_new = situation not in self._met
        self._met.add(situation)
        return self._schedule.strike(occasion, lambda: _described(call), likeness, kinds * is_new)

    def _suffer(self, faults: set[str], moment: str, call: Request) -> None:
        if f"error-{moment}" in faults:
            raise _injected_error(call)
        if faults & {f"crash-{moment}", f"outage-{moment}"}:
            self._worker.crash(for_long=f"crash-{moment}" not in faults)
            raise LeaseLost("the worker crashed")


def _possible_faults(call: Request) -> tuple[str, ...]:
    if not isinstance(call, kubernetes.Write):
        return *_AT_ANY_EFFECT, "handover"
    metadata = kubernetes.written_by(call).get("metadata", {})
    if "resourceVersion" in metadata:  # If such a write lands late, that too is only a conflict.
        return *_AT_ANY_EFFECT, "conflict"
    # A late create with a generated name makes a second object, whatever a controller does.
    return _AT_ANY_EFFECT if "generateName" in metadata else (*_AT_ANY_EFFECT, "handover")


def _site(call: Request) -> Hashable:
    resource = None if isinstance(call, ServiceCall) else call.arguments.get("resource")
    return call.title, resource, _note.get({}).get("source")


def _described(call: Request) -> str:
    entry = {"call": call.title, "arguments": call.arguments}
    [what] = summarised([entry], {"namespace": call.arguments.get("namespace")})
    source = _note.get({}).get("source")
    return f"{what} ({source})" if source else what


def _injected_error(call: Request) -> ReconcileError:
    message = "an error was injected"
    return (
        ReconcileError(message) if isinstance(call, ServiceCall) else ApiError(message, status=500)
    )
