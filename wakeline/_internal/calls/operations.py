"""What a controller can call outside Kubernetes: a service's method, or one function."""

import inspect
from collections import abc
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from functools import cache, lru_cache
from inspect import Parameter
from types import GenericAlias
from typing import Any, get_origin, get_type_hints

from pydantic import BaseModel, PydanticUserError

from wakeline._internal.calls.codecs import Codec, Known
from wakeline._internal.objects.documents import Json
from wakeline._internal.support import tasks
from wakeline.errors import ReconcileError, SetupError
from wakeline.services import QUERY

FUNCTION = "function"
"""In a title, it stands where a method has its service. It is stored in records."""

_HOOKS = ("listen", "inventory")
_YIELDING = (
    *(abc.Iterator, abc.Generator, AbstractContextManager),
    *(abc.AsyncIterator, abc.AsyncGenerator, AbstractAsyncContextManager),
)
_BY_NAME = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


class Operation:
    def __init__(
        self, service: str, function: Callable[..., Any], name: str, known: Known, *, skip: int
    ) -> None:
        """The first `skip` parameters are not the caller's."""
        self.service, self.name, self.function = service, name, function
        self.title = f"{service}.{name}"
        self.is_effect = not hasattr(function, QUERY)
        self.is_async = inspect.iscoroutinefunction(function)
        self.shown = name if service == FUNCTION else self.title
        listed = list(inspect.signature(function).parameters.values())[skip:]
        self._signature = inspect.Signature(listed)
        self._is_simple = all(each.kind is Parameter.POSITIONAL_OR_KEYWORD for each in listed)
        self._is_by_name = service != FUNCTION and all(each.kind in _BY_NAME for each in listed)
        """A fake's method has the same names, where a lambda for a function need not."""
        hints = self._hints()
        self._parameters = {
            each.name: self._codec(f"the argument {each.name}", _hint_of(each, hints), known)
            for each in listed
        }
        self.result = self._codec("the result", hints.get("return", Parameter.empty), known)
        self.sensitive_arguments = {
            name: codec.sensitive for name, codec in self._parameters.items() if codec.sensitive
        }

    def encoded(self, args: tuple[Any, ...], kwargs: Json) -> Json:
        """The controller's arguments, by name."""
        if kwargs or len(args) != len(self._parameters) or not self._is_simple:
            bound = self._signature.bind(*args, **kwargs)
            bound.apply_defaults()
            args = tuple(bound.arguments.values())
        return {
            name: codec.encode(value)
            for (name, codec), value in zip(self._parameters.items(), args, strict=True)
        }

    async def serve(self, function: Callable[..., Any], arguments: Json) -> Any:
        """Carry a call out with `function`, which is the real one, or one that stands for it."""
        args: tuple[Any, ...] = ()
        kwargs = {name: codec.decode(arguments[name]) for name, codec in self._parameters.items()}
        if not self._is_by_name:
            bound = self._signature.bind_partial()
            bound.arguments.update(kwargs)
            args, kwargs = bound.args, bound.kwargs
        try:
            if self.is_async or inspect.iscoroutinefunction(function):
                result = function(*args, **kwargs)
            else:
                result = await tasks.in_thread_as_caller(lambda: function(*args, **kwargs))
            if inspect.isawaitable(result):
                result = await result
        except (SystemExit, KeyboardInterrupt) as error:  # In a task, these stop the event loop.
            raise ReconcileError(f"{self.shown} raised {error!r}") from None
        return self.result.encode(result)

    def _hints(self) -> dict[str, Any]:
        try:
            hints = get_type_hints(self.function, include_extras=True)
        except NameError as error:
            raise self._refusal(f"{error}. Import it, and not only under TYPE_CHECKING") from None
        inner, returned = inspect.unwrap(self.function), hints.get("return")
        is_generator = inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner)
        if is_generator or (get_origin(returned) or returned) in _YIELDING:
            raise self._refusal(
                "it yields, and a call has one result. Do a whole transaction within one method, "
                "and return a list in place of a stream"
            )
        return hints

    def _codec(self, what: str, hint: Any, known: Known) -> Codec:
        if hint is Parameter.empty:
            raise self._refusal(f"{what} has no annotation. Add one")
        try:
            return Codec(hint, f"{what} of {self.shown}", known)
        except PydanticUserError:
            raise self._refusal(
                f"{what} is not plain data. Use types such as str and list, dataclasses or models"
            ) from None

    def _refusal(self, why: str) -> SetupError:
        otherwise = ". If no reconcile calls it, start its name with an underscore"
        return SetupError(
            f"{self.shown} cannot be recorded: {why}" + otherwise * (self.service != FUNCTION)
        )


@cache
def operations(service: type) -> dict[str, Operation]:
    known: Known = {}
    found = {}
    for name, method in inspect.getmembers(service, inspect.isfunction):
        is_pydantics = method is getattr(BaseModel, name, None)
        if not (name.startswith("_") or is_pydantics or hook(service, name)):
            is_static = isinstance(inspect.getattr_static(service, name), staticmethod)
            found[name] = Operation(service.__name__, method, name, known, skip=int(not is_static))
    return found


@lru_cache(maxsize=1024)
def operation_of(function: Callable[..., Any]) -> Operation:
    """For `ctx.call`."""
    if not (inspect.isroutine(function) and function.__name__.isidentifier()):
        raise SetupError("ctx.call takes a function with a name and annotations: write a def")
    return Operation(FUNCTION, function, function.__name__, {}, skip=0)


def hook(provider: object, name: str) -> Callable[..., Any] | None:
    """A method that the runtime calls. One that merely has such a name is not."""
    method = getattr(provider, name, None)
    if name not in _HOOKS or not callable(method):
        return None
    is_async = inspect.iscoroutinefunction(method)
    parameters = inspect.signature(method).parameters.keys() - {"self"}
    if name == "inventory":
        return None if is_async or parameters else method
    return method if "changed" in parameters or not is_async else None


def _hint_of(parameter: Parameter, hints: dict[str, Any]) -> Any:
    if (hint := hints.get(parameter.name, Parameter.empty)) is Parameter.empty:
        return hint
    if parameter.kind is Parameter.VAR_POSITIONAL:
        return GenericAlias(tuple, (hint, ...))
    return GenericAlias(dict, (str, hint)) if parameter.kind is Parameter.VAR_KEYWORD else hint
