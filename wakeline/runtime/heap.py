"""Settings of glibc's allocator, for a process that may pass whole disks through its memory."""

import ctypes

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8


def suit_backups() -> None:
    """It must be called before the threads start."""
    if (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)) is None:
        return
    # Each thread would get a heap of its own, and each of those would keep its freed buffers.
    mallopt(_M_ARENA_MAX, 1)
    # Getting each buffer's pages from the kernel again would halve the speed.
    mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
    mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)
