"""What an author registers with a controller, and the checks of each thing by itself."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from wakeline.errors import SetupError
from wakeline.resource import Resource
from wakeline.watching import Matching

Mapper = Callable[[Any], Matching | Iterable[str | tuple[str, str] | Matching]]


@dataclass(frozen=True)
class Watch:
    resource: type[Resource]
    mapper: Mapper | None
    updates: bool
    selector: str = ""
    named_by: str = ""
    is_request: bool = False


@dataclass(frozen=True)
class Filter:
    resource: type[Resource]
    predicate: Callable[[Any, Any], bool]


@dataclass(frozen=True)
class Version:
    """Another version of a controller's kind. Without functions, it has the same fields."""

    resource: type[Resource]
    to_hub: Callable[[Any], Resource] | None
    from_hub: Callable[[Any], Resource] | None
    deprecated: bool | str


@dataclass(frozen=True)
class Retention:
    """What is left behind on purpose."""

    subject: type
    """A kind, or a service."""
    named: str
    when: Callable[[Any], object] | None


@dataclass(frozen=True)
class History:
    """State that rightly depends on what went before."""

    subject: type
    """A kind, or a service."""
    paths: tuple[str, ...]


@dataclass(frozen=True)
class Predecessor:
    """The operator that had the controller's objects before."""

    finalizers: tuple[str, ...] = ()
    field_managers: tuple[str, ...] = ()

    def plus(self, finalizers: Iterable[str], field_managers: Iterable[str]) -> "Predecessor":
        return Predecessor(
            tuple(dict.fromkeys([*self.finalizers, *finalizers])),
            tuple(dict.fromkeys([*self.field_managers, *field_managers])),
        )


@dataclass(frozen=True)
class Webhook:
    function: Callable[..., Any]
    takes_context: bool


def webhook(function: Callable[..., Any], parameters: str) -> Webhook:
    """Only an `async` one could await a read."""
    is_async = inspect.iscoroutinefunction(function)
    if is_async and _takes(function, f"{parameters}, ctx"):
        return Webhook(function, takes_context=True)
    if _takes(function, parameters):
        return Webhook(function, takes_context=False)
    name = name_of(function)
    raise SetupError(
        f"{name} must be declared as: def {name}({parameters}). "
        f"To read other objects, it is: async def {name}({parameters}, ctx)"
    )


def require_plain(function: object, what: str) -> None:
    if inspect.iscoroutinefunction(function):
        raise SetupError(f"{what} may not do I/O: declare it with def, not async def")


def check_kinds(*resources: object) -> None:
    for each in resources:
        if not (inspect.isclass(each) and hasattr(each, "__kind__")):
            raise SetupError(f"a kind must be a subclass of Resource, and {each!r} is not")


def check_signature(function: Callable[..., Any], parameters: str, *, is_async: bool) -> None:
    if _takes(function, parameters) and inspect.iscoroutinefunction(function) == is_async:
        return
    name, keyword = name_of(function), "async def" if is_async else "def"
    raise SetupError(f"{name} must be declared as: {keyword} {name}({parameters})")


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", repr(function))


def _takes(function: Callable[..., Any], parameters: str) -> bool:
    try:
        inspect.signature(function).bind(*parameters.split(", "))
    except TypeError:
        return False
    return True
