"""The sizes of disks."""

ROUNDED_UP_TO = 1024
"""A host may round a size up to a multiple of this."""


def spelled(size: int) -> str:
    """As a user would write it in a spec."""
    units = (("Ti", 2**40), ("Gi", 2**30), ("Mi", 2**20), ("Ki", 2**10))
    return next((f"{size // unit}{name}" for name, unit in units if size % unit == 0), str(size))
