"""A call of one of the controller's services, or of a function through `ctx.call`."""

import msgspec

from wakeline._internal.calls.operations import Operation
from wakeline._internal.objects.documents import Json


class ServiceCall(msgspec.Struct, frozen=True):
    operation: Operation
    arguments: Json

    @property
    def title(self) -> str:
        """As in `Hosts.start`."""
        return self.operation.title

    @property
    def effect(self) -> bool:
        """Whether it may change something."""
        return self.operation.is_effect
