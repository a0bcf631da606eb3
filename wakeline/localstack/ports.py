"""Ports on loopback."""

import random
import socket
from collections import deque

_MAX_CLAIMS = 128

_chance = random.SystemRandom()
_claims: deque[socket.socket] = deque()


def free_port(preferred: int | None = None) -> int:
    """Below the range that outgoing connections draw from, so it stays free across a restart."""
    if preferred and _is_free(preferred):
        _claim(preferred)
        return preferred
    while True:
        port = _chance.randrange(12000, 32000)
        if _is_free(port) and _claim(port):
            return port


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        return _binds(probe, port)


def _claim(port: int) -> bool:
    """Its server binds it seconds later. Until then, its UDP twin keeps other stacks off it."""
    claim = socket.socket(type=socket.SOCK_DGRAM)
    if not _binds(claim, port):
        claim.close()
        return False
    _claims.append(claim)
    if len(_claims) > _MAX_CLAIMS:
        _claims.popleft().close()
    return True


def _binds(unbound: socket.socket, port: int) -> bool:
    try:
        unbound.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True
