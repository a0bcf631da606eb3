"""How long to wait before trying again."""

import random
from dataclasses import dataclass


@dataclass(frozen=True)
class Backoff:
    first: float
    cap: float

    def delay(self, failures: int, chance: random.Random | None = None) -> float:
        """Doubles with each failure. Jitter takes up to a quarter off, so that retries spread."""
        ceiling = min(self.cap, self.first * 2.0 ** min(failures - 1, 64))
        return ceiling * (chance or random).uniform(0.75, 1)


RECONNECT = Backoff(first=0.25, cap=5)
