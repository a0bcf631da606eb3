"""Refusing a field that code sets and its model lacks. The API server would drop it."""

from difflib import get_close_matches
from functools import cache
from typing import Any

from pydantic import BaseModel, TypeAdapter


def complaint(model: type[BaseModel], name: str) -> str | None:
    """`None` if the model takes a field of this name without declaring it."""
    undeclared = getattr(model, "__undeclared__", None)
    if undeclared is None or name in undeclared:
        return None
    close = get_close_matches(name, model.model_fields, n=1)
    remedy = f"did you mean {close[0]}?" if close else "add it to the model"
    return f"{model.__name__} has no field {name}: {remedy}"


def refuse_in_plain_data(model: type[BaseModel], name: str, value: Any) -> None:
    """An assignment is not validated, so a dictionary may stand where a model belongs."""
    items = value if isinstance(value, list) else [value]
    if any(isinstance(each, dict) for each in items):
        try:
            made = _adapter(model, name).validate_python(value)
        except Exception:  # The API server has the last word on its values.
            return
        refuse(made, value)


@cache
def _adapter(model: type[BaseModel], name: str) -> TypeAdapter[Any]:
    return TypeAdapter(model.model_fields[name].rebuild_annotation())


def refuse(made: Any, given: Any) -> None:
    """`made` was validated from `given`. A model that was given as such is not looked into."""
    if isinstance(made, BaseModel) and isinstance(given, dict):
        for name in made.model_extra or ():
            if problem := complaint(type(made), name):
                raise ValueError(problem)
        for name, field in type(made).model_fields.items():
            inner = given.get(name, given.get(field.serialization_alias))
            if isinstance(inner, (dict, list)):
                refuse(vars(made).get(name), inner)
    elif isinstance(made, list) and isinstance(given, list):
        for pair in zip(made, given, strict=False):
            refuse(*pair)
    elif isinstance(made, dict) and isinstance(given, dict):
        for name in made.keys() & given.keys():
            refuse(made[name], given[name])
