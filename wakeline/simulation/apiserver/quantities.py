"""How the API server respells a quantity of a built-in kind: 0.5 is 500m, and 1024Mi is 1Gi."""

import math
from decimal import Decimal
from fractions import Fraction

from wakeline.quantity import amount_of

_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_DECIMAL = ("n", "u", "m", "", "k", "M", "G", "T", "P", "E")


def canonical(written: object, *, to_millis: bool) -> str:
    """Raises `ValueError` unless it is a quantity of zero or more."""
    amount = Fraction(amount_of(written))
    if to_millis:
        amount = Fraction(math.ceil(amount * 1000), 1000)
    if amount == 0:
        return "0"
    if str(written).endswith("i") and amount.denominator == 1 and amount >= 1024:
        return _in_largest_unit(int(amount), 1024, _BINARY)
    return _in_largest_unit(math.ceil(amount * 10**9), 1000, _DECIMAL)


def amount(document: dict[str, str] | None, name: str) -> Decimal:
    """Of one entry in a map such as `requests`. An absent one is zero."""
    return amount_of((document or {}).get(name, 0))


def _in_largest_unit(count: int, base: int, suffixes: tuple[str, ...]) -> str:
    power = 0
    while count % base == 0 and power + 1 < len(suffixes):
        count //= base
        power += 1
    return f"{count}{suffixes[power]}"
