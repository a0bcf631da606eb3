"""Refusing a field that code sets and its model lacks. The API server would drop it."""

from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel


def complaint(model: type[BaseModel], name: str) -> str | None:
    """`None` if the model takes a field of this name without declaring it."""
    undeclared = getattr(model, "__undeclared__", None)
    if undeclared is None or name in undeclared:
        return None
    close = get_close_matches(name, model.model_fields, n=1)
    remedy = f"did you mean {close[0]}?" if close else "add it to the model"
    return f"{model.__name__} has no field {name}: {remedy}"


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
