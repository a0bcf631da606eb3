"""A service's methods, and how their arguments and results become plain data and back."""

import inspect
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, get_type_hints

from pydantic import PydanticSchemaGenerationError, TypeAdapter, ValidationError

from wakeline._internal import declarations
from wakeline._internal.calls import Backend, Call
from wakeline._internal.documents import Json
from wakeline.errors import ReconcileError, SetupError
from wakeline.services import QUERY


class Operation:
    """One method of a service, and its translation to and from plain data."""

    def __init__(self, service: type, name: str) -> None:
        method = getattr(service, name)
        self._target, self._name = service.__name__, name
        self._effect = not hasattr(method, QUERY)
        self._signature = inspect.signature(method)
        hints = get_type_hints(method, include_extras=True)
        self._parameters = list(self._signature.parameters)[1:]
        names = [*self._parameters, "return"]
        try:
            self._types: dict[str, TypeAdapter[Any]] = {n: TypeAdapter(hints[n]) for n in names}
        except (KeyError, PydanticSchemaGenerationError):
            raise SetupError(
                f"{self._target}.{name} cannot be recorded: annotate each argument and the result "
                "with plain types, dataclasses or models, or start its name with an underscore"
            ) from None
        self.sensitive = {name: declarations.paths_in(each) for name, each in self._types.items()}

    async def request(self, backend: Backend, *args: Any, **kwargs: Any) -> Any:
        """The controller's side of a call."""
        if kwargs or len(args) != len(self._parameters):
            bound = self._signature.bind(None, *args, **kwargs)
            bound.apply_defaults()
            args = tuple(bound.arguments.values())[1:]
        given = zip(self._parameters, args, strict=True)
        arguments = {name: self._dump(name, value) for name, value in given}
        result = await backend.perform(Call(self._target, self._name, arguments, self._effect))
        return self._load("return", result)

    async def serve(self, provider: object, arguments: Json) -> Any:
        """The service's side of a call."""
        typed = {name: self._load(name, value) for name, value in arguments.items()}
        try:
            result = await getattr(provider, self._name)(**typed)
        except (SystemExit, KeyboardInterrupt) as error:  # In a task, these stop the event loop.
            raise ReconcileError(f"{self._target}.{self._name} raised {error!r}") from None
        return self._dump("return", result)

    def _dump(self, name: str, value: Any) -> Any:
        return self._types[name].dump_python(value, mode="json", by_alias=True, warnings=False)

    def _load(self, name: str, value: Any) -> Any:
        try:
            return self._types[name].validate_python(value)
        except ValidationError as error:
            if not self.sensitive[name]:
                raise
            # Pydantic's message quotes a part of the value, which no redactor would know again.
            what = "result" if name == "return" else f"argument {name}"
            problem = error.errors()[0]["msg"]
            message = f"the {what} of {self._target}.{self._name} is not valid: {problem}"
        raise ReconcileError(message)


@cache
def operations(service: type) -> dict[str, Operation]:
    methods = inspect.getmembers(service, inspect.iscoroutinefunction)
    return {name: Operation(service, name) for name, _ in methods if not name.startswith("_")}


def hook(provider: object, name: str) -> Callable[..., Any] | None:
    """A plain method that the runtime calls. An `async` one of that name is an operation."""
    method = getattr(provider, name, None)
    return method if callable(method) and not inspect.iscoroutinefunction(method) else None


class Proxy:
    """Looks like the service, and sends each call through the backend."""

    def __init__(self, service: type, backend: Backend) -> None:
        self._service, self._backend = service, backend

    def __getattr__(self, name: str) -> Callable[..., Awaitable[Any]]:
        if (operation := operations(self._service).get(name)) is None:
            raise AttributeError(f"{self._service.__name__} has no public async method {name!r}")
        return lambda *args, **kwargs: operation.request(self._backend, *args, **kwargs)
