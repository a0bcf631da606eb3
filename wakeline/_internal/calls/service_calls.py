"""A call of one of the controller's services."""

import msgspec

from wakeline._internal.objects.documents import Json


class ServiceCall(msgspec.Struct, frozen=True):
    service: str
    method: str
    title: str
    """Both, as in `Hosts.start`."""
    arguments: Json
    effect: bool
    """Whether it may change something."""
