"""Keeping Secrets' payloads and sensitive fields out of everything that is stored or shown.

A value is first found by its place in a document or a call. From then on it is also replaced
wherever else it turns up in the same reconcile, plain, quoted or in base64.
"""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar, cast

import orjson

from wakeline._internal.objects.documents import Json, field_of
from wakeline._internal.objects.identity import SHAPE
from wakeline._internal.secrets import secret_copies, secret_forms
from wakeline._internal.secrets.declarations import SECRET_PATHS, Path, below
from wakeline._internal.secrets.secret_forms import (
    CREDENTIAL,
    HARMLESS,
    SHORTEST,
    decoded,
    in_base64,
)

T = TypeVar("T")

PLACEHOLDER = re.compile(r"\[redacted \d+\]")

_STARTS_OF_PLACEHOLDERS = ("[redacted ", in_base64("[redacted"))
_IN_BASE64 = re.compile(rf"{_STARTS_OF_PLACEHOLDERS[1]}[A-Za-z0-9+/]+=*")
_NAME = re.compile(r"[\w./-]{1,253}")
_WORD = re.compile(r"[^\W_]+")
_STRUCTURE = frozenset(
    {"apiVersion", "kind", "resource", "namespace", "name", "uid", "resourceVersion"}
    | {"type", "status", "reason", "phase"}
)
"""That one of these fields equals a short secret is chance."""


def redacted(document: Json, paths: tuple[Path, ...], *names: str) -> Json:
    """An object as the log may hold it. It is the very same one if there is nothing to hide."""
    if not (paths or secret_copies.marked_in(document)):
        return document
    redactor = Redactor(*names)
    hidden = redactor.hide_object(document, paths)
    return redactor.scrub_object(hidden) if redactor.used else document


def without_credentials(message: str) -> str:
    """For an error of an author's code outside any reconcile."""
    redactor = Redactor()
    redactor.note_credentials(message)
    return redactor.scrub(message)


def has_placeholder(text: str) -> bool:
    """Plain, or in base64."""
    return any(each in text for each in _STARTS_OF_PLACEHOLDERS)


def with_plain_placeholders(text: str) -> str:
    """For a reader, who would take a placeholder in base64 for the secret itself."""
    return _IN_BASE64.sub(lambda found: decoded(found[0]) or found[0], text)


class Redactor:
    """Equal values get equal placeholders, so a replay can still follow one from call to call."""

    def __init__(self, *names: str, shows_names: bool = False) -> None:
        """`names` are never replaced outside a sensitive place.

        `shows_names` is for a simulation, where all that is secret has been seen. An entry of a
        controller's own Secret is then shown if it only names something, such as a role.
        """
        self._shows_names = shows_names
        self._names = names
        self._public: Callable[[], list[Any]] | None = None
        self._placeholders: dict[str, str] = {}
        self._short: set[str] = set()
        """Those of the short values that are replaced outside their place, too."""
        self._confidential: set[str] = set()
        """Those whose copies are marked. Not a harmless entry of a controller's own Secret."""
        self._fragments: dict[str, str] = {}
        """Of those, each with the placeholder of its whole."""
        self._written: set[str] = set()
        self._errors: list[str] = []
        self._sorted: tuple[int, list[str]] = 0, []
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

    def note_credentials(self, error: Any) -> None:
        """A library's error may quote the URL, the header or the password that it was given."""
        for found in secret_forms.credentials_in_error("\n".join(_texts(error)), os.environ):
            if found not in self._placeholders and not has_placeholder(found):
                self._learn(found, encoded=False)

    def confidential(self) -> frozenset[str]:
        return frozenset(self._confidential)

    def is_copied_in(self, text: str, spared: frozenset[str] = frozenset()) -> bool:
        wanted = self._confidential - spared
        if any(x in text if len(x) >= SHORTEST else self._has_short(x, text) for x in wanted):
            return True
        return bool(wanted) and self._without_words(text) != text

    def note_written(self, document: Json) -> None:
        """A replay makes this text again, so it must not be hidden whole where it is read back."""
        if self._confidential:
            self._written.update(filter(self.is_copied_in, _texts(document)))

    def note_parts(self, data: Any) -> None:
        """Text that a controller has cut out of a sensitive value is sensitive too."""
        wholes = list(self._confidential)
        for text in _texts(data) if wholes else ():
            is_new = len(text) >= SHORTEST and text not in self._placeholders
            is_part = is_new and any(secret_forms.is_a_part_of(text, each) for each in wholes)
            if is_part and not self._is_public("", text, encoded=False):
                self._learn(text, encoded=False)

    def hide_object(self, document: Any, paths: tuple[Path, ...]) -> Any:
        """As `hide`, and also the copies that the object's annotations name."""
        hidden = self.hide(document, paths)
        for place in secret_copies.marked_in(document):
            hidden = secret_copies.replaced(hidden, place, self._blank_copy)
        return hidden

    def hide(self, value: Any, paths: tuple[Path, ...], *, is_ensured: bool = False) -> Any:
        """A copy with placeholders at these paths. `is_ensured` is for a child yet to be marked."""
        if not paths:
            return value
        if () in paths:
            return self._blank(value, encoded=False)
        if paths == SECRET_PATHS and isinstance(value, dict):
            parts = [name for (name,) in paths if name in value]
            is_ours = is_ensured or field_of(value, "metadata", "annotations", SHAPE) is not None
            return value | {
                name: self._blank_entries(value[name], name == "data", is_ours) for name in parts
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
        if not ((secrets := self._long_secrets()) or self._short):
            return value
        if not (self._short or self._confidential or _may_contain(value, secrets)):
            return value
        scrubbed: Any = self._replace(value, secrets, keys)
        if isinstance(scrubbed, str):  # A message, even if it is a single word.
            scrubbed = self._without_short(scrubbed)
        return cast(T, scrubbed)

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
                name: each
                if name in _STRUCTURE and isinstance(each, str) and len(each) < SHORTEST
                else self.scrub_news(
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
        return self.scrub([new])[0] if is_report or quotes_error else new

    def _long_secrets(self) -> list[str]:
        """The longest first. A record is scrubbed part by part, so the list is kept."""
        count, secrets = self._sorted
        if count != len(self._placeholders):
            met = list(
                self._placeholders
            )  # A service's thread may log while the reconcile goes on.
            known = (s for s in met if len(s) >= SHORTEST and s not in self._names)
            self._sorted = len(met), (secrets := sorted(known, key=len, reverse=True))
        return secrets

    def _replace(self, value: Any, secrets: list[str], keys: bool, field: object = None) -> Any:
        if isinstance(value, str):
            for secret in secrets:
                value = value.replace(secret, self._placeholders[secret])
            if self._confidential and field not in _STRUCTURE:
                value = self._without_words(value)
            if value in self._short and field not in _STRUCTURE:
                return self._placeholders[value]
            if self._short and (field in ("message", "error") or len(value.split()) > 1):
                return self._without_short(value)
        elif isinstance(value, dict):
            replaced = {}
            for name, each in value.items():
                new_name = self._replace(name, secrets, keys, "name") if keys else name
                # Within `fieldsV1`, a key can hold the value of a list's item.
                replaced[new_name] = self._replace(each, secrets, keys or name == "fieldsV1", name)
            return replaced
        elif isinstance(value, list):
            return [self._replace(each, secrets, keys) for each in value]
        return value

    def _without_words(self, text: str) -> str:
        """Those that are a fragment of a secret, or the base64 of text that has one."""

        def hidden(found: re.Match[str]) -> str:
            if placeholder := self._fragments.get(word := found[0]):
                return placeholder
            if len(word) % 4 == 0 and (plain := decoded(word)):
                within = [x for x in self._confidential if len(x) >= SHORTEST and x in plain]
                if within:
                    return in_base64(self._placeholders[min(within)])
            return word

        return secret_forms.WORD.sub(hidden, text)

    def _without_short(self, text: str) -> str:
        if not (present := sorted((x for x in self._short if x in text), key=len, reverse=True)):
            return text
        if text in self._short:
            return self._placeholders[text]
        pattern = "|".join([PLACEHOLDER.pattern, *map(secret_forms.in_prose, present)])
        return re.sub(pattern, lambda found: self._placeholders.get(found[0], found[0]), text)

    def _has_short(self, short: str, text: str) -> bool:
        is_prose = short in text and len(text.split()) > 1
        return text == short or (is_prose and bool(re.search(secret_forms.in_prose(short), text)))

    def _blank_entries(self, entries: Any, encoded: bool, is_ours: bool) -> Any:
        if not isinstance(entries, dict):
            return self._blank(entries, encoded)
        blanked = {}
        for name, value in entries.items():
            is_credential = bool(CREDENTIAL.search(name))
            learn = partial(
                self._learn,
                is_harmless=not is_credential and bool(HARMLESS.search(name)),
                is_computed=is_ours and not is_credential,
            )
            is_public = self._is_public(name, value, encoded)
            if self._shows_names and is_ours and not (is_public or is_credential):
                is_public = self._is_a_name(name, decoded(value) if encoded else value)
            blanked[name] = value if is_public else self._blank(value, encoded, learn)
        return blanked

    def _is_a_name(self, key: str, value: Any) -> bool:
        if not (self._public and isinstance(value, str) and _NAME.fullmatch(value)):
            return False
        words = {word for text in _texts(self._public()) for word in _WORD.findall(text)}
        is_of_public_words = not words.isdisjoint(own := _WORD.findall(value))
        is_plain = words.issuperset(own) or (is_of_public_words and HARMLESS.search(key))
        return bool(is_plain) and not self.is_copied_in(value)

    def _is_public(self, name: str, value: Any, encoded: bool) -> bool:
        if not (self._public and isinstance(value, str)) or CREDENTIAL.search(name):
            return False
        plain = decoded(value) if encoded else value
        return bool(plain) and any(
            plain == text or (len(plain) >= SHORTEST and plain in text)
            for text in _texts(self._public())
        )

    def _blank_copy(self, value: Any) -> Any:
        is_done = isinstance(value, str) and (
            value in self._written or PLACEHOLDER.fullmatch(value)
        )
        return value if is_done else self._blank(value, encoded=False)

    def _blank(
        self, value: Any, encoded: bool, learn: Callable[[str, bool], None] | None = None
    ) -> Any:
        if isinstance(value, dict):
            return {name: self._blank(each, encoded, learn) for name, each in value.items()}
        if isinstance(value, list):
            return [self._blank(each, encoded, learn) for each in value]
        if value is None or value == "":
            return value
        if (text := str(value)) not in self._placeholders:
            (learn or self._learn)(text, encoded)
        return self._placeholders[text]

    def _learn(
        self, text: str, encoded: bool, *, is_harmless: bool = False, is_computed: bool = False
    ) -> None:
        self._count += 1
        placeholder = f"[redacted {self._count}]"
        in_base = text if encoded else in_base64(text)
        self._placeholders[in_base] = in_base64(placeholder)
        plain = decoded(text) if encoded else text
        forms = {form for form in secret_forms.quoted(plain) if form}
        for form in forms:
            self._placeholders.setdefault(form, placeholder)
        forms = {x for x in (*forms, in_base) if x not in self._names}
        short = {x for x in forms if len(x) < SHORTEST}
        if not (is_harmless or secret_forms.is_everyday(plain)):
            self._short |= short
        if not is_computed:
            self._confidential |= (forms - short) | (short & self._short)
            fragments = secret_forms.fragments_of(plain).difference(self._names)
            self._fragments |= dict.fromkeys(fragments, placeholder)
        for part in secret_forms.credentials_within(plain):
            if part not in self._placeholders and not has_placeholder(part):
                self._learn(part, encoded=False)


def _may_contain(data: Any, secrets: list[str]) -> bool:
    """Searching its JSON costs a tenth of a walk through it."""
    try:
        text = orjson.dumps(data)
        return any(orjson.dumps(each)[1:-1] in text for each in secrets)
    except orjson.JSONEncodeError:
        return True


def _texts(data: Any) -> Iterator[str]:
    if isinstance(data, dict | list):
        for each in data.values() if isinstance(data, dict) else data:
            yield from _texts(each)
    elif data is not None:
        yield str(data)
