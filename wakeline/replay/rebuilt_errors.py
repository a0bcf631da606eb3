"""A recorded error, as the replayed code gets it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import orjson

from wakeline._internal.calls.backend import Interruption
from wakeline._internal.objects.documents import Json
from wakeline_reconciler.execution.recorded_errors import HEADERS, OBJECT


class NotRecorded(Interruption):
    """The code reads a part of an error that the record lacks."""


def rebuilt(fields: Json) -> Exception:
    """An error of the recorded class, or of its nearest ancestor that is loaded already."""
    kind = _stand_in(tuple(fields["types"][:20]))
    error = kind.__new__(kind)
    error.args = (fields["message"],)
    attributes = fields["with"] | _value(fields.get("data", {}))
    vars(error).update({k: v for k, v in attributes.items() if not k.startswith("__")})
    return error


def is_rebuilt(error: Exception) -> bool:
    return type(error).__module__ == __name__


class _Answer:
    """Such as an HTTP response."""

    def __init__(self, attributes: Json) -> None:
        vars(self).update({k: v for k, v in attributes.items() if not k.startswith("_")})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise NotRecorded(name)

    @property
    def content(self) -> bytes:
        return str(self.text).encode()

    def json(self) -> Any:
        return orjson.loads(self.text)


class _Headers(Mapping[str, Any]):
    def __init__(self, entries: Json) -> None:
        self._entries = entries

    def __getitem__(self, name: str) -> Any:
        for key, value in self._entries.items():
            if key.lower() == name.lower():
                return value
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


def _value(plain: Any) -> Any:
    if isinstance(plain, list):
        return [*map(_value, plain)]
    if not isinstance(plain, dict):
        return plain
    members = {name: _value(each) for name, each in plain.items()}
    if isinstance(members.get(OBJECT), dict):
        return _Answer(members[OBJECT])
    return _Headers(members[HEADERS]) if isinstance(members.get(HEADERS), dict) else members


def _recorded_first(error: Exception, name: str) -> Any:
    """Its class may have a property of that name, which needs what was not recorded."""
    recorded = object.__getattribute__(error, "__dict__")
    return recorded[name] if name in recorded else object.__getattribute__(error, name)


@lru_cache(maxsize=256)
def _stand_in(lineage: tuple[str, ...]) -> type[Exception]:
    name = lineage[0] if lineage and lineage[0].isidentifier() else "Exception"
    body = {
        "__str__": lambda self: self.args[0],
        "__getattribute__": _recorded_first,
        "__module__": __name__,
    }
    loaded, unvisited = {}, [Exception]
    while unvisited:
        kind = unvisited.pop()
        unvisited += (each for each in kind.__subclasses__() if each.__module__ != __name__)
        loaded[tuple(each.__name__ for each in kind.__mro__ if issubclass(each, Exception))] = kind
    for start in range(len(lineage)):
        if base := loaded.get(lineage[start:]):
            with suppress(TypeError):  # Some classes cannot be derived from, or made empty.
                made: Any = type(name, (base,), body)
                made.__new__(made)
                return made  # type: ignore[no-any-return]
    return type(name, (Exception,), body)
