"""Which key may run next. Each cluster has its own queue and slots, so none holds up another."""

from dataclasses import dataclass, field

from wakeline._internal.objects.identity import Key
from wakeline_reconciler.scheduler.fair_queue import FairQueue

_BUSY_CLUSTERS = 8
"""All clusters together get the slots of this many."""


@dataclass
class _Cluster:
    queue: FairQueue[Key] = field(default_factory=FairQueue)
    running: int = 0
    writing: set[Key] = field(default_factory=set)
    """They have made way for others, and hold no slot."""


class WorkQueue:
    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._clusters: dict[str, _Cluster] = {}
        self._in_slots: set[Key] = set()
        self.open: set[str] = set()
        """The clusters that answer. The keys of the others wait, and use up no retries."""

    def __len__(self) -> int:
        return sum(len(each.queue) for each in self._clusters.values())

    def add(self, key: Key, *, urgent: bool) -> None:
        if key.cluster not in self._clusters:
            self._clusters[key.cluster] = _Cluster()
        self._clusters[key.cluster].queue.add(key, key.namespace, urgent=urgent)

    def discard(self, key: Key) -> None:
        if cluster := self._clusters.get(key.cluster):
            cluster.queue.discard(key)

    def take(self) -> Key | None:
        """The key holds a slot until it is released."""
        if len(self._in_slots) >= self._concurrency * _BUSY_CLUSTERS:
            return None
        for name, cluster in self._clusters.items():
            if cluster.running < self._concurrency and cluster.queue and name in self.open:
                self._clusters[name] = self._clusters.pop(name)  # To the back of the line.
                cluster.running += 1
                key = cluster.queue.pop()
                self._in_slots.add(key)
                return key
        return None

    def make_way(self, key: Key) -> None:
        """The key has only its last write left. If too many have, it keeps its slot."""
        if key not in self._in_slots:
            return
        cluster = self._clusters[key.cluster]
        # One fewer, so that a concurrency of 1 runs one reconcile after the other, writes and all.
        if len(cluster.writing) < self._concurrency - 1:
            self._in_slots.remove(key)
            cluster.writing.add(key)
            cluster.running -= 1

    def release(self, key: Key) -> None:
        """Nothing happens if it was released before."""
        if (cluster := self._clusters.get(key.cluster)) is None:
            return
        cluster.writing.discard(key)
        if key in self._in_slots:
            self._in_slots.remove(key)
            cluster.running -= 1
        if not (cluster.running or cluster.writing or cluster.queue):
            del self._clusters[key.cluster]
