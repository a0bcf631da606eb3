"""The time of day, and word of when it was set.

A timer counts seconds from when it was made. So one for a time of day is wrong once the clock has
been corrected, or the machine has slept.
"""

import time
from collections.abc import Callable

_JUMP = 1


class WallClock:
    def __init__(self, jumped: Callable[[], None]) -> None:
        self._jumped = jumped
        self._offset = time.time() - time.monotonic()

    def now(self) -> float:
        """Each reading is checked, so no timer can be made from one that goes unnoticed."""
        now = time.time()
        if abs((offset := now - time.monotonic()) - self._offset) > _JUMP:
            self._offset = offset
            self._jumped()
        return now
