"""Who may run next. Each cluster has its own queue and slots, so that none can hold up another."""

from dataclasses import dataclass, field

from wakeline.reconciler.queue import FairQueue
from wakeline.reconciler.share import Entry

_BUSY_CLUSTERS = 8
"""All clusters together get the slots of this many."""


@dataclass
class _Cluster:
    queue: FairQueue[Entry] = field(default_factory=FairQueue)
    running: int = 0


class Slots:
    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._clusters: dict[str, _Cluster] = {}
        self._running = 0
        self.open: set[str] = set()
        """The clusters that answer. The keys of the others wait, and use up no retries."""

    def __len__(self) -> int:
        return sum(len(each.queue) for each in list(self._clusters.values()))

    def __contains__(self, entry: Entry) -> bool:
        cluster = self._clusters.get(entry.key.cluster)
        return cluster is not None and entry in cluster.queue

    def add(self, entry: Entry, *, urgent: bool) -> None:
        if (name := entry.key.cluster) not in self._clusters:
            self._clusters[name] = _Cluster()
        self._clusters[name].queue.add(entry, entry.key.namespace, urgent=urgent)

    def discard(self, entry: Entry) -> None:
        if cluster := self._clusters.get(entry.key.cluster):
            cluster.queue.discard(entry)

    def take(self) -> Entry | None:
        """The entry holds a slot until it is released."""
        if self._running < self._concurrency * _BUSY_CLUSTERS:
            for name, cluster in self._clusters.items():
                if cluster.queue and cluster.running < self._concurrency and name in self.open:
                    self._clusters[name] = self._clusters.pop(name)  # To the back of the line.
                    cluster.running += 1
                    self._running += 1
                    return cluster.queue.pop()
        return None

    def release(self, entry: Entry) -> None:
        cluster = self._clusters[entry.key.cluster]
        cluster.running -= 1
        self._running -= 1
        if not (cluster.running or cluster.queue):
            del self._clusters[entry.key.cluster]
