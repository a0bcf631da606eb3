"""The order of work: each item once, urgent before routine, and lanes in turn. No I/O."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)

_ROUTINE_TURN = 8


class _Lanes(Generic[T]):
    def __init__(self) -> None:
        self.lanes: OrderedDict[Hashable, OrderedDict[T, None]] = OrderedDict()

    def add(self, item: T, lane: Hashable) -> None:
        self.lanes.setdefault(lane, OrderedDict())[item] = None

    def remove(self, item: T, lane: Hashable) -> None:
        del self.lanes[lane][item]
        if not self.lanes[lane]:
            del self.lanes[lane]

    def next_in_turn(self) -> T:
        lane = next(iter(self.lanes))
        self.lanes.move_to_end(lane)
        return next(iter(self.lanes[lane]))


class FairQueue(Generic[T]):
    def __init__(self) -> None:
        self._classes: dict[bool, _Lanes[T]] = {True: _Lanes(), False: _Lanes()}
        self._places: dict[T, tuple[bool, Hashable]] = {}
        self._taken = 0

    def __len__(self) -> int:
        return len(self._places)

    def __contains__(self, item: T) -> bool:
        return item in self._places

    def add(self, item: T, lane: Hashable, *, urgent: bool) -> None:
        """An item that is waiting keeps its place, unless it has become urgent."""
        if item in self._places and (self._places[item][0] or not urgent):
            return
        self.discard(item)
        self._places[item] = (urgent, lane)
        self._classes[urgent].add(item, lane)

    def discard(self, item: T) -> None:
        if place := self._places.pop(item, None):
            self._classes[place[0]].remove(item, place[1])

    def pop(self) -> T:
        """Routine work gets every eighth turn, so that no flood can stop it altogether."""
        self._taken += 1
        first = self._taken % _ROUTINE_TURN != 0
        item = self._classes[first if self._classes[first].lanes else not first].next_in_turn()
        self.discard(item)
        return item
