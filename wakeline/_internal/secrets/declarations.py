"""Where a kind or a service's signature says that it has sensitive values."""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Any

from pydantic import BaseModel, TypeAdapter

from wakeline._internal.objects.bookkeeping import UNCONVERTED
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Kind
from wakeline.resource import Resource
from wakeline.sensitive import MARK

Path = tuple[str, ...]
"""Field names, with `*` for each item of a list or a map."""

SECRET_PATHS = (("data",), ("stringData",))


class Declarations:
    """What any model of a kind declares holds for that kind, in each version, whoever reads it."""

    def __init__(self, models: Iterable[type[Resource]] = ()) -> None:
        self._paths: dict[tuple[str, str], tuple[Path, ...]] = {}
        for model in models:
            self._add(model.__kind__.group, model.__kind__.name, paths_of(model))

    def add_remainders(self, model: type[Resource]) -> None:
        """What a conversion from this version has kept may be one of its sensitive fields."""
        if paths_of(model):
            kind = model.__kind__
            path = ("metadata", "annotations", kind.version + UNCONVERTED)
            self._add(kind.group, kind.name, [path])

    def of(self, kind: Kind) -> tuple[Path, ...]:
        if (kind.group, kind.name) == ("", "Secret"):
            return SECRET_PATHS
        return self._paths.get((kind.group, kind.name), ())

    def of_document(self, document: Json) -> tuple[Path, ...]:
        group = document.get("apiVersion", "").rpartition("/")[0]
        return self.of(Kind(group, "", document.get("kind", ""), ""))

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


@lru_cache(maxsize=4096)
def below(paths: tuple[Path, ...], step: str) -> tuple[Path, ...]:
    """The rest of the paths that go through this field, in any spelling that a model reads."""
    return tuple(path[1:] for path in paths if path and _bare(path[0]) in (_bare(step), "*"))


def _bare(name: str) -> str:
    return name.replace("_", "").lower()


def _marked(node: Any, definitions: Json, inside: tuple[str, ...]) -> Iterator[Path]:
    if not isinstance(node, dict):
        return
    if node.get(MARK) or node.get("format") == "password":  # The latter is a `SecretStr`.
        yield ()
    elif name := node.get("$ref", "").rpartition("/")[2]:
        if inside.count(name) < 2:
            yield from _marked(definitions[name], definitions, (*inside, name))
        elif MARK in str(definitions[name]):
            yield ()  # A type that contains itself: hide all that is nested deeper.
    else:
        for choice in (*node.get("anyOf", ()), *node.get("oneOf", ())):
            yield from _marked(choice, definitions, inside)
        items = [node.get("items"), node.get("additionalProperties"), *node.get("prefixItems", ())]
        items += node.get("patternProperties", {}).values()
        for step, child in (*node.get("properties", {}).items(), *(("*", i) for i in items)):
            yield from ((step, *rest) for rest in _marked(child, definitions, inside))
