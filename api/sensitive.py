"""Where a kind or a service's signature says that it has sensitive values."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, GetJsonSchemaHandler, TypeAdapter

from wakeline.documents import Json
from wakeline.identity import Kind
from wakeline.resource import Resource

T = TypeVar("T")

Path = tuple[str, ...]
"""Field names, with `*` for each item of a list or a map."""

SECRET_PATHS = (("data",), ("stringData",))

_MARK = "x-wakeline-sensitive"


class _Marker:
    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Json:
        return {**handler(schema), _MARK: True}


Sensitive = Annotated[T, _Marker()]
"""`Sensitive[str]` in a model or a service's signature keeps the value out of every record."""


class Declarations:
    """What any model of a kind declares holds for that kind, in each version, whoever reads it."""

    def __init__(self, models: Iterable[type[Resource]] = ()) -> None:
        self._paths: dict[tuple[str, str], tuple[Path, ...]] = {}
        for model in models:
            self._add(model.__kind__.group, model.__kind__.name, paths_of(model))

    def of(self, kind: Kind) -> tuple[Path, ...]:
        if (kind.group, kind.name) == ("", "Secret"):
            return SECRET_PATHS
        return self._paths.get((kind.group, kind.name), ())

    def to_list(self) -> list[Json]:
        return [
            {"group": group, "kind": kind, "paths": [list(path) for path in paths]}
            for (group, kind), paths in sorted(self._paths.items())
            if paths
        ]

    def extend(self, listed: list[Json]) -> None:
        for each in listed:
            self._add(each["group"], each["kind"], map(tuple, each["paths"]))

    def _add(self, group: str, kind: str, paths: Iterable[Path]) -> None:
        self._paths[group, kind] = tuple(sorted({*self._paths.get((group, kind), ()), *paths}))


@cache
def paths_of(model: type[BaseModel]) -> tuple[Path, ...]:
    return paths_in(TypeAdapter(model))


def paths_in(adapter: TypeAdapter[Any]) -> tuple[Path, ...]:
    schema = adapter.json_schema()
    return tuple(_marked(schema, schema.get("$defs", {}), ()))


def below(paths: tuple[Path, ...], step: str) -> tuple[Path, ...]:
    """The rest of the paths that go through this field, in any spelling that a model reads."""
    return tuple(path[1:] for path in paths if path and _bare(path[0]) in (_bare(step), "*"))


def _bare(name: str) -> str:
    return name.replace("_", "").lower()


def _marked(node: Any, definitions: Json, inside: tuple[str, ...]) -> Iterator[Path]:
    if not isinstance(node, dict):
        return
    if node.get(_MARK) or node.get("format") == "password":  # The latter is a `SecretStr`.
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
        items += node.get("patternProperties", {}).values()
        for step, child in (*node.get("properties", {}).items(), *(("*", i) for i in items)):
            yield from ((step, *rest) for rest in _marked(child, definitions, inside))
