"""How keys are shared out. The log and the store depend on it, so it never changes.

A key hashes to one of 1,024 buckets, and 32 buckets in a row are a partition. A lease covers a
partition, or a half of one, a quarter and so on. Such a range is one subject filter in the log.
"""

import zlib
from collections.abc import Iterable

from wakeline._internal.objects.identity import Key

PARTITIONS = 32
PER_PARTITION = 32
ALL = range(PARTITIONS * PER_PARTITION)


def checksum(key: Key) -> int:
    return zlib.crc32("\0".join(key).encode())


def bucket_of(key: Key) -> int:
    rest, partition = divmod(checksum(key), PARTITIONS)
    return partition * PER_PARTITION + rest % PER_PARTITION


def partition_of(bucket: int) -> int:
    return bucket // PER_PARTITION


def in_partition(partition: int) -> range:
    return range(partition * PER_PARTITION, (partition + 1) * PER_PARTITION)


def partitions_with(buckets: Iterable[int]) -> list[int]:
    return sorted(set(map(partition_of, buckets)))
