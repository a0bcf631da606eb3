"""Finding the volume that a guest's disk is laid over."""

from typing import Any

from wakeline import PermanentError, ReconcileError
from wakeline_drivers.libvirt.storage import Pool

VERIFIED = ".verified"
"""libvirt cannot rename a volume. So an empty one with this ending says that a fetch is whole."""

_DIGITS = 32


def fetched_name(reference: str) -> str:
    return f"wl-image-{reference.partition(':')[2][:_DIGITS]}"


def is_verified(pool: Pool, name: str) -> bool:
    return pool.find(name + VERIFIED) is not None and pool.find(name) is not None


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
