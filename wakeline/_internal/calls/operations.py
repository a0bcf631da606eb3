"""A service's methods, and how their arguments and results become plain data and back.

A record needs plain data, and a replay decodes it. So does a live call, and each side gets its own
checked copy, just as in a replay.
"""

import inspect
from collections.abc import Awaitable, Callable
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from pydantic import PydanticSchemaGenerationError, TypeAdapter, ValidationError

from wakeline._internal.calls.backend import Backend
from wakeline._internal.calls.service_calls import ServiceCall
from wakeline._internal.objects.documents import Json
from wakeline._internal.secrets import declarations
from wakeline.errors import ReconcileError, SetupError
from wakeline.services import QUERY

_SCALARS = (str, int, bool, NoneType)

_Examined = tuple[TypeAdapter[Any], tuple[declarations.Path, ...]]
_Known = dict[type, _Examined]
"""The classes that a service's other methods have named. Examining one takes milliseconds."""


def _examined(hint: Any, known: _Known) -> _Examined:
    if isinstance(hint, type) and hint in known:
        return known[hint]
    adapter: TypeAdapter[Any] = TypeAdapter(hint)
    found = adapter, declarations.paths_in(adapter)
    if isinstance(hint, type):
        known[hint] = found
    return found


class _Codec:
    """For one argument, or the result."""

    def __init__(self, hint: Any, what: str, known: _Known) -> None:
        self._adapter, self.sensitive = _examined(hint, known)
        self._what = what
        choices = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
        self._scalars = frozenset(each for each in _SCALARS if each in choices)
        """A value of exactly such a type is its own plain data."""
        self._to_plain = self._adapter.serializer.to_python

    def encode(self, value: Any) -> Any:
        if type(value) in self._scalars:
            return value
        return self._to_plain(value, mode="json", by_alias=True, warnings=False)

    def decode(self, plain: Any) -> Any:
        if type(plain) in self._scalars:
            return plain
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

    def __init__(self, service: type, name: str, known: _Known) -> None:
        method = getattr(service, name)
        self._target = service.__name__
        self._method = name
        self.name = f"{self._target}.{name}"
        self._effect = not hasattr(method, QUERY)
        self._signature = inspect.signature(method)
        hints = get_type_hints(method, include_extras=True)
        try:
            self._parameters = {
                each: _Codec(hints[each], f"the argument {each} of {self.name}", known)
                for each in list(self._signature.parameters)[1:]
            }
            self._result = _Codec(hints["return"], f"the result of {self.name}", known)
        except (KeyError, PydanticSchemaGenerationError):
            raise SetupError(
                f"{self.name} cannot be recorded: annotate each argument and the result "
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
        arguments = {
            name: codec.encode(value)
            for (name, codec), value in zip(self._parameters.items(), args, strict=True)
        }
        call = ServiceCall(self._target, self._method, self.name, arguments, self._effect)
        return self._result.decode(await backend.perform(call))

    async def serve(self, provider: object, call: ServiceCall) -> Any:
        """The service's side of a call."""
        arguments = {
            name: codec.decode(call.arguments[name]) for name, codec in self._parameters.items()
        }
        try:
            result = await getattr(provider, self._method)(**arguments)
        except (SystemExit, KeyboardInterrupt) as error:  # In a task, these stop the event loop.
            raise ReconcileError(f"{self.name} raised {error!r}") from None
        return self._result.encode(result)


@cache
def operations(service: type) -> dict[str, Operation]:
    methods = inspect.getmembers(service, inspect.iscoroutinefunction)
    known: _Known = {}
    return {
        name: Operation(service, name, known) for name, _ in methods if not name.startswith("_")
    }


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
