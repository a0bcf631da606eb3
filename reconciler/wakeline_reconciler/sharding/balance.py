"""Sharing buckets evenly. Every worker works out the same answer from the same roster."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import NamedTuple

from wakeline._internal.objects import buckets

_EVEN_ENOUGH = 8
"""Two shares differ by no more than one in this many, if the buckets allow it."""


class Moves(NamedTuple):
    claim: list[range]
    surplus: int
    """How many buckets to give up. Which ones is the holder's choice."""


def is_outreached(ours: Set[str], others: Iterable[Set[str]]) -> bool:
    """Whether another worker reaches every cluster that this one does, and more."""
    return any(ours < theirs for theirs in others)


def plan(me: str, able: Mapping[str, bool], holders: Mapping[range, str]) -> Moves:
    """`able` has the workers that run the controller, and whether each reaches its servers."""
    held = Counter[str]()
    for covered, holder in holders.items():
        held[holder] += len(covered)
    workers = [worker for worker in able if able[worker]]
    if me not in workers:
        # If nobody can work, the fault is a server's: moving the partitions would mend nothing.
        return Moves([], held[me] if workers or me not in able else 0)
    quotas = _quotas(workers, held)
    if held[me] >= quotas[me]:
        return Moves([], held[me] - quotas[me])
    lacking = {worker: quota - held[worker] for worker, quota in quotas.items()}
    return Moves([each for each, taker in _shared_out(holders, lacking) if taker == me], 0)


def _quotas(workers: list[str], held: Counter[str]) -> dict[str, int]:
    """In units that are as large as they can be, since each lease costs a reader of the log."""
    unit = buckets.PER_PARTITION
    while True:
        least, extras = divmod(len(buckets.ALL) // unit, len(workers))
        if unit == 1 or not extras or least >= _EVEN_ENOUGH:
            break
        unit //= 2
    # Those who hold an extra one already keep it, so that as few as possible move.
    ranked = sorted(workers, key=lambda worker: (held[worker] <= least * unit, worker))
    return {worker: (least + (rank < extras)) * unit for rank, worker in enumerate(ranked)}


def _shared_out(
    holders: Mapping[range, str], lacking: dict[str, int]
) -> Iterator[tuple[range, str]]:
    """A free range is halved only if nobody needs all of it."""
    taken = {bucket for covered in holders for bucket in covered}
    partitions = map(buckets.in_partition, range(buckets.PARTITIONS))
    free = [piece for each in partitions for piece in _free_within(each, taken)]
    neighbours = {(buckets.partition_of(each.start), holder) for each, holder in holders.items()}
    takers = [worker for worker in lacking if lacking[worker] > 0]
    while free and takers:
        size, halves = max(map(len, free)), list[range]()
        for piece in (each for each in free if len(each) == size):
            partition = buckets.partition_of(piece.start)
            if fitting := [worker for worker in takers if lacking[worker] >= size]:
                # Pieces that have one holder are whole again once they are next free.
                taker = min(fitting, key=lambda worker: (partition, worker) not in neighbours)
                lacking[taker] -= size
                neighbours.add((partition, taker))
                yield piece, taker
            elif size > 1:
                halves += _halves(piece)
        free = sorted([x for x in free if len(x) < size] + halves, key=lambda each: each.start)
        takers = [worker for worker in takers if lacking[worker] > 0]


def _free_within(covered: range, taken: Set[int]) -> list[range]:
    if taken.isdisjoint(covered):
        return [covered]
    if all(each in taken for each in covered):
        return []
    return [piece for half in _halves(covered) for piece in _free_within(half, taken)]


def _halves(covered: range) -> tuple[range, range]:
    middle = len(covered) // 2
    return covered[:middle], covered[middle:]
