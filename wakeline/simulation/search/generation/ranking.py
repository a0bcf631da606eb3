"""A queue whose items lose priority while they wait, since others like them are tried."""

import heapq
import random
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Ranking(Generic[T]):
    def __init__(self, rank: Callable[[T], float], chance: random.Random) -> None:
        """The lowest rank is first, and chance breaks ties. An item's rank may only rise."""
        self._rank = rank
        self._chance = chance
        self._heap: list[tuple[float, float, T]] = []

    def __len__(self) -> int:
        return len(self._heap)

    def add(self, item: T) -> None:
        heapq.heappush(self._heap, (self._rank(item), self._chance.random(), item))

    def best_rank(self) -> float:
        while True:
            known, tie, item = self._heap[0]
            if (rank := self._rank(item)) <= known:
                return rank
            heapq.heapreplace(self._heap, (rank, tie, item))

    def take(self) -> T:
        self.best_rank()
        return heapq.heappop(self._heap)[2]
