"""What one reconcile is given, and what it leaves behind. `Context` is its public face."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from wakeline._internal.calls.backend import Backend, Call
from wakeline._internal.calls.intents import Maker, Owner, Place, Prune
from wakeline._internal.calls.proxies import BlockingCall
from wakeline._internal.objects.documents import Json
from wakeline._internal.reconciling import children
from wakeline._internal.reconciling.facts import ControllerFacts
from wakeline._internal.reconciling.pending_changes import PendingChanges
from wakeline.errors import NameInUse

_BETWEEN_PAUSES = 25
"""Calls. One that the cache answers never waits, and so gives the other keys no turn."""


class Notice(NamedTuple):
    """A Kubernetes Event that is yet to be sent."""

    reason: str
    message: str
    warning: bool = False


@dataclass
class Scope:
    controller: ControllerFacts
    backend: Backend
    installation: str
    now: datetime
    settings: Mapping[str, Any]
    state: Json
    pending: PendingChanges[Any] | None = None
    notices: list[Notice] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    attempt: int = 1
    conditions_set: set[str] = field(default_factory=set)
    ensured: set[Place] = field(default_factory=set)
    """What `prune` must keep."""
    to_prune: list[str] = field(default_factory=list)
    """The resources whose children are to be pruned."""
    on_return: Callable[[], None] = lambda: None
    """Called between the controller's reconcile function and the write of its changes."""
    first_failure: str | None = None
    """What failed, even if the controller has caught the error. It may have skipped an `ensure`."""
    blocking_calls: list[BlockingCall] = field(default_factory=list)
    _calls: int = 0

    @property
    def own_changes(self) -> PendingChanges[Any]:
        if self.pending is None:
            raise TypeError("a periodic task has no object of its own to change")
        return self.pending

    @property
    def owner(self) -> Owner:
        resource = self.own_changes.object
        kind, names = resource.__kind__, resource.metadata
        return Owner(kind.api_version, kind.name, names.namespace, names.name, names.uid)

    @cached_property
    def maker(self) -> Maker:
        return Maker(self.installation, children.field_manager(self.controller.name))

    async def perform(self, call: Call) -> Any:
        """As the backend does, for the controller's own calls."""
        self._calls += 1
        if self._calls % _BETWEEN_PAUSES == 0:
            await asyncio.sleep(0)
        try:
            return await self.backend.perform(call)
        except NameInUse:  # It answers a question: whether the object exists.
            raise
        except BaseException:
            self.note_failure(call.title)
            raise

    def require_all_awaited(self) -> None:
        """Or a clean-up that never ran would count as done."""
        calls, self.blocking_calls = self.blocking_calls, []
        for each in calls:
            each.require_started()

    async def prune_later(self, resources: list[str]) -> None:
        """Once the controller's function has returned, and so has ensured all that it wants."""
        self.to_prune += resources

    def spared_by_prune(self, resource: str) -> frozenset[Place] | None:
        """`None` unless children of that kind are due to be pruned."""
        is_due = resource in self.to_prune and not self.first_failure
        return frozenset(self.ensured) if is_due else None

    async def prune(self) -> None:
        due, self.to_prune = tuple(dict.fromkeys(self.to_prune)), []
        if due and self.first_failure:
            self.remarks.append(f"pruned nothing, since {self.first_failure} has failed")
        elif due:
            await self.perform(Prune(due, self.maker, self.owner, frozenset(self.ensured)))

    @contextmanager
    def attempting(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception:
            self.note_failure(what)
            raise

    def note_failure(self, what: str) -> None:
        self.first_failure = self.first_failure or what
