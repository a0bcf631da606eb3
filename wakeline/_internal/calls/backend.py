"""The one door between a controller and everything outside it.

A context turns what the controller asks for into a `Call`, and hands it to a `Backend`. That may be
live, recorded or simulated, and the controller cannot tell the difference.

Both sets below are closed. Whatever takes them apart ends in `assert_never`, so mypy names each
place that a new member has not reached.
"""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from wakeline._internal.calls.intents import Intent
from wakeline._internal.calls.kubernetes import KubernetesRequest
from wakeline._internal.calls.randomness import Draw
from wakeline._internal.calls.service_calls import ServiceCall

Request = KubernetesRequest | ServiceCall | Draw
"""One exchange with the outside."""

Call = Request | Intent
"""What a controller's code asks for. Only this is compared in a replay."""

Send = Callable[[Request], Awaitable[Any]]
"""Returns a request's result as plain data, or raises its error."""


class Backend(Protocol):
    def perform(self, call: Call) -> Awaitable[Any]:
        """Return the call's result as plain data, or raise its error."""
        ...


class Interruption(BaseException):
    """A backend ends a reconcile with this. It is no failure, so `except Exception` misses it."""
