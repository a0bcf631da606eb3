"""A service's methods, and how their arguments and results become plain data and back.

A record needs plain data, and a replay decodes it. A live call decodes it too, so that both sides
get what a replay would give them. Only a value that has its declared type, and is immutable, goes
straight through.
"""

import dataclasses
import inspect
from collections.abc import Awaitable, Callable
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from pydantic import PydanticSchemaGenerationError, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError

from wakeline._internal import declarations
from wakeline._internal.calls import Backend, Call, Typed
from wakeline._internal.documents import Json
from wakeline.errors import ReconcileError, SetupError
from wakeline.services import QUERY

_PLAIN = frozenset({str, int, bool, NoneType})


class _Codec:
    """For one argument, or the result."""

    def __init__(self, hint: Any, what: str) -> None:
        self._adapter: TypeAdapter[Any] = TypeAdapter(hint)
        self._what = what
        self.sensitive = declarations.paths_in(self._adapter)
        choices = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
        classes = {each for each in choices if isinstance(each, type)}
        self._plain = classes & _PLAIN
        self._frozen = set(filter(_is_frozen_dataclass, classes))
        self._to_plain = self._adapter.serializer.to_python

    def encode(self, value: Any) -> tuple[Any, bool]:
        """The plain data, and whether the value itself can stand for it."""
        if type(value) in self._plain:
            return value, True
        if type(value) in self._frozen:
            try:
                return self._to_plain(value, mode="json", by_alias=True, warnings="error"), True
            except PydanticSerializationError:
                pass  # A field is not of its declared type.
        return self._to_plain(value, mode="json", by_alias=True, warnings=False), False

    def decode(self, plain: Any) -> Any:
        try:
            return self._adapter.validator.validate_python(plain)
        except ValidationError as error:
            if not self.sensitive:
                raise
            # Pydantic's message quotes a part of the value, which no redactor would know again.
            message = f"{self._what} is not valid: {error.errors()[0]['msg']}"
        raise ReconcileError(message)


class Operation:
    """One method of a service."""

    def __init__(self, service: type, name: str) -> None:
        method = getattr(service, name)
        self._target = service.__name__
        self._name = name
        self._effect = not hasattr(method, QUERY)
        self._signature = inspect.signature(method)
        hints = get_type_hints(method, include_extras=True)
        called = f"{self._target}.{name}"
        try:
            self._parameters = {
                each: _Codec(hints[each], f"the argument {each} of {called}")
                for each in list(self._signature.parameters)[1:]
            }
            self._result = _Codec(hints["return"], f"the result of {called}")
        except (KeyError, PydanticSchemaGenerationError):
            raise SetupError(
                f"{called} cannot be recorded: annotate each argument and the result "
                "with plain types, dataclasses or models, or start its name with an underscore"
            ) from None
        self.sensitive_arguments = {
            name: codec.sensitive for name, codec in self._parameters.items() if codec.sensitive
        }
        self.sensitive_result = self._result.sensitive

    async def request(self, backend: Backend, args: tuple[Any, ...], kwargs: Json) -> Any:
        """The controller's side of a call."""
        if kwargs or len(args) != len(self._parameters):
            bound = self._signature.bind(None, *args, **kwargs)
            bound.apply_defaults()
            args = tuple(bound.arguments.values())[1:]
        arguments: Json = {}
        typed: Json = {}
        for (name, codec), value in zip(self._parameters.items(), args, strict=True):
            arguments[name], goes_through = codec.encode(value)
            if goes_through:
                typed[name] = value
        call = Call(self._target, self._name, arguments, self._effect, typed)
        result = await backend.perform(call)
        return result.value if type(result) is Typed else self._result.decode(result)

    async def serve(self, provider: object, call: Call) -> Any:
        """The service's side of a call."""
        arguments = dict(call.typed or {})
        for name, plain in call.arguments.items():
            if name not in arguments:
                arguments[name] = self._parameters[name].decode(plain)
        try:
            result = await getattr(provider, self._name)(**arguments)
        except (SystemExit, KeyboardInterrupt) as error:  # In a task, these stop the event loop.
            raise ReconcileError(f"{self._target}.{self._name} raised {error!r}") from None
        plain, goes_through = self._result.encode(result)
        return Typed(result, plain) if goes_through else plain


@cache
def operations(service: type) -> dict[str, Operation]:
    methods = inspect.getmembers(service, inspect.iscoroutinefunction)
    return {name: Operation(service, name) for name, _ in methods if not name.startswith("_")}


def hook(provider: object, name: str) -> Callable[..., Any] | None:
    """A plain method that the runtime calls. An `async` one of that name is an operation."""
    method = getattr(provider, name, None)
    return method if callable(method) and not inspect.iscoroutinefunction(method) else None


class _Proxy:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{type(self).__name__} has no public async method {name!r}")


@cache
def proxy_class(service: type) -> Callable[[Backend], Any]:
    """Its instances look like the service, and send each call through their backend."""

    def method_for(operation: Operation) -> Callable[..., Awaitable[Any]]:
        def method(proxy: _Proxy, /, *args: Any, **kwargs: Any) -> Awaitable[Any]:
            return operation.request(proxy._backend, args, kwargs)

        return method

    methods = {name: method_for(each) for name, each in operations(service).items()}
    return type(service.__name__, (_Proxy,), methods)


def _is_frozen_dataclass(kind: type) -> bool:
    return dataclasses.is_dataclass(kind) and kind.__dataclass_params__.frozen  # type: ignore[attr-defined]
