"""Which watcher follows which kind of one cluster. The leader decides. No I/O."""

import hashlib
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence, Set


def targets(cluster: str, kinds: Sequence[str], watchers: Collection[str]) -> dict[str, str]:
    """Evenly. By hash, so that few kinds move, and that several clusters spread out too."""
    most, taken, found = math.ceil(len(kinds) / len(watchers)), Counter[str](), {}
    for kind in kinds:
        least = min(taken[each] for each in watchers)
        with_room = [x for x in watchers if taken[x] < most and (least or not taken[x])]
        found[kind] = max(with_room, key=lambda watcher: _weight(cluster, kind, watcher))
        taken[found[kind]] += 1
    return found


def next_step(wanted: Mapping[str, str], following: Mapping[str, Set[str]]) -> dict[str, str]:
    """A kind that has to move is nobody's, until the watcher that follows it has stopped."""
    return {
        kind: watcher
        for kind, watcher in wanted.items()
        if not any(kind in kinds for other, kinds in following.items() if other != watcher)
    }


def _weight(*names: str) -> bytes:
    return hashlib.sha256("\0".join(names).encode()).digest()
