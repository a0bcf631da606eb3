"""The annotations that Wakeline keeps on an object for itself. No I/O.

A controller's code never sees them, or it might drop them, or copy them to a child.
"""

CLAIM = ".wakeline/installation"
"""After a controller's name."""
UNCONVERTED = ".wakeline/unconverted"
"""After the name of an API version."""
SENSITIVE = ".wakeline/sensitive"
"""After a hash of the place that it names."""
APPLIER = "former.wakeline/applier"
"""On a child that an earlier operator wrote by server-side apply. It names that field manager."""

_ALL = (CLAIM, UNCONVERTED, SENSITIVE, APPLIER)


def without(annotations: dict[str, str]) -> dict[str, str]:
    return {k: v for k, v in annotations.items() if not k.endswith(_ALL)}
