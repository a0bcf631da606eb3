"""The one door between a controller and everything outside it.

A context turns each request into a `Call` of plain data, and hands it to a `Backend`. Whatever
answers there, a live cluster or a recording, the controller cannot tell the difference.
"""

from dataclasses import dataclass
from typing import Any, Protocol

from wakeline._internal.documents import Json

KUBERNETES = "kubernetes"


@dataclass(frozen=True, slots=True)
class Call:
    target: str
    """`KUBERNETES`, or the name of one of the controller's services."""
    operation: str
    arguments: Json
    effect: bool
    """Whether it may change something."""

    def __str__(self) -> str:
        return f"{self.target}.{self.operation}"


class Interruption(BaseException):
    """A backend ends a reconcile with this. It is no failure, so `except Exception` misses it."""


class Backend(Protocol):
    async def perform(self, call: Call) -> Any:
        """Return the call's result as plain data, or raise its error."""


def read(operation: str, **arguments: Any) -> Call:
    return Call(KUBERNETES, operation, arguments, effect=False)


def write(operation: str, **arguments: Any) -> Call:
    return Call(KUBERNETES, operation, arguments, effect=True)
