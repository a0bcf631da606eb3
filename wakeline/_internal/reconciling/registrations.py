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
class History:
    """State that rightly depends on what went before."""

    subject: type
    """A kind, or a service."""
    paths: tuple[str, ...]


def require_plain(function: object, what: str) -> None:
    if inspect.iscoroutinefunction(function):
        raise SetupError(f"{what} may not do I/O: declare it with def, not async def")


def check_kinds(*resources: object) -> None:
    for each in resources:
        if not (inspect.isclass(each) and hasattr(each, "__kind__")):
            raise SetupError(f"a kind must be a subclass of Resource, and {each!r} is not")


def check_signature(function: Callable[..., Any], parameters: str, *, is_async: bool) -> None:
    try:
        inspect.signature(function).bind(*parameters.split(", "))
    except TypeError:
        pass
    else:
        if inspect.iscoroutinefunction(function) == is_async:
            return
    name, keyword = name_of(function), "async def" if is_async else "def"
    raise SetupError(f"{name} must be declared as: {keyword} {name}({parameters})")


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", repr(function))
