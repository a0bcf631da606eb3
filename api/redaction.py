"""Keeping Secrets' payloads and sensitive fields out of everything that is stored or shown.

A value is first found by its place in a document or a call. From then on it is also replaced
wherever else it turns up in the same reconcile, plain or in base64.
"""

import base64
import binascii
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import GetJsonSchemaHandler, TypeAdapter

from wakeline.documents import Json
from wakeline.resource import Resource

T = TypeVar("T")

Path = tuple[str, ...]
"""Field names, with `*` for each item of a list or a map."""

_MARK = "x-wakeline-sensitive"
_SECRET_PATHS = (("data",), ("stringData",))
_SHORTEST = 6
"""Anything shorter is hidden in its own place only: it would match innocent text."""


class _Marker:
    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Json:
        return {**handler(schema), _MARK: True}


Sensitive = Annotated[T, _Marker()]
"""`Sensitive[str]` in a model or a service's signature keeps the value out of every record."""


@cache
def paths_of(resource: type[Resource]) -> tuple[Path, ...]:
    if (resource.__kind__.group, resource.__kind__.name) == ("", "Secret"):
        return _SECRET_PATHS
    return paths_in(TypeAdapter(resource))


def paths_in(adapter: TypeAdapter[Any]) -> tuple[Path, ...]:
    schema = adapter.json_schema()
    return tuple(_marked(schema, schema.get("$defs", {}), ()))


def _marked(node: Any, definitions: Json, inside: tuple[str, ...]) -> Iterator[Path]:
    if not isinstance(node, dict):
        return
    if node.get(_MARK):
        yield ()
    elif name := node.get("$ref", "").rpartition("/")[2]:
        if inside.count(name) < 2:
            yield from _marked(definitions[name], definitions, (*inside, name))
        elif _MARK in str(definitions[name]):
            yield ()  # A type that contains itself: hide all that is nested deeper.
    else:
        for choice in (*node.get("anyOf", ()), *node.get("oneOf", ())):
            yield from _marked(choice, definitions, inside)
        items = [node.get("items"), node.get("additionalProperties"), *node.get("prefixItems", ())]
        for step, child in (*node.get("properties", {}).items(), *(("*", i) for i in items)):
            yield from ((step, *rest) for rest in _marked(child, definitions, inside))


class Redactor:
    """Equal values get equal placeholders, so a replay can still follow one from call to call."""

    def __init__(self, *public: str) -> None:
        """`public` is text that is never replaced outside a sensitive place, such as names."""
        self._public = public
        self._placeholders: dict[str, str] = {}
        self._count = 0

    @property
    def used(self) -> bool:
        return self._count > 0

    def hide(self, value: Any, paths: tuple[Path, ...]) -> Any:
        """A copy with placeholders at these paths."""
        if () in paths:
            return self._blank(value, encoded=False)
        if paths == _SECRET_PATHS and isinstance(value, dict):
            hidden = [name for (name,) in paths if name in value]
            return value | {name: self._blank(value[name], name == "data") for name in hidden}
        if paths and isinstance(value, dict):
            return {name: self.hide(each, _below(paths, name)) for name, each in value.items()}
        if paths and isinstance(value, list):
            return [self.hide(each, _below(paths, "*")) for each in value]
        return value

    def scrub(self, value: T, *, keys: bool = False) -> T:
        """A copy without any of the values that `hide` has met.

        `keys` is for data of the controller's own. In ours, a key is structure, whatever it spells.
        """
        known = (s for s in self._placeholders if len(s) >= _SHORTEST and s not in self._public)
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

    def _replace(self, value: Any, secrets: list[str], keys: bool) -> Any:
        if isinstance(value, str):
            for secret in secrets:
                value = value.replace(secret, self._placeholders[secret])
        elif isinstance(value, dict):
            return {
                self._replace(k, secrets, keys) if keys else k: self._replace(v, secrets, keys)
                for k, v in value.items()
            }
        elif isinstance(value, list):
            return [self._replace(each, secrets, keys) for each in value]
        return value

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
        plain = None if encoded else text
        if encoded:
            with suppress(binascii.Error, UnicodeDecodeError):
                plain = base64.b64decode(text).decode()
        self._placeholders[text if encoded else _base64(text)] = _base64(placeholder)
        if plain:
            # An error's message often quotes a value as Python would.
            for form in (plain, plain.strip(), repr(plain)[1:-1]):
                self._placeholders.setdefault(form, placeholder)


def _below(paths: tuple[Path, ...], step: str) -> tuple[Path, ...]:
    return tuple(path[1:] for path in paths if path[0] in (step, "*"))


def _base64(text: str) -> str:
    return base64.b64encode(text.encode(errors="replace")).decode()
