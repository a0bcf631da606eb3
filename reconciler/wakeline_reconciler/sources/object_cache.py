"""The newest state of each object that one controller holds on this worker. No I/O."""

from enum import StrEnum

import msgspec
from msgspec.structs import replace

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key
from wakeline.events.envelope import Event, PackedEvent
from wakeline_reconciler.sharding.partition import Partition
from wakeline_reconciler.sources.object_index import ObjectIndex, Query


class News(StrEnum):
    """What an event tells a worker."""

    CHANGE = "change"
    REPEAT = "sequence"
    ECHO = "echo"


class Written(msgspec.Struct, frozen=True):
    """A reconcile's writes to its own object."""

    event: Event
    """The one that it began with."""
    versions: list[str]
    """Each write was conditional on the one before, so no other state lies between them."""
    document: Json
    """After the last."""


class Cached(msgspec.Struct):
    """An object, or a periodic task, which has no event."""

    key: Key
    partition: Partition
    uid: str
    version: str = ""
    logged_version: str = ""
    """That of the last event. After a write of ours, `version` is ahead of it until the echo."""
    payload: bytes = b""
    """The newest event. Packed, it is a fifth of the size, and each reconcile gets its own copy."""
    sequence: int = 0
    echoes: tuple[str, ...] = ()
    """Versions that our own writes made, and that the log has yet to bring."""
    held: list[PackedEvent] | None = None
    """Events that wait for the reconcile to end. Only then is it known which are echoes."""
    is_stray: bool = False
    """Its state is from the API server, and the log will not tell when it goes."""

    def event(self) -> Event:
        return Event.unpack(self.payload)

    def take(self, event: PackedEvent) -> News:
        """`event` is of the same UID."""
        self.logged_version = event.version
        if not event.gone:
            if event.version in self.echoes:
                self.echoes = self.echoes[self.echoes.index(event.version) + 1 :]
                return News.ECHO
            if event.version == self.version and event.unpack().object == self.event().object:
                return News.REPEAT
        self.version = event.version
        self.payload = event.payload
        self.echoes = ()
        return News.CHANGE

    def take_own_writes(self, written: Written) -> None:
        self.version = written.versions[-1]
        self.echoes += tuple(written.versions)
        event = replace(written.event, version=self.version, object=written.document, partial=False)
        self.payload = event.pack()


class ObjectCache:
    def __init__(self, api_version: str) -> None:
        self._api_version = api_version
        self._index: ObjectIndex | None = None
        """Made at the first query: most controllers never have one."""
        self.by_key: dict[Key, Cached] = {}
        self._by_partition: dict[Partition, dict[Key, Cached]] = {}
        self._by_uid: dict[str, tuple[Cached, ...]] = {}
        """A cluster that is a copy of another has its UIDs too."""

    def add(self, key: Key, partition: Partition, uid: str) -> Cached:
        key = key.interned()
        self.by_key[key] = cached = Cached(key, partition, uid)
        self._by_partition.setdefault(partition, {})[key] = cached
        self._by_uid[uid] = (*self._by_uid.get(uid, ()), cached)
        return cached

    def remove(self, cached: Cached) -> None:
        del self.by_key[cached.key]
        if self._index:
            self._index.remove(cached.key)
        neighbours = self._by_partition[cached.partition]
        del neighbours[cached.key]
        if not neighbours:
            del self._by_partition[cached.partition]
        if twins := tuple(each for each in self._by_uid.pop(cached.uid) if each is not cached):
            self._by_uid[cached.uid] = twins

    def reindex(self, cached: Cached) -> bool:
        """Call it when its payload has changed. Returns whether a query may now find it."""
        if self._index is None or not cached.payload:
            return False
        return self._index.put(self._event_of(cached.key))

    def find(self, query: Query) -> set[Key]:
        if self._index is None:
            self._index = ObjectIndex(self._event_of)
            for cached in self.by_key.values():
                self.reindex(cached)
        return self._index.find(query)

    def _event_of(self, key: Key) -> Event:
        return self.by_key[key].event().for_version(self._api_version)

    def in_partition(self, partition: Partition) -> list[Cached]:
        return list(self._by_partition.get(partition, {}).values())

    def with_uid(self, uid: str) -> tuple[Cached, ...]:
        return self._by_uid.get(uid, ())

    def strays(self, partition: Partition) -> list[tuple[Key, str]]:
        """The keys and UIDs of the objects that the log does not have."""
        cached = self.in_partition(partition)
        found = {(each.key, each.uid) for each in cached if each.is_stray}
        for uid in partition.rows.keys() - {each.uid for each in cached}:
            found.add((partition.rows[uid].key, uid))
        return sorted(found)

    def is_stray(self, key: Key, uid: str) -> bool:
        cached = self.by_key.get(key)
        return cached is None or cached.uid != uid or cached.is_stray
