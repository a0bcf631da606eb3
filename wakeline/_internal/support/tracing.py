"""Where spans begin and end. They cost nearly nothing until a process chooses a backend."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext


class Span:
    traceparent = ""
    """What makes a span in another process this one's child, in W3C's form."""

    def annotate(self, attributes: Mapping[str, str | int], error: str | None = None) -> None:
        """Give it nothing that could hold a sensitive value."""


Backend = Callable[[str, str | None, str], AbstractContextManager[Span]]

_UNTRACED = nullcontext(Span())
_backend: Backend | None = None


def use(backend: Backend) -> None:
    global _backend
    _backend = backend


def is_on() -> bool:
    return _backend is not None


def span(name: str, *, parent: str | None = None, link: str = "") -> AbstractContextManager[Span]:
    """`parent` and `link` are traceparents. An empty parent begins a trace, and `None` nests."""
    return _backend(name, parent, link) if _backend else _UNTRACED
