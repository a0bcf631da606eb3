"""The backend of a live reconcile: calls reach the cluster and the services, behind two guards.

No effect starts without the lease. And none starts on an object that has since changed or gone:
the log can lag, and an old state must not bring back what a newer one removed.

The first effect also claims the object for this installation. That is Wakeline's own doing, so it
happens here, below the record.
"""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Protocol, cast

from msgspec.structs import replace

from wakeline._internal.calls import calls, randomness
from wakeline._internal.calls.calls import KUBERNETES, Call
from wakeline._internal.calls.operations import operations
from wakeline._internal.objects import claims
from wakeline._internal.objects.documents import Json, patched
from wakeline._internal.reconciling import applying, children
from wakeline._internal.support import tasks, tracing
from wakeline.controller import Controller
from wakeline.errors import ApiError, Conflict, ReconcileError
from wakeline_reconciler import metrics

_ENTROPY = random.SystemRandom()


class Kubernetes(Protocol):
    """The operations that a `Call` can name."""

    async def identity(self) -> str: ...
    async def read_identity(self) -> str: ...
    async def get(self, resource: str, namespace: str, name: str, by: str = "") -> Json | None: ...
    async def list_objects(
        self, resource: str, namespace: str, selector: str, fields: Mapping[str, str] | None = None
    ) -> list[Json]: ...
    async def create(self, resource: str, namespace: str, body: Json, by: str = "") -> Json: ...
    async def apply(
        self, resource: str, namespace: str, name: str, body: Json, by: str
    ) -> Json: ...
    async def delete(self, resource: str, namespace: str, name: str, uid: str) -> None: ...
    async def list_metadata(self, resource: str, namespace: str) -> list[Json]: ...
    async def patch(self, resource: str, namespace: str, name: str, patch: Json) -> Json: ...
    async def patch_status(self, resource: str, namespace: str, name: str, patch: Json) -> Json: ...
    async def get_subresource(
        self, resource: str, namespace: str, name: str, subresource: str
    ) -> Json: ...
    async def patch_subresource(
        self, resource: str, namespace: str, name: str, subresource: str, patch: Json
    ) -> Json: ...
    async def create_subresource(
        self, resource: str, namespace: str, name: str, subresource: str, body: Json
    ) -> Json: ...


class CachedKubernetes(Protocol):
    """The same operations. These two read from a cache, unless told otherwise."""

    async def get(
        self, resource: str, namespace: str, name: str, by: str = "", *, fresh: bool = False
    ) -> Json | None: ...
    async def list_objects(
        self,
        resource: str,
        namespace: str,
        selector: str,
        fields: Mapping[str, str] | None = None,
        *,
        fresh: bool = False,
    ) -> list[Json]: ...


Interceptor = Callable[[Call, Callable[[], Awaitable[Any]]], Awaitable[Any]]
"""Stands around each effect. A simulation injects its faults here."""


class LiveBackend:
    def __init__(
        self,
        controller: Controller[Any],
        cluster: Kubernetes,
        check_lease: Callable[[], None],
        intercept: Interceptor | None = None,
        namespace: str = "",
        cached: CachedKubernetes | None = None,
        claimant: str | None = None,
    ) -> None:
        """`namespace` is the only one that is served, if any. `claimant` is the installation."""
        self._controller = controller
        self._cluster = cluster
        self._check_lease = check_lease
        self._intercept = intercept
        self._namespace = namespace
        self._cached = cached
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

    def begin(self, document: Json, *, is_current: bool, is_gone: bool) -> None:
        self.document = document
        self._is_current = is_current
        self._is_gone = is_gone

    async def perform(self, call: Call) -> Any:
        if not call.effect:
            return await self._timed(call)
        if call.target == KUBERNETES and self.writes_own_object(call):
            return await self._write_own_object(call)
        await self.claim()
        if not (self._is_current or self._is_gone):
            await self._require_current()
        # In a task of its own: cancelling the wait would not stop what the other side has begun.
        answer = self._loop.create_future()
        task = self._loop.create_task(self._answer(call, answer))
        self._in_flight.add(task)
        result = await answer
        self._in_flight.discard(task)
        return result

    async def claim(self) -> None:
        """Write the annotations that the object lacks, if any."""
        if self.document is None or not (lacking := self._lacking_annotations()):
            return
        ours = self.document["metadata"]
        condition = {"uid": ours["uid"], "resourceVersion": ours["resourceVersion"]}
        call = calls.write(
            "patch",
            resource=self._controller.kind.path,
            namespace=ours.get("namespace", ""),
            name=ours["name"],
            patch={"metadata": condition | {"annotations": lacking}},
        )
        try:
            written = await self._write(call)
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
        finally:
            left, self._in_flight = self._in_flight, set()
            await tasks.cancel(*left)

    def writes_own_object(self, call: Call) -> bool:
        if self.document is None or call.operation not in ("patch", "patch_status"):
            return False
        condition: Mapping[str, str] = call.arguments["patch"].get("metadata", {})
        return "resourceVersion" in condition and bool(
            condition.get("uid") == self.document["metadata"]["uid"]
        )

    async def _write_own_object(self, call: Call) -> Json:
        """It needs no task. It is conditional, so if it lands late it can only cause a conflict."""
        assert self.document is not None
        if self._is_gone:
            return self.document
        metadata = call.arguments["patch"]["metadata"]
        own_annotations = metadata.get("annotations", {})
        if call.operation != "patch" or own_annotations is None:
            await self.claim_if_possible()
        elif lacking := self._lacking_annotations():
            metadata = metadata | {"annotations": lacking | own_annotations}
        if version := self._unseen_writes.get(metadata["resourceVersion"]):
            metadata = metadata | {"resourceVersion": self._unseen_writes.get(version, version)}
        if metadata is not call.arguments["patch"]["metadata"]:
            patch = call.arguments["patch"] | {"metadata": metadata}
            call = replace(call, arguments=call.arguments | {"patch": patch})
        return await self._write(call)

    def _lacking_annotations(self) -> dict[str, str]:
        assert self.document is not None
        controller, metadata = self._controller, self.document["metadata"]
        if "deletionTimestamp" in metadata or not self._may_claim:
            return {}
        lacking = controller.marks(metadata) if controller.marks else {}
        if self.wanted_annotations:
            lacking |= self.wanted_annotations.items() - metadata.get("annotations", {}).items()
        if self._claimant and claims.holder(self.document, controller.name) is None:
            lacking[claims.annotation(controller.name)] = self._claimant
        return lacking

    async def _write(self, call: Call) -> Json:
        assert self.document is not None
        written: Json = await self._under_lease(call)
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
        found = await self._cluster.get(path, ours.get("namespace", ""), ours["name"])
        theirs = found["metadata"] if found else {}
        if any(theirs.get(name) != ours[name] for name in ("uid", "resourceVersion")):
            raise Conflict("the object has changed")
        self._is_current = True

    async def _answer(self, call: Call, answer: asyncio.Future[Any]) -> None:
        """As `asyncio.shield` would, which takes one more turn of the event loop."""
        try:
            result = await self._under_lease(call)
        except asyncio.CancelledError:
            answer.cancel()
        except BaseException as error:
            if not answer.done():
                answer.set_exception(error)
        else:
            if not answer.done():
                answer.set_result(result)

    def _under_lease(self, call: Call) -> Awaitable[Any]:
        self._check_lease()
        self.acted = True
        if self._intercept:
            return self._intercept(call, lambda: self._timed(call))
        return self._timed(call)

    async def _timed(self, call: Call) -> Any:
        started = time.perf_counter()
        outcome = "error"
        try:
            result = await (self._traced(call) if self._is_traced else self._route(call))
            outcome = "ok"
            return result
        finally:
            labels = self._controller.name, call.name, outcome
            metrics.CALLS.observe(labels, time.perf_counter() - started)

    async def _traced(self, call: Call) -> Any:
        with tracing.span(call.name) as span:
            try:
                return await self._route(call)
            except BaseException as error:
                span.annotate({}, type(error).__name__)  # Its text has not been scrubbed yet.
                raise

    def _ask_kubernetes(self, call: Call) -> Awaitable[Any]:
        operation, arguments = call.operation, call.arguments
        if operation in ("list_objects", "list_metadata"):
            kind = self._controller.resources[arguments["resource"]].__kind__
            namespace = (arguments["namespace"] or self._namespace) if kind.namespaced else ""
            arguments = arguments | {"namespace": namespace}
        elif operation == "identity" and self.document is None:
            # A periodic task may delete things on the strength of the answer, so it gets no cache.
            operation = "read_identity"
        if call.existing:
            return self._apply(call.existing, **arguments)
        is_unaided = operation == "list_objects" and self._cached is None
        if is_unaided and children.asks_for_children(
            arguments["selector"], arguments.get("fields")
        ):
            arguments = arguments | {"selector": ""}
        if call.fresh and self._cached:
            arguments = arguments | {"fresh": True}
        answer: Awaitable[Any] = getattr(self._cached or self._cluster, operation)(**arguments)
        return answer

    async def _apply(self, existing: Json, body: Json, by: str, **place: str) -> Json:
        cluster = cast(Kubernetes, self._cached or self._cluster)
        first, body = applying.plan(existing, body)
        if first:
            condition = {name: body["metadata"][name] for name in ("uid", "resourceVersion")}
            written = await cluster.patch(**place, patch=patched(first, {"metadata": condition}))
            version = {"resourceVersion": written["metadata"]["resourceVersion"]}
            body = patched(body, {"metadata": version})
        return await cluster.apply(**place, body=body, by=by)

    def _route(self, call: Call) -> Awaitable[Any]:
        if call.target == KUBERNETES:
            return self._ask_kubernetes(call)
        if call.target == randomness.TARGET:
            return randomness.answer(call, _ENTROPY)
        for service, provider in self._controller.services.items():
            if service.__name__ == call.target:
                return operations(service)[call.operation].serve(provider, call)
        raise ReconcileError(
            f"controller {self._controller.name} has no service {call.target}: "
            f"pass services={{{call.target}: ...}} to Controller()"
        )
