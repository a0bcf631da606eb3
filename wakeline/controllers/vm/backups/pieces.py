"""An extent of a disk, as the pieces that a store holds. No I/O.

A piece has the blocks that differ from what the pieces before it give. Blocks are as small as a
file system's, so that scattered writes cost no more than their own size.
"""

import hashlib
from collections.abc import Iterable

import zstandard

from wakeline.drivers.abilities import EXTENT

BLOCK = 4096

Blocks = dict[int, bytes]
"""By their number within the extent, and without those that are all zeros."""

_COUNT = EXTENT // BLOCK
_ZEROS = bytes(BLOCK)
_FEWEST_LAYERS = 32


def split(content: bytes) -> Blocks:
    cut = (content[start : start + BLOCK] for start in range(0, len(content), BLOCK))
    whole = (each.ljust(BLOCK, b"\0") for each in cut)
    return {number: block for number, block in enumerate(whole) if block != _ZEROS}


def joined(blocks: Blocks) -> bytes:
    """Without the blocks of zeros at its end."""
    return b"".join(_in_order(blocks))


def digest(blocks: Blocks) -> str:
    hashed = hashlib.sha256()
    for block in _in_order(blocks):
        hashed.update(block)
    return hashed.hexdigest()


def between(old: Blocks, new: Blocks) -> bytes:
    """The piece: a byte for each block of the extent, which is 1 if it follows, and then those."""
    changed = sorted(x for x in old.keys() | new.keys() if old.get(x) != new.get(x))
    marks = bytearray(_COUNT)
    for number in changed:
        marks[number] = 1
    return pack(b"".join([marks, *(new.get(number, _ZEROS) for number in changed)]))


def apply(blocks: Blocks, piece: bytes) -> None:
    content = unpack(piece)
    numbers = (number for number, mark in enumerate(content[:_COUNT]) if mark)
    for number, start in zip(numbers, range(_COUNT, len(content), BLOCK), strict=True):
        blocks[number] = content[start : start + BLOCK]
        if blocks[number] == _ZEROS:
            del blocks[number]


def is_due_afresh(extent: int, sizes: list[int], new: int) -> bool:
    """Whether to store it whole, given the sizes of its pieces and of the one to come.

    That bounds the room that an extent takes, and the requests to read it. The count differs among
    extents, so that they do not all come due in one backup.
    """
    is_many = len(sizes) >= _FEWEST_LAYERS + extent % _FEWEST_LAYERS
    return is_many or sum(sizes[1:]) + new > max(sizes[0], EXTENT // 4)


def pack(content: bytes) -> bytes:
    return zstandard.compress(content, 1)


def unpack(packed: bytes) -> bytes:
    return zstandard.decompress(packed)


def _in_order(blocks: Blocks) -> Iterable[bytes]:
    return (blocks.get(number, _ZEROS) for number in range(max(blocks, default=-1) + 1))
