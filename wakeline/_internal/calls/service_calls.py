"""A call of one of the controller's services."""

from typing import Any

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
    typed: Json
    """Those arguments that the service can take as they are, with no need to decode them."""


class Typed(msgspec.Struct, frozen=True):
    """A service's result that the controller can take as it is. A record gets `plain`."""

    value: Any
    plain: Any
