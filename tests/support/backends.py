"""A backend that carries each call out, and keeps no record."""

from wakeline._internal.calls.intents import Intent
from wakeline._internal.reconciling.fulfilment import fulfil


class Fulfilling:
    def __init__(self, send):
        self._send = send

    def perform(self, call):
        return fulfil(call, self._send) if isinstance(call, Intent) else self._send(call)
