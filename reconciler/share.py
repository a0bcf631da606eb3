"""What a worker knows of one leased partition. No I/O."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum

from wakeline.documents import Json
from wakeline.events.envelope import Event
from wakeline.identity import Key
from wakeline.reconciler.loops import Streak
from wakeline.store.types import Lease, LeaseLost, Row

TASK = "(task)"
"""The kind in the key of a periodic task. No real kind has brackets."""
BY_REQUEST = "request"
"""The reason of a reconcile that `wakeline retry` asked for."""


def task_keys(clusters: Iterable[str], tasks: Iterable[str]) -> list[Key]:
    """Each cluster has its own run of each periodic task."""
    return [Key(cluster, "", TASK, "", task) for cluster in clusters for task in tasks]


class News(StrEnum):
    """What an event tells a worker."""

    CHANGE = "change"
    REPEAT = "sequence"
    ECHO = "echo"


@dataclass(eq=False, slots=True)
class Entry:
    """One key: its newest state, and where it stands in the work."""

    share: "Share"
    key: Key
    uid: str = ""
    version: str = ""
    packed: bytes = b""
    """The newest event. Packed, it is a fifth of the size, and each reconcile gets its own copy."""
    sequence: int = 0
    echoes: tuple[str, ...] = ()
    """Versions that our own writes made, and that the log has yet to bring."""
    arrived: list[tuple[Event, bytes]] | None = None
    """Events that wait for the reconcile to end. Only then is it known which are echoes."""
    woken: str | None = None
    """Why it must run again when this reconcile ends."""
    reason: str = ""
    queued_at: float = 0
    conflicts: int = 0
    timer: asyncio.TimerHandle | None = None
    is_paused: bool = False
    is_retry_requested: bool = False
    last_error: str | None = None
    awaited: tuple[str, float] | None = None
    """What its last reconcile waits for, and when it looks again."""
    blocked: str | None = None
    """Where its last reconcile blocked the worker, though not for long enough to cost the lease."""
    streak: Streak | None = None
    woken_by: frozenset[str] = frozenset()
    """The versions of the watched objects that have woken it since its last reconcile began."""
    is_stray: bool = False
    """Its state is from the API server, and the log will not tell when it goes."""

    @property
    def event(self) -> Event:
        return Event.unpack(self.packed)

    def take(self, event: Event, packed: bytes) -> News:
        if event.uid == self.uid and not event.gone:
            if event.version in self.echoes:
                self.echoes = self.echoes[self.echoes.index(event.version) + 1 :]
                return News.ECHO
            if event.version == self.version and event.object == self.event.object:
                return News.REPEAT
        self.uid, self.version, self.packed = event.uid, event.version, packed
        self.echoes, self.conflicts, self.streak = (), 0, None
        return News.CHANGE

    def wrote(self, event: Event, versions: list[str], document: Json) -> None:
        """Each write was conditional on the one before, so no other state lies between them."""
        self.version, self.echoes = versions[-1], (*self.echoes, *versions)
        written = replace(event, version=self.version, object=document, partial=False)
        self.packed = written.pack()


@dataclass(eq=False)
class Share:
    lease: Lease
    is_valid: Callable[[], bool]
    """Whether, by this worker's own clock, no other can have taken the lease."""
    entries: dict[Key, Entry] = field(default_factory=dict)
    rows: dict[str, Row] = field(default_factory=dict)
    busy: dict[asyncio.Task[None], float] = field(default_factory=dict)
    """The reconciles under way, and when each began."""
    parked: set[Entry] | None = None
    """While the share is being handed over, the keys that would have run."""
    ended: bool = False
    foreign: set[Key] = field(default_factory=set)
    """Objects outside the one namespace that this worker serves."""

    def check(self) -> None:
        if self.ended or not self.is_valid():
            raise LeaseLost

    def row_of(self, entry: Entry) -> Row:
        return self.rows.get(entry.uid) or Row(entry.key, entry.uid)

    def strays(self) -> list[tuple[Key, str]]:
        """The keys and UIDs of objects that the log does not have."""
        known = [(row.key, uid) for uid, row in self.rows.items()]
        known += [(key, entry.uid) for key, entry in self.entries.items() if entry.is_stray]
        return [each for each in dict.fromkeys(known) if self.is_stray(*each)]

    def is_stray(self, key: Key, uid: str) -> bool:
        entry = self.entries.get(key)
        return entry is None or entry.uid != uid or entry.is_stray
