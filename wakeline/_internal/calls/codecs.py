"""How an argument or a result of a service becomes plain data, and back.

A record needs plain data, and a replay decodes it. So does a live call, and each side gets its own
checked copy, just as in a replay.
"""

from functools import cached_property
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from wakeline._internal.objects.documents import Json
from wakeline._internal.secrets import declarations
from wakeline.errors import ReconcileError

_SCALARS = (str, int, bool, NoneType)

_Examined = tuple[TypeAdapter[Any], tuple[declarations.Path, ...]]
Known = dict[type, _Examined]
"""The classes that a service's other methods have named. Examining one takes milliseconds."""


class Codec:
    def __init__(self, hint: Any, what: str, known: Known) -> None:
        self._adapter, self.sensitive = _examined(hint, known)
        self._what = what
        choices = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
        self._scalars = frozenset(each for each in _SCALARS if each in choices)
        """A value of exactly such a type is its own plain data."""
        self._to_plain = self._adapter.serializer.to_python

    @property
    def is_always_none(self) -> bool:
        return self.schema == {"type": "null"}

    @cached_property
    def schema(self) -> Json:
        return self._adapter.json_schema()

    def encode(self, value: Any) -> Any:
        if type(value) in self._scalars:
            return value
        return self._to_plain(value, mode="json", by_alias=True, warnings=False)

    def decode(self, plain: Any) -> Any:
        if type(plain) in self._scalars:
            return plain
        try:
            return self._adapter.validator.validate_python(plain)
        except ValidationError as error:
            if not self.sensitive:
                raise
            # Pydantic's message quotes a part of the value, which no redactor would know again.
            message = f"{self._what} is not valid: {error.errors()[0]['msg']}"
        raise ReconcileError(message)


def _examined(hint: Any, known: Known) -> _Examined:
    if isinstance(hint, type) and hint in known:
        return known[hint]
    adapter: TypeAdapter[Any] = TypeAdapter(hint)
    found = adapter, declarations.paths_in(adapter)
    if isinstance(hint, type):
        known[hint] = found
    return found
