"""Keeping Secrets' payloads and sensitive fields out of everything that is stored or shown.

A value is first found by its place in a document or a call. From then on it is also replaced
wherever else it turns up in the same reconcile, plain, quoted or in base64.
"""

import base64
import binascii
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar
from urllib.parse import quote

from wakeline._internal.declarations import SECRET_PATHS, Path, below
from wakeline._internal.documents import Json

T = TypeVar("T")

_SHORTEST = 6
"""Anything shorter is hidden in its own place only: it would match innocent text."""
CREDENTIAL = re.compile("pass|pwd|secret|token|key|cred|auth|private", re.IGNORECASE)
"""That such an entry of a Secret equals something public is itself a secret."""
PLACEHOLDER = re.compile(r"\[redacted \d+\]")
_STARTS_OF_PLACEHOLDERS = ("[redacted ", base64.b64encode(b"[redacted").decode())
_IN_BASE64 = re.compile(rf"{_STARTS_OF_PLACEHOLDERS[1]}[A-Za-z0-9+/]+=*")


def redacted(document: Json, paths: tuple[Path, ...], *names: str) -> Json:
    """An object as the log may hold it. It is the very same one if there is nothing to hide."""
    redactor = Redactor(*names)
    hidden = redactor.hide(document, paths)
    return redactor.scrub_object(hidden) if redactor.used else document


def has_placeholder(text: str) -> bool:
    """Plain, or in base64."""
    return any(each in text for each in _STARTS_OF_PLACEHOLDERS)


def with_plain_placeholders(text: str) -> str:
    """For a reader, who would take a placeholder in base64 for the secret itself."""
    return _IN_BASE64.sub(lambda found: _decoded(found[0]) or found[0], text)


class Redactor:
    """Equal values get equal placeholders, so a replay can still follow one from call to call."""

    def __init__(self, *names: str) -> None:
        """`names` are never replaced outside a sensitive place."""
        self._names = names
        self._public: Callable[[], list[Any]] | None = None
        self._placeholders: dict[str, str] = {}
        self._errors: list[str] = []
        self._count = 0

    @property
    def used(self) -> bool:
        return self._count > 0

    def note_public(self, data: Callable[[], list[Any]]) -> None:
        """The records show this anyway, so a Secret's copy of it is left as it is."""
        self._public = data

    def note_error(self, message: str) -> None:
        """A controller may pass this on, without knowing what it quotes."""
        if self.scrub(message) != message:
            self._errors.append(message)

    def hide(self, value: Any, paths: tuple[Path, ...]) -> Any:
        """A copy with placeholders at these paths."""
        if not paths:
            return value
        if () in paths:
            return self._blank(value, encoded=False)
        if paths == SECRET_PATHS and isinstance(value, dict):
            parts = [name for (name,) in paths if name in value]
            return value | {
                name: self._blank_entries(value[name], name == "data") for name in parts
            }
        if isinstance(value, dict):
            return value | {
                name: self.hide(each, rest)
                for name, each in value.items()
                if (rest := below(paths, name))
            }
        if isinstance(value, list):
            return [self.hide(each, below(paths, "*")) for each in value]
        return value

    def scrub(self, value: T, *, keys: bool = False) -> T:
        """A copy without any of the values that `hide` has met.

        `keys` is for data of the controller's own. In ours, a key is structure, whatever it spells.
        """
        if not self._placeholders:
            return value
        known = (s for s in self._placeholders if len(s) >= _SHORTEST and s not in self._names)
        secrets = sorted(known, key=len, reverse=True)
        scrubbed: T = self._replace(value, secrets, keys) if secrets else value
        return scrubbed

    def scrub_object(self, document: Json) -> Json:
        """What names an object, its owners and its finalizers stays, whatever a Secret holds."""
        scrubbed = self.scrub(document)
        if scrubbed is document:
            return document
        notes = {k: v for k, v in scrubbed["metadata"].items() if k in ("labels", "annotations")}
        kept = {name: document[name] for name in ("apiVersion", "kind") if name in document}
        return scrubbed | kept | {"metadata": document["metadata"] | notes}

    def scrub_news(self, new: Any, old: Any, paths: tuple[Path, ...], *, is_report: bool) -> Any:
        """What a controller is about to write, without the secrets that an error brought in.

        In the report of a failure, that is any text that is new. Otherwise it is only text that
        quotes an error, since a controller may copy a value on purpose.
        """
        if () in paths or new == old:
            return new
        if isinstance(new, dict):
            before = old if isinstance(old, dict) else {}
            return {
                name: self.scrub_news(
                    each, before.get(name), below(paths, name), is_report=is_report
                )
                for name, each in new.items()
            }
        if isinstance(new, list):
            kept, rest = old if isinstance(old, list) else [], below(paths, "*")
            return [
                each if each in kept else self.scrub_news(each, None, rest, is_report=is_report)
                for each in new
            ]
        quotes_error = isinstance(new, str) and any(each in new for each in self._errors)
        return self.scrub(new) if is_report or quotes_error else new

    def _replace(self, value: Any, secrets: list[str], keys: bool) -> Any:
        if isinstance(value, str):
            for secret in secrets:
                value = value.replace(secret, self._placeholders[secret])
        elif isinstance(value, dict):
            replaced = {}
            for name, each in value.items():
                new_name = self._replace(name, secrets, keys) if keys else name
                # Within `fieldsV1`, a key can hold the value of a list's item.
                replaced[new_name] = self._replace(each, secrets, keys or name == "fieldsV1")
            return replaced
        elif isinstance(value, list):
            return [self._replace(each, secrets, keys) for each in value]
        return value

    def _blank_entries(self, entries: Any, encoded: bool) -> Any:
        if not isinstance(entries, dict):
            return self._blank(entries, encoded)
        return {
            name: value if self._is_public(name, value, encoded) else self._blank(value, encoded)
            for name, value in entries.items()
        }

    def _is_public(self, name: str, value: Any, encoded: bool) -> bool:
        if not (self._public and isinstance(value, str)) or CREDENTIAL.search(name):
            return False
        plain = _decoded(value) if encoded else value
        return bool(plain) and any(
            plain == text or (len(plain) >= _SHORTEST and plain in text)
            for text in _texts(self._public())
        )

    def _blank(self, value: Any, encoded: bool) -> Any:
        if isinstance(value, dict):
            return {name: self._blank(each, encoded) for name, each in value.items()}
        if isinstance(value, list):
            return [self._blank(each, encoded) for each in value]
        if value is None or value == "":
            return value
        if (text := str(value)) not in self._placeholders:
            self._learn(text, encoded)
        return self._placeholders[text]

    def _learn(self, text: str, encoded: bool) -> None:
        self._count += 1
        placeholder = f"[redacted {self._count}]"
        self._placeholders[text if encoded else in_base64(text)] = in_base64(placeholder)
        if plain := _decoded(text) if encoded else text:
            for form in _forms(plain):
                self._placeholders.setdefault(form, placeholder)


def _forms(plain: str) -> list[str]:
    """An error's message often quotes a value: as Python, JSON, SQL or a URL would."""
    in_url = quote(plain, safe="", errors="replace")
    in_sql = plain.replace("'", "''")
    return [plain, plain.strip(), repr(plain)[1:-1], json.dumps(plain)[1:-1], in_sql, in_url]


def _texts(data: Any) -> Iterator[str]:
    if isinstance(data, dict | list):
        for each in data.values() if isinstance(data, dict) else data:
            yield from _texts(each)
    elif data is not None:
        yield str(data)


def _decoded(text: str) -> str:
    try:
        return base64.b64decode(text).decode()
    except (binascii.Error, ValueError):
        return ""


def in_base64(text: str) -> str:
    return base64.b64encode(text.encode(errors="replace")).decode()
