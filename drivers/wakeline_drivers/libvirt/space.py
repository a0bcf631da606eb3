"""How much room a pool has."""

from contextlib import suppress

import libvirt

from wakeline import PermanentError
from wakeline.drivers.abilities import Space
from wakeline_drivers.libvirt import definitions, volumes
from wakeline_drivers.libvirt.storage import Pool

_UNPACKS_TO = 3
"""A published image is compressed, and a copy of it is not."""
_LEFT_FOR_GUESTS = 0.1
"""Of what is free. A guest is paused when its pool is full."""


def measure(pool: Pool) -> Space:
    promised, free = 0, pool.available()
    for name in filter(volumes.is_a_disk, pool.names("wl-")):
        with suppress(libvirt.libvirtError):  # It may have gone since.
            _, capacity, allocation = pool.require(name).info()
            promised += capacity
            free -= max(0, capacity - allocation)
    return Space(promised, free)


def size_of_a_copy(pool: Pool, disk: str) -> int:
    """An estimate, from above."""
    _, capacity, size = pool.require(disk).info()
    if (base := pool.base_of(disk)) and (volume := pool.find(base)):
        is_ours = base.startswith("wl-") and base.endswith(definitions.DISK)
        size += volume.info()[2] * (1 if is_ours else _UNPACKS_TO)
    return int(min(capacity, size))


def require(pool: Pool, needed: int) -> None:
    available = pool.available()
    if needed > available * (1 - _LEFT_FOR_GUESTS):
        raise PermanentError(
            f"a copy of the disks needs {needed / 2**20:,.0f} MiB in the host's pool, which has "
            f"{available / 2**20:,.0f} MiB free and must not fill up: make room there",
            reason="NoRoom",
        )
