"""Telling the built-in VirtualMachine controller, without the cost of importing it."""

from typing import Any

from wakeline.controller import Controller


def is_vm(controller: Controller[Any]) -> bool:
    """A user's own kind may be called VM too."""
    return (controller.name, controller.kind.group) == ("vm", "cloudnative.tw")
