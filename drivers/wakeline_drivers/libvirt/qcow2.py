"""Where a disk's bytes are in a qcow2 file that has no base and is not compressed. No I/O.

libvirt gives a worker only a volume's own bytes. A raw copy would need no map, but QEMU allocates
all of it, however empty the disk is.
"""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from wakeline import PermanentError
from wakeline.drivers.abilities import EXTENT

CLUSTER = 2**16
CLUSTERS_IN_AN_EXTENT = EXTENT // CLUSTER
_ENTRIES = CLUSTER // 8
EXTENTS_IN_A_TABLE = _ENTRIES // CLUSTERS_IN_AN_EXTENT

_HEADER = struct.Struct(">4sIQIIQIIQQIIQQQQII")
HEADER_BYTES = _HEADER.size
_MAGIC, _VERSION, _CLUSTER_BITS, _REFCOUNTS_OF_16_BITS = b"QFI\xfb", 3, 16, 4
_REFCOUNTS = CLUSTER // 2
_OFFSET = (1 << 56) - (1 << 9)
_READS_AS_ZEROS, _COMPRESSED, _USED_ONCE = 1, 1 << 62, 1 << 63


def first_level(header: bytes) -> tuple[int, int]:
    """Where the table begins and ends that says where the other tables are."""
    magic, version, base, _, bits, _, cipher, count, start, *rest = _HEADER.unpack(header)
    unusual_features = rest[4]
    usual = (_MAGIC, _VERSION, _CLUSTER_BITS, 0, 0, 0)
    if (magic, version, bits, base, cipher, unusual_features) != usual:
        raise _unreadable()
    return start, start + 8 * count


def offsets(table: bytes) -> list[int]:
    """Where each entry points to. It is 0 where there are only zeros."""
    entries = struct.unpack(f">{len(table) // 8}Q", table)
    if any(each & _COMPRESSED for each in entries):
        raise _unreadable()
    return [0 if each & _READS_AS_ZEROS else each & _OFFSET for each in entries]


def runs(clusters: Sequence[int]) -> Iterator[tuple[int, int]]:
    """The parts of the file that hold these clusters, with neighbours joined."""
    ordered = enumerate(sorted(set(clusters) - {0}))
    for _, group in groupby(ordered, key=lambda each: each[1] - each[0] * CLUSTER):
        found = [offset for _, offset in group]
        yield found[0], found[-1] + CLUSTER


def length_when_new(size: int) -> int:
    """Of an empty file that qemu-img has made, at most. The first write adds to it."""
    return (3 + _whole(_whole(size, _ENTRIES * CLUSTER), _ENTRIES)) * CLUSTER


@dataclass(frozen=True)
class Layout:
    """A new file: its tables first, and then the extents in order.

    It follows from the arguments alone, so that every worker writes the same bytes.
    """

    size: int
    extents: Sequence[int]

    def start_of(self, position: int) -> int:
        """Or the file's length, for the position after the last."""
        first = 1 + self._top_clusters + sum(self._refcount_clusters) + len(self._tables)
        return (first + min(position * CLUSTERS_IN_AN_EXTENT, self._data_clusters)) * CLUSTER

    @property
    def length(self) -> int:
        return self.start_of(len(self.extents))

    def tables(self) -> Iterator[bytes]:
        """Each cluster before the first extent."""
        index_clusters, block_count = self._refcount_clusters
        index = 1 + self._top_clusters
        blocks = index + index_clusters
        tables = blocks + block_count
        yield _HEADER.pack(
            *(_MAGIC, _VERSION, 0, 0, _CLUSTER_BITS, self._capacity, 0),
            *(self._top_entries, CLUSTER, index * CLUSTER, index_clusters),
            *(0, 0, 0, 0, 0, _REFCOUNTS_OF_16_BITS, HEADER_BYTES),
        ).ljust(CLUSTER, b"\0")
        top = [0] * self._top_entries
        for place, number in enumerate(self._tables, tables):
            top[number] = place * CLUSTER | _USED_ONCE
        yield from _packed(top)
        yield from _packed([(blocks + each) * CLUSTER for each in range(block_count)])
        for first in range(0, block_count * _REFCOUNTS, _REFCOUNTS):
            used = min(_REFCOUNTS, self.length // CLUSTER - first)
            yield (b"\0\1" * used).ljust(CLUSTER, b"\0")
        for positions in self._tables.values():
            yield from _packed(self._table(positions))

    def _table(self, positions: list[int]) -> list[int]:
        entries = [0] * _ENTRIES
        for position in positions:
            first = self.extents[position] % EXTENTS_IN_A_TABLE * CLUSTERS_IN_AN_EXTENT
            places = range(self.start_of(position), self.start_of(position + 1), CLUSTER)
            entries[first : first + len(places)] = (each | _USED_ONCE for each in places)
        return entries

    @cached_property
    def _tables(self) -> dict[int, list[int]]:
        """By the number of each table that is needed, the positions of its extents."""
        found: dict[int, list[int]] = {}
        for position, extent in enumerate(self.extents):
            found.setdefault(extent // EXTENTS_IN_A_TABLE, []).append(position)
        return found

    @cached_property
    def _data_clusters(self) -> int:
        """The disk may end within its last extent."""
        return sum(_whole(min(EXTENT, self.size - x * EXTENT), CLUSTER) for x in self.extents)

    @property
    def _capacity(self) -> int:
        """Above the file's length, even if the disk is full. Then syncing it changes no byte."""
        return _whole(self.size + self.size // 1024 + EXTENT, CLUSTER) * CLUSTER

    @property
    def _top_entries(self) -> int:
        return _whole(self._capacity, _ENTRIES * CLUSTER)

    @property
    def _top_clusters(self) -> int:
        return _whole(self._top_entries, _ENTRIES)

    @cached_property
    def _refcount_clusters(self) -> tuple[int, int]:
        """Those of the index, and the blocks. The blocks count themselves, too."""
        others = 1 + self._top_clusters + len(self._tables) + self._data_clusters
        blocks = 1
        while blocks * _REFCOUNTS < others + blocks + _whole(blocks, _ENTRIES):
            blocks += 1
        return _whole(blocks, _ENTRIES), blocks


def _packed(entries: list[int]) -> Iterator[bytes]:
    for first in range(0, len(entries), _ENTRIES):
        some = entries[first : first + _ENTRIES]
        yield struct.pack(f">{len(some)}Q", *some).ljust(CLUSTER, b"\0")


def _whole(amount: int, unit: int) -> int:
    return -(-amount // unit)


def _unreadable() -> PermanentError:
    why = "its host has made a copy in a form of qcow2 that Wakeline cannot read"
    return PermanentError(why, reason="CopyFailed")
