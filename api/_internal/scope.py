"""What one reconcile is given, and what it leaves behind. `Context` is its public face."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from wakeline._internal import calls
from wakeline._internal.documents import Json
from wakeline._internal.pending_changes import PendingChanges

if TYPE_CHECKING:
    from wakeline.controller import Controller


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
    on_return: Callable[[], None] = lambda: None
    """Called between the controller's reconcile function and the write of its changes."""
