"""The values of a run that chance or a service has chosen. Another run may rightly have others."""

import re
from collections.abc import Iterator
from typing import Any

from wakeline._internal.objects.documents import Json
from wakeline._internal.secrets.declarations import Path, below
from wakeline._internal.secrets.redaction import Redactor
from wakeline.simulation.readings import TIME

SECRET = "generated secret"
AN_ID = "id from a service"

_ANYWHERE: tuple[Path, ...] = ((),)
_ID = re.compile(r"(?=.*\d)\S{4,}")
_NAME_OF_AN_ID = re.compile(r"(.*_)?(id|uid|arn)|.*(Id|ID|Uid|Arn)")


class Drawn:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._said: set[str] = set()
        """Each text that the controller has passed to a service, and so has chosen itself."""
        self.values: dict[str, str] = {}
        """Each with what it is."""

    def note_secret(self, value: str) -> None:
        self._redactor.hide(value, _ANYWHERE)
        self.values[value] = SECRET

    def note_service_call(
        self, arguments: Json, result: Any, sensitive: tuple[Path, ...], *, is_effect: bool
    ) -> None:
        """An id is text with a digit, which an effect returns, or a query in a field named so."""
        self._said.update(text for _, text in _texts(arguments, _ANYWHERE))
        for _, secret in _texts(result, sensitive):
            self.note_secret(secret)
        for name, text in _texts(result, _ANYWHERE):
            looks_like_one = _ID.fullmatch(text) and not TIME.fullmatch(text)
            is_chosen = (is_effect or _NAME_OF_AN_ID.fullmatch(name)) and text not in self._said
            if looks_like_one and is_chosen:
                self.values.setdefault(text, AN_ID)

    def has_secret_in(self, text: str) -> bool:
        return any(value in text for value, what in self.values.items() if what == SECRET)


def _texts(value: Any, paths: tuple[Path, ...], name: str = "") -> Iterator[tuple[str, str]]:
    """Those at or below these paths, each with the name of its field."""
    is_within = () in paths
    if isinstance(value, dict):
        for field, each in value.items():
            yield from _texts(each, paths if is_within else below(paths, field), field)
    elif isinstance(value, list):
        for each in value:
            yield from _texts(each, paths if is_within else below(paths, "*"), name)
    elif is_within and isinstance(value, str) and value:
        yield name, value
