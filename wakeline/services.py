"""A controller's calls to things other than Kubernetes.

A service is a class of annotated `async` methods. The annotations say how arguments and results
become plain data and back, which is what lets a call be recorded.
"""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Awaitable[Any]])

QUERY = "__wakeline_query__"


def query(method: F) -> F:
    """Mark a service's method as changing nothing. Any other method counts as an effect."""
    setattr(method, QUERY, True)
    return method
