"""The entries of a Secret that a controller works out itself, such as a user name or a URL.

A record hides them as it hides any entry, and the replayed code computes the real thing. So such a
placeholder takes the value that the code gives it. What the controller was given, and whatever is
named like a credential, is still compared. Only unchanged code can be taken at its word.
"""

import base64
from contextlib import suppress
from typing import Any

from wakeline._internal.calls.recorded_requests import requests_of
from wakeline._internal.objects.documents import Json
from wakeline._internal.secrets.redaction import PLACEHOLDER
from wakeline._internal.secrets.secret_forms import CREDENTIAL, in_base64

_SECRETS = "v1/secrets"


class ComputedEntries:
    def __init__(self, record: Json) -> None:
        self._open = _computed_in(record) if record["redacted"] else set()
        self._values: dict[str, str] = {}
        self.keys: set[str] = set()
        """Of the entries that were not compared."""

    @property
    def has_any(self) -> bool:
        return bool(self._open)

    def learn(self, recorded: Json | None, written: Json | None) -> None:
        """Two states of one Secret, which were equal when it was recorded."""
        if not self.has_any:
            return
        now = _entries(written)
        for key, placeholder in _entries(recorded).items():
            if placeholder in self._open and key in now and not PLACEHOLDER.fullmatch(now[key]):
                self._values.setdefault(placeholder, now[key])
                self.keys.add(key)

    def filled_in(self, value: Any) -> Any:
        if not self._values:
            return value
        if isinstance(value, dict):
            return {name: self.filled_in(each) for name, each in value.items()}
        if isinstance(value, list):
            return [self.filled_in(each) for each in value]
        for placeholder, text in self._values.items() if isinstance(value, str) else ():
            value = value.replace(placeholder, text)
            value = value.replace(in_base64(placeholder), in_base64(text))
        return value


def _computed_in(record: Json) -> set[str]:
    secrets = [
        each for each in requests_of(record) if each["arguments"].get("resource") == _SECRETS
    ]
    written = {_place(each) for each in secrets if "by" in each["arguments"]}
    given = set(PLACEHOLDER.findall(str(record["object"]))) | {*_entries(record["object"]).values()}
    computed: set[str] = set()
    for call in requests_of(record):
        result = call.get("result")
        if call["arguments"].get("resource") != _SECRETS:
            given |= set(PLACEHOLDER.findall(str(result)))
            continue
        for secret in result if isinstance(result, list) else [result]:
            for key, text in _entries(secret).items():
                is_ours = _place(call, secret) in written and not CREDENTIAL.search(key)
                (computed if is_ours else given).add(text)
    return {each for each in computed - given if PLACEHOLDER.fullmatch(each)}


def _place(call: Json, secret: Any = None) -> tuple[str, str]:
    names = call["arguments"]
    if isinstance(found := secret or call.get("result"), dict):
        names = found.get("metadata", names)
    return str(names.get("namespace")), str(names.get("name"))


def _entries(secret: Any) -> dict[str, str]:
    """In plain text."""
    found = {}
    data = secret.get("data") if isinstance(secret, dict) else None
    for key, value in data.items() if isinstance(data, dict) else ():
        with suppress(ValueError, TypeError):
            found[key] = base64.b64decode(value).decode()
    return found
