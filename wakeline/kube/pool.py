"""Connections that are kept for the next request.

Their number has no cap: callers bound their own work, and a lease must never queue.
"""

import asyncio
import time

from wakeline.kube.connection import Connection
from wakeline.kube.dialing import Route

_KEEP_FOR = 45
"""Seconds. It outlasts the pause between two rounds of polls, so those need no TLS handshakes.

The API server closes an idle connection after 90 s, and many load balancers after 60 s.
"""
_SWEEP_EVERY = 5


class Pool:
    def __init__(self) -> None:
        self._idle: dict[Route, list[Connection]] = {}
        self._sweeping: asyncio.TimerHandle | None = None

    def take(self, route: Route) -> Connection | None:
        """The one that was used last, so that the others can expire."""
        idle = self._idle.get(route)
        while idle:
            if (connection := idle.pop()).is_open:
                return connection
            connection.close()
        return None

    def put_back(self, route: Route, connection: Connection) -> None:
        if not connection.can_be_reused:
            connection.close()
            return
        connection.idle_since = time.monotonic()
        self._idle.setdefault(route, []).append(connection)
        if self._sweeping is None:
            self._sweep_later()

    def distrust(self, route: Route) -> None:
        """One has gone silent. If the path has died, each of the others would cost a timeout."""
        for connection in self._idle.pop(route, ()):
            connection.close()

    async def close(self) -> None:
        if self._sweeping:
            self._sweeping.cancel()
        while self._idle:
            for connection in self._idle.popitem()[1]:
                connection.close()
        await asyncio.sleep(0)  # The event loop closes their sockets on its next turn.

    def _close_unused(self) -> None:
        for route, idle in list(self._idle.items()):
            while idle and time.monotonic() - idle[0].idle_since > _KEEP_FOR:
                idle.pop(0).close()
            if not idle:
                del self._idle[route]
        self._sweeping = None
        if self._idle:
            self._sweep_later()

    def _sweep_later(self) -> None:
        self._sweeping = asyncio.get_running_loop().call_later(_SWEEP_EVERY, self._close_unused)
