"""Running controllers from a program of your own. The names in `__all__` are public."""

from typing import TYPE_CHECKING

from wakeline._internal.support import lazy

if TYPE_CHECKING:
    from wakeline.runtime.manager import Manager
    from wakeline.runtime.options import (
        ClusterOptions,
        NatsOptions,
        VmOptions,
        WatcherOptions,
        WebhookOptions,
        WorkerOptions,
    )

__all__ = [
    "ClusterOptions",
    "Manager",
    "NatsOptions",
    "VmOptions",
    "WatcherOptions",
    "WebhookOptions",
    "WorkerOptions",
]

if not TYPE_CHECKING:
    __getattr__ = lazy.finder(__name__, __all__, ["runtime.options", "runtime.manager"])
