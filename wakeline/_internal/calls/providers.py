"""What stands behind a service: an instance, or a function that opens one."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any

from wakeline._internal.calls.operations import FUNCTION, Operation, operations
from wakeline.errors import ReconcileError, SetupError
from wakeline.worker_context import WorkerContext

Provide = Callable[[Operation], Callable[..., Any]]
"""Finds the function that carries an operation out."""

_HOW = "an instance, or an `async def` that yields one and has the decorator @asynccontextmanager"


def is_opener(given: object) -> bool:
    return inspect.isroutine(given) or isinstance(given, partial | type)


def check(service: type, given: Any) -> None:
    """Raises for what can be seen without opening it."""
    if not isinstance(service, type):
        raise SetupError(f"a key of services= is a class, and {service!r} is not")
    operations(service)
    if not is_opener(given):
        return
    is_undecorated = inspect.isasyncgenfunction(given) or inspect.iscoroutinefunction(given)
    is_blocking = inspect.isgeneratorfunction(inspect.unwrap(given))
    is_plain_class = isinstance(given, type) and not hasattr(given, "__aenter__")
    if is_undecorated or is_blocking or is_plain_class:
        raise SetupError(f"the service {service.__name__} must be given as {_HOW}")
    if len(_required_parameters(given)) > 1:
        raise SetupError(
            f"the function that opens {service.__name__} takes no argument, or a WorkerContext"
        )


def opening(opener: Any, worker: WorkerContext) -> AbstractAsyncContextManager[object]:
    opened = opener(worker) if _required_parameters(opener) else opener()
    if not isinstance(opened, AbstractAsyncContextManager):
        raise SetupError(f"a service must be given as {_HOW}")
    return opened


def require_methods(service: type, provider: object) -> None:
    if lacking := [name for name in operations(service) if not hasattr(provider, name)]:
        raise SetupError(
            f"it yields a {type(provider).__name__}, which has no method {lacking[0]}: "
            f"yield a {service.__name__}"
        )


def find(instances: Mapping[type, object], operation: Operation) -> Callable[..., Any]:
    if operation.service == FUNCTION:
        return operation.function
    for service, provider in instances.items():
        if service.__name__ == operation.service:
            method: Callable[..., Any] = getattr(provider, operation.name)
            return method
    raise ReconcileError(
        f"the controller has no service {operation.service}: "
        f"pass services={{{operation.service}: ...}} to Controller()"
    )


def _required_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    parameters = inspect.signature(function).parameters.values()
    named = (x for x in parameters if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD))
    return [each for each in named if each.default is each.empty]
