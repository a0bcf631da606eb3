"""Sharing partitions evenly. Every worker works out the same answer from the same roster."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from typing import NamedTuple


class Moves(NamedTuple):
    claim: list[int]
    surplus: int
    """How many to give up. Which ones is the holder's choice."""


def is_outreached(ours: Set[str], others: Iterable[Set[str]]) -> bool:
    """Whether another worker reaches every cluster that this one does, and more."""
    return any(ours < theirs for theirs in others)


def plan(me: str, able: Mapping[str, bool], holders: Mapping[int, str], partitions: int) -> Moves:
    """`able` has the workers that run the controller, and whether each reaches its servers."""
    held = Counter(holders.values())
    workers = [worker for worker in able if able[worker]]
    if me not in workers:
        # If nobody can work, the fault is a server's: moving the partitions would mend nothing.
        return Moves([], held[me] if workers or me not in able else 0)
    least, extras = divmod(partitions, len(workers))
    # Those who hold an extra one already keep it, so that as few as possible move.
    workers.sort(key=lambda worker: (held[worker] <= least, worker))
    quotas = {worker: least + (rank < extras) for rank, worker in enumerate(workers)}
    free = [partition for partition in range(partitions) if partition not in holders]
    takers = [worker for worker in workers for _ in range(quotas[worker] - held[worker])]
    claim = [partition for partition, taker in zip(free, takers, strict=False) if taker == me]
    return Moves(claim, max(0, held[me] - quotas[me]))
