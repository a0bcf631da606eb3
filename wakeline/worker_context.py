"""What a service may ask of the worker that runs it."""

from collections.abc import Callable
from typing import Any, Protocol

from wakeline._internal.objects.documents import clone
from wakeline._internal.support.health import Health

Choice = Callable[[dict[str, Any]], Any]


class Ledger(Protocol):
    async def decide(self, pool: str, key: str, choose: Choice, seconds: float) -> Any: ...


class _MemoryLedger:
    def __init__(self) -> None:
        self._pools: dict[str, dict[str, Any]] = {}

    async def decide(self, pool: str, key: str, choose: Choice, seconds: float) -> Any:
        held = self._pools.setdefault(pool, {})
        chosen = choose(clone(held))
        held.pop(key, None)
        if chosen is not None:
            held[key] = clone(chosen)
        return chosen


class WorkerContext:
    """The function that opens a service may take this as its one argument.

    For a test, `WorkerContext()` makes one in memory, whose reservations never expire.
    """

    def __init__(self, health: Health | None = None, ledger: Ledger | None = None) -> None:
        self._health = health or Health()
        self._ledger = ledger or _MemoryLedger()

    def warn(self, name: str, problem: str | None) -> None:
        """Show a problem in `wakeline status`, and log it once. `None` says that it is over.

        The worker stays ready.
        """
        if problem is None:
            self._health.ok(f"service {name}")
        else:
            self._health.warn(f"service {name}", problem)

    async def reserve(self, pool: str, key: str, choose: Choice, *, seconds: float = 600) -> Any:
        """Take a share of something that all workers compete for, such as a port or an address.

        `choose` gets every reservation of the pool, by key, and returns this key's new one, as JSON
        data. `None` gives it up. All workers decide one at a time, so `choose` must be quick.

        A reservation lasts `seconds`, and is lost if the store is. Use it to cover the time until
        the outside system itself shows what was taken.
        """
        return await self._ledger.decide(pool, key, choose, seconds)
