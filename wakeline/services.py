"""A controller's calls to things other than Kubernetes.

A service is a class of annotated methods. The annotations say how arguments and results become
plain data and back, which is what lets a call be recorded.
"""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

QUERY = "__wakeline_query__"


def query(method: F) -> F:
    """Mark a service's method, or a function, as changing nothing. Any other is an effect."""
    setattr(method, QUERY, True)
    return method


class Changed(Protocol):
    """What a service's `listen` is given. It may be called from any thread.

    `changed(uid)` and `changed(name="a", namespace="shop")` reconcile one object. Without a
    namespace, a name counts in each. `changed(None)` reconciles all objects.
    """

    def __call__(self, uid: str | None = None, *, name: str = "", namespace: str = "") -> None: ...
