"""The controller's side of a service: an object that looks like it, and sends each call on."""

import inspect
from collections.abc import Awaitable, Callable, Coroutine, Generator
from functools import cache
from typing import Any, NoReturn, Protocol

from wakeline._internal.calls.backend import Backend
from wakeline._internal.calls.operations import Operation, operations
from wakeline._internal.calls.service_calls import ServiceCall
from wakeline._internal.objects.documents import Json


class BlockingCall(Coroutine[Any, Any, Any]):
    """A call of a plain `def` method, or through `ctx.call`, until it is awaited.

    A type checker takes it for the method's result, and so cannot see that an `await` is missing.
    """

    def __init__(self, title: str, work: Coroutine[Any, Any, Any]) -> None:
        self._title, self._work = title, work

    def require_started(self) -> None:
        if inspect.getcoroutinestate(self._work) == inspect.CORO_CREATED:
            self._refuse()

    def send(self, value: Any) -> Any:
        return self._work.send(value)

    def throw(self, *error: Any) -> Any:
        return self._work.throw(*error)

    def close(self) -> None:
        self._work.close()

    def __await__(self) -> Generator[Any, None, Any]:
        return self._work.__await__()

    def _refuse(self, *other: object) -> NoReturn:
        self.close()  # Or Python would warn of it too, and name a line of ours.
        raise TypeError(f"{self._title} is called without `await`, so it does not run: add one")

    __bool__ = __eq__ = __iter__ = __format__ = _refuse
    __hash__ = object.__hash__


class Caller(Backend, Protocol):
    blocking_calls: list[BlockingCall]


class Proxy:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{type(self).__name__} has no public method {name!r}")


async def request(
    operation: Operation, backend: Backend, args: tuple[Any, ...], kwargs: Json
) -> Any:
    call = ServiceCall(operation, operation.encoded(args, kwargs))
    return operation.result.decode(await backend.perform(call))


def guarded(
    operation: Operation, caller: Caller, args: tuple[Any, ...], kwargs: Json
) -> BlockingCall:
    call = BlockingCall(operation.shown, request(operation, caller, args, kwargs))
    caller.blocking_calls.append(call)
    return call


@cache
def proxy_class(service: type) -> Callable[[Caller], Any]:
    methods = {name: _method_for(each) for name, each in operations(service).items()}
    return type(service.__name__, (Proxy,), methods)


def _method_for(operation: Operation) -> Callable[..., Awaitable[Any]]:
    start = request if operation.is_async else guarded

    def method(proxy: Proxy, /, *args: Any, **kwargs: Any) -> Awaitable[Any]:
        return start(operation, proxy._caller, args, kwargs)

    return method
