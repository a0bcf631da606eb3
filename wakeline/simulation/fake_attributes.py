"""A fake's attributes, read down to plain values."""

import dis
import sys
from collections import deque
from collections.abc import Iterator, Mapping, Set
from datetime import date
from enum import Enum
from functools import lru_cache
from itertools import pairwise
from types import CodeType, SimpleNamespace
from typing import Any, NamedTuple

from wakeline._internal.support.packages import is_ours

ITEM = "[]"
"""A step into a list, whose order says nothing."""
EMPTY = "(empty)"
"""The value of an entry that holds nothing."""

_DEEPEST = 8
_LARGEST_IN_JSON = 2**63
_ADDERS = ("append", "extend", "add")


class Leaf(NamedTuple):
    path: tuple[str, ...]
    value: Any

    @property
    def column(self) -> str:
        """The same for this field of every entry."""
        attribute, *below = self.path
        return ".".join([attribute, *["*"] * len(below[:1]), *below[1:][-1:]])


def leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[Leaf]:
    found = list(_within(value, path)) if len(path) <= _DEEPEST else []
    is_an_entry = len(path) == 2 and path[1] != ITEM
    return iter(found or [Leaf(path, EMPTY)] * is_an_entry)


def is_the_authors(value: object) -> bool:
    module = type(value).__module__
    is_foreign = is_ours(module) or module.partition(".")[0] in sys.stdlib_module_names
    return not (is_foreign or callable(value))


def read_by(fake: type) -> frozenset[str]:
    """The attributes that its methods do more with than to set them or add to them.

    Any other cannot change an answer or be cleaned up, so it is a record for a test to look at.
    """
    members = (
        each for base in fake.__mro__ for name, each in vars(base).items() if name != "__init__"
    )
    functions = (getattr(each, "fget", getattr(each, "__wrapped__", each)) for each in members)
    codes = [each.__code__ for each in functions if hasattr(each, "__code__")]
    return frozenset(name for code in codes for name in _read_in(code))


@lru_cache(maxsize=1024)
def _read_in(code: CodeType) -> frozenset[str]:
    names = set()
    for instruction, following in pairwise(dis.get_instructions(code)):
        is_added_to = following.opname.startswith("LOAD_") and following.argval in _ADDERS
        if instruction.opname == "LOAD_ATTR" and not is_added_to:
            names.add(instruction.argval)
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return frozenset(names).union(*map(_read_in, inner))


def _within(value: Any, path: tuple[str, ...]) -> Iterator[Leaf]:
    if isinstance(value, Enum):
        yield Leaf(path, value.name)
    elif isinstance(value, int) and abs(value) >= _LARGEST_IN_JSON:
        yield Leaf(path, str(value))
    elif isinstance(value, str | int | float):
        yield Leaf(path, value)
    elif isinstance(value, bytes):
        yield Leaf(path, value.decode("latin-1"))
    elif isinstance(value, date):
        yield Leaf(path, value.isoformat())
    elif isinstance(value, Mapping):
        for key, each in value.items():
            yield from leaves(each, (*path, _as_key(key)))
    elif isinstance(value, Set):
        yield from (Leaf((*path, key), True) for key in sorted(map(_as_key, value)))
    elif isinstance(value, list | deque):
        for each in value:
            yield from leaves(each, (*path, ITEM))
    elif isinstance(value, tuple):
        # By letter, since a digit would look like an id.
        yield from _within({f"#{chr(97 + n)}": each for n, each in enumerate(value)}, path)
    elif isinstance(value, SimpleNamespace) or is_the_authors(value):
        slots = (x for base in type(value).__mro__ for x in vars(base).get("__slots__", ()))
        fields = {name: getattr(value, name, None) for name in slots if not name.startswith("__")}
        yield from _within(fields | getattr(value, "__dict__", {}), path)


def _as_key(key: object) -> str:
    return ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)
