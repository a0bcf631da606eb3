"""An event loop whose time passes only when nothing else can happen, and then at once."""

import asyncio
import selectors
from collections.abc import Callable
from typing import Any


class _NeverWaits(selectors.SelectSelector):
    def __init__(self, now: float) -> None:
        super().__init__()
        self.now = now

    def select(self, timeout: float | None = None) -> list[Any]:
        if timeout is None:
            raise RuntimeError("every task waits for something that can never happen")
        self.now += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    """Its time is in seconds since 1970. It reads no socket, so stray I/O simply times out."""

    def __init__(self, now: float = 0) -> None:
        self._clock = _NeverWaits(now)
        super().__init__(self._clock)
        self._clock_resolution = 1e-4  # A float as large as today's time has no finer steps.

    def time(self) -> float:
        return self._clock.now

    def jump_to(self, moment: float) -> None:
        """Every timer that this passes fires once, as after a machine's sleep."""
        self._clock.now = max(self._clock.now, moment)

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> Any:  # type: ignore[override]
        """Here and now: time would race ahead of a thread."""
        result = self.create_future()
        try:
            result.set_result(func(*args))
        except Exception as error:
            result.set_exception(error)
        return result
