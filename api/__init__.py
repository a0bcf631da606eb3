"""What a controller's author sees. The names in `__all__` are the public API."""

from typing import TYPE_CHECKING

from wakeline._internal import lazy

if TYPE_CHECKING:
    from wakeline.context import Context
    from wakeline.controller import Controller
    from wakeline.errors import (
        ApiError,
        Conflict,
        PermanentError,
        ReconcileError,
        SetupError,
        describe,
    )
    from wakeline.quantity import Quantity
    from wakeline.resource import Column, Condition, Metadata, Model, Resource, Status
    from wakeline.results import Poll, Requeue
    from wakeline.sensitive import Sensitive
    from wakeline.services import query

__all__ = [
    "ApiError",
    "Column",
    "Condition",
    "Conflict",
    "Context",
    "Controller",
    "Metadata",
    "Model",
    "PermanentError",
    "Poll",
    "Quantity",
    "ReconcileError",
    "Requeue",
    "Resource",
    "Sensitive",
    "SetupError",
    "Status",
    "describe",
    "query",
]

_HOMES = (
    "errors",
    "results",
    "resource",
    "services",
    "context",
    "controller",
    "quantity",
    "sensitive",
)

if not TYPE_CHECKING:  # Hidden, so that type checkers still report a misspelt name.
    __getattr__ = lazy.finder(__name__, __all__, _HOMES)
