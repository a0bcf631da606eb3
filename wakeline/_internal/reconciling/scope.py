"""What one reconcile is given, and what it leaves behind. `Context` is its public face."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from wakeline._internal.calls import calls
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Kind
from wakeline._internal.reconciling.pending_changes import PendingChanges
from wakeline.errors import NameInUse

if TYPE_CHECKING:
    from wakeline.controller import Controller

_BETWEEN_PAUSES = 25
"""Calls. One that the cache answers never waits, and so gives the other keys no turn."""


class Notice(NamedTuple):
    """A Kubernetes Event that is yet to be sent."""

    reason: str
    message: str
    warning: bool = False


@dataclass
class Scope:
    controller: "Controller[Any]"
    backend: calls.Backend
    installation: str
    now: datetime
    settings: Mapping[str, Any]
    state: Json
    pending: PendingChanges[Any] | None = None
    notices: list[Notice] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    attempt: int = 1
    conditions_set: set[str] = field(default_factory=set)
    ensured: set[tuple[str, str, str]] = field(default_factory=set)
    """The resource, namespace and name of each object that `prune` must keep."""
    pruned_kinds: set[Kind] = field(default_factory=set)
    deferred: list[Callable[[], Awaitable[None]]] = field(default_factory=list)
    on_return: Callable[[], None] = lambda: None
    """Called between the controller's reconcile function and the write of its changes."""
    first_failure: str | None = None
    """What failed, even if the controller has caught the error. It may have skipped an `ensure`."""
    _calls: int = 0

    async def perform(self, call: calls.Call) -> Any:
        """As the backend does, for the controller's own calls."""
        self._calls += 1
        if self._calls % _BETWEEN_PAUSES == 0:
            await asyncio.sleep(0)
        try:
            return await self.backend.perform(call)
        except NameInUse:  # It answers a question: whether the object exists.
            raise
        except BaseException:
            self.note_failure(call.name)
            raise

    async def defer(self, work: Callable[[], Awaitable[None]]) -> None:
        """Until the controller's function has returned, and so has ensured all that it wants."""
        self.deferred.append(work)

    async def finish(self) -> None:
        while self.deferred:
            await self.deferred.pop(0)()

    def note_failure(self, what: str) -> None:
        self.first_failure = self.first_failure or what
