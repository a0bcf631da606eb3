"""The one door between a controller and everything outside it.

A context turns each request into a `Call` of plain data, and hands it to a `Backend`. That may be
live, recorded or simulated, and the controller cannot tell the difference.
"""

from typing import Any, Protocol

import msgspec

from wakeline._internal.objects.documents import Json

KUBERNETES = "kubernetes"


class Call(msgspec.Struct, frozen=True):
    target: str
    """`KUBERNETES`, or the name of one of the controller's services."""
    operation: str
    name: str
    """Both, as in `kubernetes.get`."""
    arguments: Json
    effect: bool
    """Whether it may change something."""
    typed: Json | None = None
    """Those of a service's arguments that it can take as they are, with no need to decode them."""
    fresh: bool = False
    """No cache may answer this read. A record's answer is the same either way."""
    wanted: Json | None = None
    """What `ensure` will compare this read's answer with. It is not recorded."""
    existing: Json | None = None
    """What `ensure` has read of the object that this applies to. It is not recorded."""


class Typed(msgspec.Struct, frozen=True):
    """A service's result that the controller can take as it is. A record gets `plain`."""

    value: Any
    plain: Any


class Interruption(BaseException):
    """A backend ends a reconcile with this. It is no failure, so `except Exception` misses it."""


class Backend(Protocol):
    async def perform(self, call: Call) -> Any:
        """Return the call's result as plain data or as `Typed`, or raise its error."""


def read(
    operation: str, *, fresh: bool = False, wanted: Json | None = None, **arguments: Any
) -> Call:
    name = f"{KUBERNETES}.{operation}"
    return Call(KUBERNETES, operation, name, arguments, effect=False, fresh=fresh, wanted=wanted)


def write(operation: str, *, existing: Json | None = None, **arguments: Any) -> Call:
    name = f"{KUBERNETES}.{operation}"
    return Call(KUBERNETES, operation, name, arguments, effect=True, existing=existing)
