"""Values that the search tries although they are meant not to work."""

from typing import Any

NOT_VALID = "not valid!"
NOT_FOUND = "missing"
"""A simulated kubelet pulls no image whose name ends so."""


def is_bad(value: Any) -> bool:
    if isinstance(value, str):
        return value in ("", NOT_VALID) or value.endswith(NOT_FOUND)
    return type(value) in (int, float) and value < 0
