"""What a worker knows of one leased partition. No I/O."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum

from wakeline.documents import Json
from wakeline.events.envelope import Event
from wakeline.identity import Key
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
        self.echoes, self.conflicts = (), 0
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

    def check(self) -> None:
        if self.ended or not self.is_valid():
            raise LeaseLost

    def row_of(self, entry: Entry) -> Row:
        return self.rows.get(entry.uid) or Row(entry.key, entry.uid)

    def strays(self) -> list[Row]:
        """Rows of objects that the log does not have. They may be gone, or not relisted yet."""
        known = {entry.uid for entry in self.entries.values()}
        return [row for uid, row in self.rows.items() if uid not in known]
