"""Durations as Kubernetes writes them, such as 90s or 1h30m."""

import re
from datetime import timedelta
from decimal import Decimal

_NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": 10**9}
_NANOSECONDS |= {"m": 60 * 10**9, "h": 3600 * 10**9, "d": 86400 * 10**9, "w": 604800 * 10**9}
# The digits and the parts are bounded, so that whatever matches fits in a timedelta.
_PART = r"[0-9]{1,9}(?:\.[0-9]{1,9})?(?:ns|us|µs|ms|s|m|h)|[0-9]{1,5}[dw]"
_GO = rf"[-+]?(?:0|(?:{_PART}){{1,6}})"
_COUNT = "[0-9]{1,6}"
_SECONDS = r"[0-9]{1,9}(?:\.[0-9]{1,6})?S"
_TIME = rf"(?:{_COUNT}H(?:{_COUNT}M)?|{_COUNT}M)(?:{_SECONDS})?|{_SECONDS}"
_DATE = rf"[0-9]{{1,4}}Y(?:{_COUNT}D)?|{_COUNT}[DW]"
_ISO = rf"-?P(?:(?:{_DATE})(?:T(?:{_TIME}))?|T(?:{_TIME}))"

PATTERN = f"^(?:{_GO}|{_ISO})$"
ISO_PATTERN = f"^{_ISO}$"
"""For a field outside any `Model`, which pydantic alone reads."""


def parse(value: object) -> object:
    """Any other spelling is left for pydantic."""
    if not (isinstance(value, str) and re.fullmatch(_GO, value)):
        return value
    parts = re.findall(r"([0-9.]+)([^0-9.]+)", value)
    total = sum(Decimal(count) * _NANOSECONDS[unit] for count, unit in parts)
    return timedelta(microseconds=int(total) // 1000) * (-1 if value.startswith("-") else 1)


def is_as_in_go(text: str) -> bool:
    """Go has no days and no weeks."""
    return bool(re.fullmatch(_GO, text)) and not {"d", "w"} & set(text)


def spell(duration: timedelta) -> str:
    """As Go does, so that a controller in Go can read it."""
    minutes, rest = divmod(abs(duration), timedelta(minutes=1))
    hours, minutes = divmod(minutes, 60)
    seconds = f"{rest.seconds}.{rest.microseconds:06}".rstrip("0").rstrip(".")
    larger = f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else ""
    return f"{'-' if duration < timedelta() else ''}{larger}{seconds}s"
