"""Sending a live reconcile's requests to the cluster and the services, behind two guards.

No effect starts without the lease. And none starts on an object that has since changed or gone:
the log can lag, and an old state must not bring back what a newer one removed.

The first effect also claims the object for this installation. That is Wakeline's own doing, so it
happens here, below the record.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from msgspec.structs import replace

from wakeline._internal.calls.backend import Request
from wakeline._internal.calls.kubernetes import Patch, PatchStatus
from wakeline._internal.calls.service_calls import ServiceCall
from wakeline._internal.objects import claims
from wakeline._internal.objects.documents import Json, precondition
from wakeline._internal.support import tasks, tracing
from wakeline.controller import Controller
from wakeline.errors import ApiError, Conflict
from wakeline_reconciler import metrics
from wakeline_reconciler.execution.routes import Routes

Interceptor = Callable[[Request, Callable[[], Awaitable[Any]]], Awaitable[Any]]
"""Stands around each effect. A simulation injects its faults here."""


class LiveBackend:
    def __init__(
        self,
        controller: Controller[Any],
        routes: Routes,
        check_lease: Callable[[], None],
        intercept: Interceptor | None = None,
        claimant: str | None = None,
    ) -> None:
        """`claimant` is the installation."""
        self._controller = controller
        self._routes = routes
        self._check_lease = check_lease
        self._intercept = intercept
        self._claimant = claimant
        self.wanted_annotations: dict[str, str] = {}
        """These join the claim."""
        self._may_claim = True
        self._unseen_writes: dict[str, str] = {}
        """For each that the controller does not know of, the object's version before and after."""
        self.document: Json | None = None
        """The object under reconcile, as last read or written. A periodic task has none."""
        self._is_current = False
        self._is_gone = False
        """The object was deleted before its clean-up, which now has nothing to write to."""
        self.versions: list[str] = []
        """Those that this reconcile's writes gave the object."""
        self.acted = False
        self._is_traced = tracing.is_on()
        self._loop = asyncio.get_running_loop()
        self._in_flight: set[asyncio.Task[Any]] = set()
        self._in_threads: list[asyncio.Task[Any]] = []

    def begin(self, document: Json, *, is_current: bool, is_gone: bool) -> None:
        self.document = document
        self._is_current = is_current
        self._is_gone = is_gone

    def send(self, request: Request) -> Awaitable[Any]:
        if not request.effect:
            return self._timed(request)
        if isinstance(request, (Patch, PatchStatus)) and self.writes_own_object(request):
            return self._write_own_object(request)
        return self._take_effect(request)

    async def _take_effect(self, request: Request) -> Any:
        await self.claim()
        if not (self._is_current or self._is_gone):
            await self._require_current()
        # In a task of its own: cancelling the wait would not stop what the other side has begun.
        answer = self._loop.create_future()
        task = self._loop.create_task(self._answer(request, answer))
        self._in_flight.add(task)
        if isinstance(request, ServiceCall) and not request.operation.is_async:
            self._in_threads.append(task)
        result = await answer
        self._in_flight.discard(task)
        return result

    async def claim(self) -> None:
        """Write the annotations that the object lacks, if any."""
        if self.document is None or not (lacking := self._lacking_annotations()):
            return
        ours, condition = self.document["metadata"], precondition(self.document)
        place = self._controller.kind.path, ours.get("namespace", ""), ours["name"]
        request = Patch(*place, {"metadata": condition | {"annotations": lacking}})
        try:
            written = await self._write(request)
        except ApiError as error:
            if error.status == 404:
                raise Conflict("the object is gone") from error
            if isinstance(error, Conflict) or error.transient:
                raise
            self._may_claim = False  # A policy may forbid each update, and still allow the status.
        else:
            self._unseen_writes[ours["resourceVersion"]] = written["metadata"]["resourceVersion"]

    async def claim_if_possible(self) -> None:
        """While a webhook fails each update of the object, its status must still say so."""
        try:
            await self.claim()
        except ApiError as error:
            if error.status < 500:
                raise

    async def settle(self, patience: float) -> None:
        """Wait for the effects that a deadline or a cancellation left in flight."""
        if not self._in_flight:
            return
        try:
            await asyncio.wait(self._in_flight, timeout=patience)
            if self._in_threads:  # Nothing can stop a thread, so the object's next reconcile waits.
                await asyncio.wait(self._in_threads)
        finally:
            left, self._in_flight = self._in_flight, set()
            await tasks.cancel(*left)

    def writes_own_object(self, request: Patch | PatchStatus) -> bool:
        if self.document is None:
            return False
        condition: Mapping[str, str] = request.patch.get("metadata", {})
        return "resourceVersion" in condition and bool(
            condition.get("uid") == self.document["metadata"]["uid"]
        )

    async def _write_own_object(self, request: Patch | PatchStatus) -> Json:
        """It needs no task. It is conditional, so if it lands late it can only cause a conflict."""
        assert self.document is not None
        if self._is_gone:
            return self.document
        metadata = request.patch["metadata"]
        own_annotations = metadata.get("annotations", {})
        if isinstance(request, PatchStatus) or own_annotations is None:
            await self.claim_if_possible()
        elif lacking := self._lacking_annotations():
            metadata = metadata | {"annotations": lacking | own_annotations}
        if version := self._unseen_writes.get(metadata["resourceVersion"]):
            metadata = metadata | {"resourceVersion": self._unseen_writes.get(version, version)}
        if metadata is not request.patch["metadata"]:
            request = replace(request, patch=request.patch | {"metadata": metadata})
        return await self._write(request)

    def _lacking_annotations(self) -> dict[str, str]:
        assert self.document is not None
        controller, metadata = self._controller, self.document["metadata"]
        if "deletionTimestamp" in metadata or not self._may_claim:
            return {}
        lacking = controller.lacking_stamps(metadata)
        if self.wanted_annotations:
            lacking |= self.wanted_annotations.items() - metadata.get("annotations", {}).items()
        if self._claimant and claims.holder(self.document, controller.name) is None:
            lacking[claims.annotation(controller.name)] = self._claimant
        return lacking

    async def _write(self, request: Request) -> Json:
        assert self.document is not None
        written: Json = await self._under_lease(request)
        version = written["metadata"]["resourceVersion"]
        if version != self.document["metadata"]["resourceVersion"]:
            self.versions.append(version)
        self.document = written
        self._is_current = True
        return written

    async def _require_current(self) -> None:
        if self.document is None:
            return
        ours, path = self.document["metadata"], self._controller.kind.path
        found = await self._routes.cluster.get(path, ours.get("namespace", ""), ours["name"])
        if found is None or precondition(found) != precondition(self.document):
            raise Conflict("the object has changed")
        self._is_current = True

    async def _answer(self, request: Request, answer: asyncio.Future[Any]) -> None:
        """As `asyncio.shield` would, which takes one more turn of the event loop."""
        try:
            result = await self._under_lease(request)
        except asyncio.CancelledError:
            answer.cancel()
        except BaseException as error:
            if not answer.done():
                answer.set_exception(error)
        else:
            if not answer.done():
                answer.set_result(result)

    def _under_lease(self, request: Request) -> Awaitable[Any]:
        self._check_lease()
        self.acted = True
        if self._intercept:
            return self._intercept(request, lambda: self._timed(request))
        return self._timed(request)

    async def _timed(self, request: Request) -> Any:
        started = time.perf_counter()
        outcome = "error"
        try:
            result = await (
                self._traced(request) if self._is_traced else self._routes.send(request)
            )
            outcome = "ok"
            return result
        finally:
            series = metrics.calls(self._controller.name, request.title, outcome)
            series.observe(time.perf_counter() - started)

    async def _traced(self, request: Request) -> Any:
        with tracing.span(request.title) as span:
            try:
                return await self._routes.send(request)
            except BaseException as error:
                span.annotate({}, type(error).__name__)  # Its text has not been scrubbed yet.
                raise
