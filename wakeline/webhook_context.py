"""What a webhook may ask of the cluster."""

import builtins
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from wakeline._internal.calls.kubernetes import Get, ListObjects
from wakeline._internal.models.decoding import decode_whatever_it_holds
from wakeline._internal.reconciling.criteria import criteria_for
from wakeline._internal.reconciling.facts import ControllerFacts
from wakeline._internal.reconciling.places import as_name
from wakeline.errors import ReconcileError
from wakeline.resource import Resource

if TYPE_CHECKING:
    from kubernetes.client import V1LabelSelector

K = TypeVar("K", bound=Resource)


class WebhookContext:
    """An `async` webhook may take this as its last argument, to read other objects.

    Each read asks the API server, so it sees an object that was made an instant before. A kind
    must be declared in `Controller(...)`, unless it is the controller's own.
    """

    def __init__(
        self,
        controller: ControllerFacts,
        read: Callable[[Get | ListObjects], Awaitable[Any]],
        namespace: str,
        settings: Mapping[str, Any],
    ) -> None:
        self._controller = controller
        self._read = read
        self._namespace = namespace
        self._settings = settings

    @property
    def settings(self) -> Mapping[str, Any]:
        """The `settings` that were passed to `Controller(...)`."""
        return self._settings

    async def get(self, kind: type[K], name: str, *, namespace: str | None = None) -> K | None:
        """Read one object, or return `None` if it does not exist.

        `namespace` defaults to that of the object under review.
        """
        if not kind.__kind__.namespaced:
            namespace = ""
        elif not (namespace := namespace or self._namespace):
            raise ReconcileError(f"say which namespace {name} is in")
        found = await self._read(Get(self._path(kind, "get"), as_name(namespace), as_name(name)))
        return decode_whatever_it_holds(kind, found) if found else None

    async def list(
        self,
        kind: type[K],
        *,
        namespace: str = "",
        labels: Mapping[str, str] | None = None,
        selector: "str | V1LabelSelector | None" = None,
        fields: Mapping[str, str | int | bool] | None = None,
    ) -> builtins.list[K]:
        """List objects, with the arguments of `Context.list`.

        An object that does not fit its model is listed too, so that it keeps no other out.
        """
        criteria = criteria_for(kind, labels, selector, fields)
        found = await self._read(
            ListObjects(self._path(kind, "list"), as_name(namespace), *criteria)
        )
        return [decode_whatever_it_holds(kind, each) for each in found]

    def _path(self, kind: type[Resource], verb: str) -> str:
        if not self._controller.allows(verb, kind.__kind__):
            raise ReconcileError(
                f"it may not {verb} {kind.__name__}: add that to reads= in Controller()"
            )
        return kind.__kind__.path
