"""Which fields of its own objects the author's code has read."""

import sys
from collections.abc import Collection, Iterator
from typing import Any, get_args

from pydantic import BaseModel

from wakeline._internal.encoding import parts
from wakeline.resource import Resource


class FieldReads:
    def __init__(self, resources: Collection[type[Resource]], first_number: int) -> None:
        """Each field of a model gets a number, as a probe has one."""
        self._first_number = first_number
        self._numbers: dict[type[BaseModel], dict[str, int]] = {}
        self.fields: dict[str, tuple[int, str]] = {}
        """As in `Shop spec.size`, each with its number and its name in Python."""
        for resource in resources:
            for model in (
                _models_in(resource.model_fields["spec"].annotation)
                if "spec" in resource.model_fields
                else ()
            ):
                self._add(model, f"{resource.__kind__.name} spec", within=())

    def install(self, files: Collection[str], hits: set[int]) -> None:
        """For good, so it is for a worker's process. Only the code in `files` counts."""
        for model, numbers in self._numbers.items():
            _watch(model, numbers, files, hits)

    def _add(self, model: type[BaseModel], path: str, within: tuple[type, ...]) -> None:
        if model not in self._numbers:
            start = self._first_number + sum(map(len, self._numbers.values()))
            self._numbers[model] = {name: start + n for n, name in enumerate(model.model_fields)}
        for name, field in model.model_fields.items():
            below = f"{path}.{field.serialization_alias or name}"
            self.fields[below] = self._numbers[model][name], name
            for inner in _models_in(field.annotation):
                if inner not in (model, *within):
                    self._add(inner, below, (model, *within))


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    """The author's own. A part of a built-in kind is mostly passed on whole."""
    if isinstance(annotation, type) and not get_args(annotation):
        if issubclass(annotation, BaseModel) and not parts.is_part(annotation):
            yield annotation
    else:
        for each in get_args(annotation):
            yield from _models_in(each)


def _watch(model: Any, numbers: dict[str, int], files: Collection[str], hits: set[int]) -> None:
    def read(self: BaseModel, name: str) -> Any:
        if name in numbers and sys._getframe(1).f_code.co_filename in files:
            hits.add(numbers[name])
        return object.__getattribute__(self, name)

    model.__getattribute__ = read
