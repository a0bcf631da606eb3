"""Values that remember how they were written, so that `1Gi` is never stored as `1073741824`.

Each is a subclass, and is used only where the usual spelling would differ. A value that is
computed from one has no spelling of its own.
"""

from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

FOR_KUBERNETES = "kubernetes"
"""The serialization context of a document. A service's arguments keep pydantic's own forms."""


class _Amount(Decimal):
    written: object


class _Duration(timedelta):
    written: object


class _Time(datetime):
    written: object


def of(value: object) -> Any:
    """`None` if it has none."""
    return getattr(value, "written", None)


def remembered(value: Decimal | timedelta | datetime, written: object) -> Any:
    spelt: _Amount | _Duration | _Time
    if isinstance(value, Decimal):
        spelt = _Amount(value)
    elif isinstance(value, timedelta):
        spelt = _Duration(value.days, value.seconds, value.microseconds)
    else:
        spelt = _Time.combine(value.date(), value.timetz())
    spelt.written = written
    return spelt
