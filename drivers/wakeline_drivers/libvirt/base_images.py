"""The volumes that guests' disks are laid over: finding one, and removing the unused."""

import time
from functools import partial
from typing import Any

import libvirt

from wakeline import PermanentError, ReconcileError
from wakeline_drivers.libvirt.connection import unless
from wakeline_drivers.libvirt.storage import Pool

VERIFIED = ".verified"
"""libvirt cannot rename a volume. So an empty one with this ending says that a fetch is whole."""

_DIGITS = 32
_FETCHED = "wl-image-"
_LEFT_ALONE_FOR = 24 * 3600


def fetched_name(reference: str) -> str:
    return f"{_FETCHED}{reference.partition(':')[2][:_DIGITS]}"


def is_verified(pool: Pool, name: str) -> bool:
    return pool.find(name + VERIFIED) is not None and pool.find(name) is not None


def unused(pool: Pool, listed: list[str]) -> list[str]:
    """Only images that were fetched. An operator's own are not ours to remove."""

    def is_new(name: str) -> bool:
        """Another installation may share the pool, and be about to use what it has fetched."""
        files = filter(pool.find, (name, name + VERIFIED))
        return any(time.time() - pool.modified(each) < _LEFT_ALONE_FOR for each in files)

    fetched = {each.removesuffix(VERIFIED) for each in pool.names(_FETCHED)}
    unlisted = fetched - set(map(fetched_name, listed))
    bases = _bases(pool) if unlisted else set()
    return sorted(each for each in unlisted if each not in bases and not is_new(each))


def remove_unused(pool: Pool, name: str) -> None:
    pool.refresh_surely()  # The list of bases must be whole.
    if not name.startswith(_FETCHED) or name in _bases(pool):
        return
    was_verified = is_verified(pool, name)
    pool.delete(name + VERIFIED)  # From here on, no new disk is laid over it.
    if name not in _bases(pool):
        pool.delete(name)
    elif was_verified:
        pool.create_file(name + VERIFIED)


def _bases(pool: Pool) -> set[str | None]:
    gone = libvirt.VIR_ERR_NO_STORAGE_VOL
    return {unless(gone, partial(pool.base_of, each)) for each in pool.names("")}


def find(pool: Pool, pool_name: str, image: str, disk: int | None) -> Any:
    """By name, in the operator's pool alone. Another VM's disk is no image."""
    found = _look_up(pool, image)
    if found is None:
        raise ReconcileError(
            f"cannot pull {image}: the pool {pool_name} has no such base image, "
            "and the hosts file no such entry in images",
            reason="ImagePullFailed",
        )
    if disk and disk < (least := found.info()[1]):
        raise PermanentError(f"spec.disk is below the image's {least} bytes", reason="Invalid")
    return found


def _look_up(pool: Pool, image: str) -> Any:
    if image.startswith("@"):
        name = fetched_name(image)
        return pool.find(name) if is_verified(pool, name) else None
    if "/" in image or image.startswith("wl-"):
        return None
    if pool.find(image) is None:
        pool.refresh()  # Someone may just have copied it there.
    return pool.find(image)
