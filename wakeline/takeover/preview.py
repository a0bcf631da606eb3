"""`wakeline preview`: one reconcile of each live object, which changes nothing."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from typing import Any, NamedTuple

from wakeline._internal.calls import providers
from wakeline._internal.calls.backend import Interruption, Send
from wakeline._internal.calls.intents import Maker
from wakeline._internal.calls.service_calls import ServiceCall
from wakeline._internal.objects.documents import Json, trimmed
from wakeline._internal.objects.identity import Key
from wakeline._internal.reconciling import children
from wakeline._internal.reconciling.pending_changes import PendingChanges
from wakeline._internal.reconciling.scope import Scope
from wakeline._internal.secrets.redaction import Redactor, without_credentials
from wakeline._internal.serving import crd
from wakeline.controller import Controller, declarations_of
from wakeline.errors import ApiError, SetupError, describe, scrubber
from wakeline.runtime import definitions, installing
from wakeline.runtime.webhooks.registration import CRDS, Address
from wakeline.takeover import confinement
from wakeline.takeover.predecessors import Traces
from wakeline.takeover.rehearsal import NeedsAnEffect, Rehearsal
from wakeline.takeover.snapshot import Snapshot
from wakeline.takeover.wording import Wording
from wakeline.worker_context import WorkerContext
from wakeline_reconciler.execution import attempt
from wakeline_reconciler.execution.recording import Recording
from wakeline_reconciler.execution.sensitive_places import SensitivePlaces
from wakeline_reconciler.scheduler.outcomes import Verdict

_DEADLINE = 60


class Previewed(NamedTuple):
    key: Key
    actions: list[str]
    failure: str | None = None
    unknown: str | None = None
    """Why the rest of the reconcile was not seen."""
    deletions: int = 0
    restarts: int = 0


class _CannotOpen(Interruption):
    """The controller must not take this for a failure of the service itself."""


class Preview:
    def __init__(
        self,
        controller: Controller[Any],
        snapshot: Snapshot,
        installation: str,
        cleanup: AsyncExitStack,
    ) -> None:
        """`cleanup` closes the services that a query has needed."""
        self._controller = controller
        self._snapshot = snapshot
        self._maker = Maker(installation, children.field_manager(controller.name))
        self._cleanup = cleanup
        self._sensitive = SensitivePlaces(controller, declarations_of([controller]))
        self._instances = dict(controller.services)
        self._unopened: dict[str, str] = {}
        """Why, by service."""
        self.traces = Traces(controller)

    async def objects(self, selector: str) -> AsyncIterator[Previewed]:
        for document in await self._snapshot.all(self._controller.kind, selector=selector):
            self.traces.note_object(document)
            for kind in (each.__kind__ for each in self._controller.owns):
                for child in await self._snapshot.children(kind, document["metadata"]["uid"]):
                    self.traces.note_child(child)
            yield await self._rehearse(document)

    async def objection_to_the_crd(self) -> str | None:
        """What `wakeline install` would refuse. A plain `kubectl apply` would lose those fields."""
        name, cluster = str(self._controller.kind), self._snapshot.cluster
        address = Address(installation=self._maker.installation, home=self._maker.installation)
        for wanted in definitions.crds([self._controller], address):
            if wanted["metadata"]["name"] == name and (found := await cluster.get(CRDS, "", name)):
                try:
                    body = crd.over(found, wanted)
                    await installing.require_nothing_dropped(cluster, found, body)
                    await cluster.try_patch(CRDS, "", name, body, applied_by="wakeline")
                except (SetupError, ApiError) as error:
                    return str(error)
        return None

    async def _rehearse(self, document: Json) -> Previewed:
        key = Key.of_object(self._snapshot.cluster.name, self._controller.kind, document)
        redactor = Redactor(*key)
        rehearsal = Rehearsal(self._controller, self._snapshot, self._maker, document, self._query)
        await rehearsal.take_children()

        async def reconcile(send: Send) -> tuple[str | None, str | None]:
            return await self._reconcile(trimmed(document), send, redactor)

        outside = scrubber.set(redactor.scrub)
        try:
            failure, unknown = await confinement.run(reconcile, rehearsal.send)
        finally:
            scrubber.reset(outside)
        actions, changes = (
            Wording(redactor, self._sensitive).of(rehearsal),
            rehearsal.changes.values(),
        )
        deletions = sum(each.is_deletion for each in changes)
        restarts = sum(each.restarts_pods for each in changes)
        return Previewed(key, actions, failure, unknown, deletions, restarts)

    async def _reconcile(
        self, document: Json, send: Send, redactor: Redactor
    ) -> tuple[str | None, str | None]:
        """Its failure, and why it was not seen to its end."""
        controller, now = self._controller, datetime.now(UTC)
        scrubber.set(redactor.scrub)
        recording = Recording(controller, send, redactor, self._sensitive)
        recording.begin(document)
        installation = self._maker.installation
        scope = Scope(controller.facts(), recording, installation, now, controller.settings, {})
        scope.pending = PendingChanges(controller.resource, document, recording, redactor)
        try:
            outcome = await attempt.reconcile(controller, scope, _DEADLINE)
        except (Interruption, BaseExceptionGroup) as error:
            return None, _why_it_stopped(error)
        if outcome.verdict is Verdict.CONFLICT:
            return None, "it met a conflict, as when an object changes meanwhile: try again"
        if outcome.verdict is Verdict.PAUSED:
            return None, "it is paused"
        return describe(outcome.error) if outcome.error else None, None

    async def _query(self, call: ServiceCall) -> Any:
        for service, given in self._instances.items():
            if service.__name__ == call.operation.service and providers.is_opener(given):
                self._instances[service] = await self._open(service, given)
        function = providers.find(self._instances, call.operation)
        return await call.operation.serve(function, call.arguments)

    async def _open(self, service: type, opener: object) -> object:
        if (name := service.__name__) not in self._unopened:
            try:
                opening = providers.opening(opener, WorkerContext())
                return await self._cleanup.enter_async_context(opening)
            except Exception as error:
                self._unopened[name] = " ".join(without_credentials(describe(error)).split())
        raise _CannotOpen(f"{name} cannot be opened: {self._unopened[name]}")


def _why_it_stopped(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = (error.subgroup(Interruption) or error).exceptions[0]
    if isinstance(error, NeedsAnEffect):
        return f"what follows depends on the answer of {error}, which is an effect"
    return str(error)
