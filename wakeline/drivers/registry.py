"""Drivers by name. A package adds one under the entry point group `wakeline.drivers`."""

import inspect
from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any

from wakeline.drivers.protocol import Driver
from wakeline.errors import SetupError, describe


def make(name: str, options: Mapping[str, Any]) -> Driver:
    """The entry point is called with the host's options, as keywords."""
    known = entry_points(group="wakeline.drivers")
    if name not in known.names:
        raise SetupError(
            f"there is no driver {name!r}; there are: {', '.join(sorted(known.names))}"
        )
    try:
        factory = known[name].load()
    except ImportError as error:
        extra = ": install Wakeline with its [libvirt] extra" * (name == "libvirt")
        raise SetupError(f"the driver {name} cannot be loaded ({error}){extra}") from None
    try:
        inspect.signature(factory).bind(**options)
    except TypeError as error:
        takes = ", ".join(inspect.signature(factory).parameters)
        raise SetupError(f"the driver {name}: {error}; its options are: {takes}") from None
    try:
        driver: Driver = factory(**options)
    except SetupError:
        raise
    except Exception as error:
        raise SetupError(f"the driver {name} cannot start: {describe(error)}") from None
    return driver
