"""What a controller's author sees. The names in `__all__` are the public API."""

from typing import TYPE_CHECKING

from wakeline._internal.support import lazy

if TYPE_CHECKING:
    from wakeline.context import Context
    from wakeline.controller import Controller, is_paused
    from wakeline.errors import (
        AlreadyExists,
        ApiError,
        Conflict,
        Denied,
        PermanentError,
        ReconcileError,
        SetupError,
        describe,
    )
    from wakeline.quantity import NonNegativeQuantity, Quantity
    from wakeline.resource import Column, Condition, Metadata, Model, Resource, Status
    from wakeline.results import Poll, Requeue
    from wakeline.schema import ListMap, Nullable, Rule, Scale
    from wakeline.sensitive import Sensitive
    from wakeline.services import Changed, query
    from wakeline.watching import Matching, annotations_changed, generation_changed, labels_changed
    from wakeline.webhook_context import WebhookContext
    from wakeline.worker_context import WorkerContext

__all__ = [
    "AlreadyExists",
    "ApiError",
    "Changed",
    "Column",
    "Condition",
    "Conflict",
    "Context",
    "Controller",
    "Denied",
    "ListMap",
    "Matching",
    "Metadata",
    "Model",
    "NonNegativeQuantity",
    "Nullable",
    "PermanentError",
    "Poll",
    "Quantity",
    "ReconcileError",
    "Requeue",
    "Resource",
    "Rule",
    "Scale",
    "Sensitive",
    "SetupError",
    "Status",
    "WebhookContext",
    "WorkerContext",
    "annotations_changed",
    "describe",
    "generation_changed",
    "is_paused",
    "labels_changed",
    "query",
]

_HOMES = (
    "errors",
    "results",
    "schema",
    "resource",
    "services",
    "watching",
    "worker_context",
    "context",
    "webhook_context",
    "controller",
    "quantity",
    "sensitive",
)

if not TYPE_CHECKING:  # Hidden, so that type checkers still report a misspelt name.
    __getattr__ = lazy.finder(__name__, __all__, _HOMES)
