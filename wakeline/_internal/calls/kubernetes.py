"""The requests that a reconcile can make of Kubernetes, and the verb that serves each.

A `resource` is a kind's path, such as `v1/pods`. `by` is a field manager. A record hides the
sensitive fields of the arguments that are named `body` or `patch`.
"""

from collections.abc import Awaitable, Mapping
from typing import Any, ClassVar, Protocol, assert_never

import msgspec

from wakeline._internal.objects.documents import Json

PREFIX = "kubernetes."
"""Of each title. Titles are stored in records, so they never change."""


class _Request(msgspec.Struct, frozen=True):
    title: ClassVar[str]
    effect: ClassVar[bool]
    """Whether it may change something. Only then does it wait for the lease."""
    unrecorded: ClassVar[tuple[str, ...]] = ()
    """The fields that say how to get the answer, and not what is asked."""
    optional: ClassVar[tuple[str, ...]] = ()
    """The fields that a record has only if they are set."""

    @property
    def arguments(self) -> Json:
        """As a record has them."""
        arguments = msgspec.structs.asdict(self)
        for name in self.unrecorded:
            del arguments[name]
        for name in self.optional:
            if not arguments[name]:
                del arguments[name]
        return arguments


class _OnCollection(_Request, frozen=True):
    resource: str
    namespace: str


class _OnObject(_OnCollection, frozen=True):
    name: str

    @property
    def place(self) -> tuple[str, str, str]:
        return self.resource, self.namespace, self.name


class Identity(_Request, frozen=True):
    title = "kubernetes.identity"
    effect = False
    unrecorded = ("fresh",)

    fresh: bool = False


class Get(_OnObject, frozen=True):
    title = "kubernetes.get"
    effect = False
    unrecorded = ("fresh", "wanted")
    optional = ("by",)

    by: str = ""
    """The answer keeps this manager's entry of `managedFields`."""
    fresh: bool = False
    """No cache may answer."""
    wanted: Json | None = None
    """What `ensure` will compare the answer with."""


class ListObjects(_OnCollection, frozen=True):
    title = "kubernetes.list_objects"
    effect = False
    unrecorded = ("fresh", "is_of_own_children")
    optional = ("fields",)

    selector: str
    fields: dict[str, str] = msgspec.field(default_factory=dict)
    fresh: bool = False
    is_of_own_children: bool = False
    """Only those that the reconciled object controls are wanted, and its partition has them all."""


class ListMetadata(_OnCollection, frozen=True):
    title = "kubernetes.list_metadata"
    effect = False


class GetSubresource(_OnObject, frozen=True):
    title = "kubernetes.get_subresource"
    effect = False

    subresource: str


class Create(_OnCollection, frozen=True):
    title = "kubernetes.create"
    effect = True

    body: Json
    by: str


class Apply(_OnObject, frozen=True):
    title = "kubernetes.apply"
    effect = True
    unrecorded = ("existing",)

    body: Json
    by: str
    existing: Json | None = None
    """What `ensure` has read of the object."""


class Patch(_OnObject, frozen=True):
    title = "kubernetes.patch"
    effect = True

    patch: Json


class PatchStatus(_OnObject, frozen=True):
    title = "kubernetes.patch_status"
    effect = True

    patch: Json


class Delete(_OnObject, frozen=True):
    title = "kubernetes.delete"
    effect = True

    uid: str


class PatchSubresource(_OnObject, frozen=True):
    title = "kubernetes.patch_subresource"
    effect = True

    subresource: str
    patch: Json


class CreateSubresource(_OnObject, frozen=True):
    title = "kubernetes.create_subresource"
    effect = True

    subresource: str
    body: Json


Read = Identity | Get | ListObjects | ListMetadata | GetSubresource
Write = Create | Apply | Patch | PatchStatus | Delete | PatchSubresource | CreateSubresource
KubernetesRequest = Read | Write


class Kubernetes(Protocol):
    """The verbs of a real cluster, or of a simulated one."""

    async def identity(self) -> str: ...
    async def read_identity(self) -> str: ...
    async def get(self, resource: str, namespace: str, name: str, by: str = "") -> Json | None: ...
    async def list_objects(
        self, resource: str, namespace: str, selector: str, fields: Mapping[str, str] | None = None
    ) -> list[Json]: ...
    async def list_metadata(self, resource: str, namespace: str) -> list[Json]: ...
    async def get_subresource(
        self, resource: str, namespace: str, name: str, subresource: str
    ) -> Json: ...
    async def create(self, resource: str, namespace: str, body: Json, by: str = "") -> Json: ...
    async def apply(
        self, resource: str, namespace: str, name: str, body: Json, by: str
    ) -> Json: ...
    async def patch(self, resource: str, namespace: str, name: str, patch: Json) -> Json: ...
    async def patch_status(self, resource: str, namespace: str, name: str, patch: Json) -> Json: ...
    async def delete(self, resource: str, namespace: str, name: str, uid: str) -> None: ...
    async def patch_subresource(
        self, resource: str, namespace: str, name: str, subresource: str, patch: Json
    ) -> Json: ...
    async def create_subresource(
        self, resource: str, namespace: str, name: str, subresource: str, body: Json
    ) -> Json: ...


class Cache(Protocol):
    """It answers the reads that it can, and passes the other requests on."""

    async def send(self, request: KubernetesRequest) -> Any: ...


def send(cluster: Kubernetes, request: KubernetesRequest) -> Awaitable[Any]:
    match request:
        case PatchStatus():
            return cluster.patch_status(*request.place, request.patch)
        case Patch():
            return cluster.patch(*request.place, request.patch)
        case Identity():
            return cluster.read_identity() if request.fresh else cluster.identity()
        case Get():
            return cluster.get(*request.place, request.by)
        case ListObjects():
            return cluster.list_objects(
                request.resource, request.namespace, request.selector, request.fields
            )
        case ListMetadata():
            return cluster.list_metadata(request.resource, request.namespace)
        case GetSubresource():
            return cluster.get_subresource(*request.place, request.subresource)
        case Create():
            return cluster.create(request.resource, request.namespace, request.body, request.by)
        case Apply():
            return cluster.apply(*request.place, request.body, request.by)
        case Delete():
            return cluster.delete(*request.place, request.uid)
        case PatchSubresource():
            return cluster.patch_subresource(*request.place, request.subresource, request.patch)
        case CreateSubresource():
            return cluster.create_subresource(*request.place, request.subresource, request.body)
        case _:
            assert_never(request)


def written_by(request: Write) -> Json:
    """Its body or its patch."""
    match request:
        case Create() | Apply() | CreateSubresource():
            return request.body
        case Patch() | PatchStatus() | PatchSubresource():
            return request.patch
        case Delete():
            return {}
        case _:
            assert_never(request)
