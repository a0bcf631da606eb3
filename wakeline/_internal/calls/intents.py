"""The calls that Wakeline carries out with requests of its own choosing, such as `ctx.ensure`.

`arguments` has only what the controller's code decided. So a change in how Wakeline carries one out
cannot alter a replay. `reconciling/fulfilment.py` chooses the requests.
"""

from typing import ClassVar, NamedTuple

import msgspec

from wakeline._internal.calls.kubernetes import Patch, PatchStatus
from wakeline._internal.objects.documents import Json

Place = tuple[str, str, str]
"""An object's resource, namespace and name."""


class Owner(NamedTuple):
    """The object under reconcile, as its children name it."""

    api_version: str
    kind: str
    namespace: str
    name: str
    uid: str


class Maker(NamedTuple):
    """In whose name an object is made."""

    installation: str
    manager: str
    """The field manager."""


class Ensure(msgspec.Struct, frozen=True):
    title: ClassVar[str] = "ctx.ensure"

    place: Place
    body: Json
    adopt: bool
    maker: Maker
    owner: Owner | None

    @property
    def resource(self) -> str:
        return self.place[0]

    @property
    def arguments(self) -> Json:
        resource, namespace, name = self.place
        return {
            "resource": resource,
            "namespace": namespace,
            "name": name,
            "body": self.body,
            "adopt": self.adopt,
            "owned": self.owner is not None,
        }


class CreateObject(msgspec.Struct, frozen=True):
    title: ClassVar[str] = "ctx.create"

    resource: str
    namespace: str
    body: Json
    maker: Maker
    owner: Owner | None

    @property
    def arguments(self) -> Json:
        return {
            "resource": self.resource,
            "namespace": self.namespace,
            "body": self.body,
            "owned": self.owner is not None,
        }


class ListChildren(msgspec.Struct, frozen=True):
    title: ClassVar[str] = "ctx.children"

    resource: str
    maker: Maker
    owner: Owner
    fresh: bool
    spared: frozenset[Place] | None
    """If a prune is due, it leaves out the children that it will delete. It spares these."""

    @property
    def arguments(self) -> Json:
        return {"resource": self.resource}


class Prune(msgspec.Struct, frozen=True):
    title: ClassVar[str] = "ctx.prune"

    resources: tuple[str, ...]
    maker: Maker
    owner: Owner
    spared: frozenset[Place]
    """What the reconcile has ensured."""

    @property
    def arguments(self) -> Json:
        return {"resources": list(self.resources)}


class Save(msgspec.Struct, frozen=True):
    """A write of the object under reconcile, or of its status. Its result is `None` if none."""

    OBJECT: ClassVar[str] = "save.object"
    STATUS: ClassVar[str] = "save.status"

    title: str
    changes: Json
    """What the controller's code has changed, as a merge patch. It may be empty."""
    request: Patch | PatchStatus | None
    """With Wakeline's own changes too, such as `observedGeneration`."""

    @property
    def arguments(self) -> Json:
        return {"changes": self.changes}


Intent = Ensure | CreateObject | ListChildren | Prune | Save
