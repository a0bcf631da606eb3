"""Everything that a controller may ask of the outside."""

import asyncio
import builtins
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from datetime import datetime
from random import Random
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast, overload

import orjson
from pydantic import BaseModel

from wakeline._internal.calls import intents, kubernetes, proxies, randomness
from wakeline._internal.calls.operations import operation_of
from wakeline._internal.encoding import typos
from wakeline._internal.models.decoding import decode, explain
from wakeline._internal.objects.documents import Json, clone, sendable, trimmed
from wakeline._internal.reconciling import children, conditions, places
from wakeline._internal.reconciling.criteria import criteria_for
from wakeline._internal.reconciling.places import as_name
from wakeline._internal.reconciling.scope import Notice, Scope
from wakeline._internal.secrets import declarations
from wakeline._internal.secrets.redaction import Redactor
from wakeline.errors import AlreadyExists, NameInUse, PermanentError, ReconcileError, encodable
from wakeline.resource import Metadata, Resource

if TYPE_CHECKING:
    from kubernetes.client import V1LabelSelector

P = ParamSpec("P")
S = TypeVar("S")
K = TypeVar("K", bound=Resource)

_BETWEEN_PAUSES = 200
"""Items of a list that are decoded before the other keys get a turn."""


class Context:
    """What a reconcile uses to reach Kubernetes, the clock, its stored state and its services.

    Every call through it is recorded, which is what lets the reconcile be replayed. A kind must be
    declared in `Controller(...)` before the context reads or writes it.
    """

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def now(self) -> datetime:
        """The time at which this reconcile began, in UTC."""
        return self._scope.now

    @property
    def state(self) -> Json:
        """A JSON dictionary for this object, stored after each reconcile, even a failed one.

        It holds up to 256 KiB, nested 100 deep at most. The store may be lost, so keep nothing here
        that cannot be found out again.
        """
        return self._scope.state

    @property
    def settings(self) -> Mapping[str, Any]:
        """The `settings` that were passed to `Controller(...)`."""
        return self._scope.settings

    @property
    def installation(self) -> str:
        """The value of `--installation`."""
        return self._scope.installation

    async def cluster_id(self) -> str:
        """An id for the object's cluster: the UID of its `kube-system` namespace."""
        return cast(str, await self._scope.perform(kubernetes.Identity()))

    def service(self, service: Callable[..., S]) -> S:
        """Return one of the controller's services, by its class. Its calls are recorded.

        Await each of them, even that of a plain `def` method, which runs in a thread.
        """
        proxy: S = proxies.proxy_class(service)(self._scope)
        return proxy

    @overload
    def call(
        self, function: Callable[P, Awaitable[S]], /, *args: P.args, **kwargs: P.kwargs
    ) -> Coroutine[Any, Any, S]: ...

    @overload
    def call(
        self, function: Callable[P, S], /, *args: P.args, **kwargs: P.kwargs
    ) -> Coroutine[Any, Any, S]: ...

    def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call one annotated function, and record it as a service's method would be.

        Await it. A plain `def` runs in a thread.
        It is an effect, unless it has the decorator `query`.
        This also takes a method of `ctx.service(...)`, for a type checker that objects to `await`.
        """
        if isinstance(getattr(function, "__self__", None), proxies.Proxy):
            return function(*args, **kwargs)
        with self._scope.attempting("ctx.call"):
            operation = operation_of(function)
        return proxies.guarded(operation, self._scope, args, kwargs)

    async def password(self, length: int = 32) -> str:
        """Generate a password of letters and digits.

        It is kept out of every record, and a replay gets a placeholder.
        """
        if not (isinstance(length, int) and 0 < length <= randomness.MAX_LENGTH):
            raise ValueError(f"a password has 1 to {randomness.MAX_LENGTH} characters")
        return cast(str, await self._scope.perform(randomness.Password(length)))

    async def random(self) -> Random:
        """Return a random generator that gives the same values in a replay.

        Its seed is recorded, so use `password` for secrets.
        """
        return Random(await self._scope.perform(randomness.Seed()))

    async def get(
        self, kind: type[K], name: str, *, namespace: str | None = None, fresh: bool = False
    ) -> K | None:
        """Read one object, or return `None` if it does not exist.

        `namespace` defaults to that of the object being reconciled. An owned or watched kind is
        read from the cache, unless you pass `fresh=True`.
        """
        place = places.by_name(self._scope, kind, name, namespace, "get")
        document = await self._scope.perform(kubernetes.Get(*place, fresh=fresh))
        with self._scope.attempting(f"reading {kind.__name__} {name}"):
            return decode(kind, document) if document else None

    async def list(
        self,
        kind: type[K],
        *,
        namespace: str = "",
        labels: Mapping[str, str] | None = None,
        selector: "str | V1LabelSelector | None" = None,
        fields: Mapping[str, str | int | bool] | None = None,
        fresh: bool = False,
    ) -> builtins.list[K]:
        """List objects in one `namespace`, or by default in all that the worker serves.

        `labels` is like `{"app": "a"}`, `selector` like `"tier in (a,b),!canary"`, and `fields`
        like `{"spec.nodeName": "a"}`. A watched kind is read from the cache, unless you pass
        `fresh=True`. The list is never short: it raises if an object of your own kind does not fit
        its model.
        """
        resource = places.resource_of(self._scope, kind, "list")
        with self._scope.attempting(f"listing {kind.__name__}"):
            criteria = criteria_for(kind, labels, selector, fields)
        call = kubernetes.ListObjects(resource, as_name(namespace), *criteria, fresh=fresh)
        return await self._decoded(kind, await self._scope.perform(call))

    async def list_metadata(
        self, kind: type[Resource], *, namespace: str = ""
    ) -> builtins.list[Metadata]:
        """List only names and metadata. It never uses the cache, and the list is complete."""
        resource = places.resource_of(self._scope, kind, "list")
        call = kubernetes.ListMetadata(resource, as_name(namespace))
        found = []
        for number, each in enumerate(await self._scope.perform(call), start=1):
            found.append(Metadata.model_validate(each))
            if number % _BETWEEN_PAUSES == 0:
                await asyncio.sleep(0)
        return found

    async def children(self, kind: type[K], *, fresh: bool = False) -> builtins.list[K]:
        """List the objects that `ensure` or `create` made for this one, by namespace and name.

        The kind must be in `owns`. After `prune`, it leaves out those that are due to go.
        """
        scope, resource = self._scope, kind.__kind__.path
        owner, spared = places.owner_of_children(scope, kind), scope.spared_by_prune(resource)
        call = intents.ListChildren(resource, scope.maker, owner, fresh, spared)
        return await self._decoded(kind, await scope.perform(call))

    async def create(self, child: K) -> K:
        """Create an object, whose metadata has a `name` or a `generate_name`, and return it.

        A kind in `owns` gets an owner reference. It raises `AlreadyExists` if the name is in use.
        """
        kind, names = type(child), self._names_of(child)
        if not (names.name or names.generate_name):
            raise PermanentError(
                f"the new {kind.__name__} needs a name or a generate_name", reason="InvalidName"
            )
        scope = self._scope
        resource, namespace, _ = places.by_name(scope, kind, names.name, names.namespace, "create")
        owner = places.owner_of_new(scope, kind, namespace)
        body = children.as_written(child, namespace)
        try:
            call = intents.CreateObject(resource, namespace, body, scope.maker, owner)
            return decode(kind, await scope.perform(call))
        except NameInUse as error:
            raise AlreadyExists(str(error)) from None

    async def ensure(self, child: K, *, adopt: bool = False) -> K:
        """Create or update an object by server-side apply, and return it as it then is.

        The write is skipped if it would change nothing. The namespace defaults to that of the
        object being reconciled, which also becomes the owner of a kind in `owns`.

        It raises if the object belongs to another owner. It also raises if someone else made the
        object, and this would take it over or overwrite a field of it, unless `adopt` is true.
        """
        kind, names, scope = type(child), self._names_of(child), self._scope
        if names.generate_name and not names.name:
            raise PermanentError(
                "ensure needs a name: use ctx.create for a generate_name", reason="InvalidName"
            )
        place = places.by_name(scope, kind, names.name, names.namespace, "create")
        _, namespace, _ = place
        owner = places.owner_of_new(scope, kind, namespace)
        scope.ensured.add(place)
        body = children.as_written(child, namespace)
        call = intents.Ensure(place, body, bool(adopt), scope.maker, owner)
        return decode(kind, trimmed(await scope.perform(call)))

    async def prune(self, *kinds: type[Resource]) -> None:
        """Delete the children that an earlier reconcile ensured, and this one does not.

        Without `kinds`, it covers all of `owns`. They are deleted when your function returns.
        Nothing is deleted if it raises, or if a call has failed, even if you caught the error.
        """
        if chosen := kinds or self._scope.controller.owns:
            places.owner_of_children(self._scope, *chosen)  # It refuses a kind that is not owned.
            await self._scope.prune_later([each.__kind__.path for each in chosen])

    async def patch(self, other: K, patch: Json) -> K:
        """Apply a JSON merge patch to an object that you have read, and return the result.

        The patch carries the UID, so it never changes a newer object of the same name.
        """
        place = places.of_object(self._scope, other, "patch")
        call = kubernetes.Patch(*place, _only_for(other, patch))
        return decode(type(other), await self._scope.perform(call))

    async def patch_status(self, other: K, status: Json) -> K:
        """Merge-patch another object's status. Pass only what goes under the `status` key.

        Declare it first, as in `Controller(..., subresources={Kind: ["status"]})`.
        """
        place = places.of_subresource(self._scope, other, "status")
        call = kubernetes.PatchStatus(*place, _only_for(other, {"status": status}))
        return decode(type(other), await self._scope.perform(call))

    async def get_subresource(self, other: Resource, name: str) -> Json:
        """Read a subresource such as `scale`, as plain JSON. It never uses the cache."""
        place = places.of_subresource(self._scope, other, name)
        return await self._answer(kubernetes.GetSubresource(*place, name))

    async def patch_subresource(self, other: Resource, name: str, patch: Json) -> Json:
        """Merge-patch a subresource such as `scale` or `resize`, in plain JSON."""
        place = places.of_subresource(self._scope, other, name)
        call = kubernetes.PatchSubresource(*place, name, _only_for(other, patch))
        return await self._answer(call)

    async def create_subresource(self, other: Resource, name: str, body: Json) -> Json:
        """Post to `eviction`, `binding` or `token`. The object's name is added to the body."""
        place = places.of_subresource(self._scope, other, name)
        named = {"metadata": {"name": other.metadata.name}} | body
        return await self._answer(kubernetes.CreateSubresource(*place, name, sendable(named)))

    async def delete(self, other: Resource) -> None:
        """Delete an object that you have read. It is no error if the object is gone already.

        The request carries the UID, so it never deletes a newer object of the same name.
        """
        place = places.of_object(self._scope, other, "delete")
        await self._scope.perform(kubernetes.Delete(*place, as_name(other.metadata.uid)))

    @property
    def changed(self) -> bool:
        """Whether the object has changes that are not written yet."""
        return self._scope.own_changes.changed

    async def save(self) -> None:
        """Write the object's changes now. Otherwise they are written when the reconcile returns."""
        await self._scope.own_changes.save()

    def set_condition(self, type: str, holds: bool | None, reason: str, message: str = "") -> None:
        """Set a condition in the object's status, which must derive from `Status`.

        `holds` is `True`, `False`, or `None` for Unknown. `reason` is one CamelCase word.
        """
        conditions.set_condition(self._scope, as_name(type), holds, _text(reason), _text(message))

    def event(self, reason: str, message: str, *, warning: bool = False) -> None:
        """Add a Kubernetes Event to the object. Events are best effort, and dropped under load."""
        self._scope.notices.append(Notice(_text(reason), _text(message), bool(warning)))

    def log(self, message: object) -> None:
        """Add a message to this reconcile's log line, and to its entry in the history."""
        self._scope.remarks.append(_text(message))

    async def _decoded(self, kind: type[K], documents: builtins.list[Json]) -> builtins.list[K]:
        found = []
        for number, document in enumerate(documents, start=1):
            if number % _BETWEEN_PAUSES == 0:
                await asyncio.sleep(0)
            try:
                found.append(decode(kind, document))
            except Exception as error:  # A model's own validator can raise anything.
                names = document["metadata"]
                name = "/".join(filter(None, [names.get("namespace"), names["name"]]))
                self._scope.note_failure(f"reading {kind.__name__} {name}")
                raise ReconcileError(
                    f"cannot list {kind.__name__}, since {name} does not fit the model: "
                    f"{explain(error)}. Correct or delete that object",
                    reason="InvalidItem",
                ) from None
        return found

    def _names_of(self, child: object) -> Metadata:
        if not isinstance(child, Resource):
            raise TypeError(
                f"{type(child).__name__} is no Resource: take the kind from wakeline.kinds, "
                "and only its parts from the kubernetes package"
            )
        for name in child.metadata.model_extra or ():
            if typos.complaint(Metadata, name):
                self.log(
                    f"ignored metadata.{name} of a {type(child).__name__}: there is no such field"
                )
        return child.metadata

    async def _answer(self, call: kubernetes.KubernetesRequest) -> Json:
        return cast(Json, clone(await self._scope.perform(call)))


def _only_for(other: Resource, patch: Json) -> Json:
    return sendable(patch | {"metadata": patch.get("metadata", {}) | {"uid": other.metadata.uid}})


def _text(value: object) -> str:
    """Whatever a controller passes, as text that can be stored and sent."""
    if type(value) is str:
        return encodable(value)
    if isinstance(value, BaseModel):  # By its places, which also hides what is too short to scrub.
        paths = declarations.paths_of(type(value))
        if isinstance(value, Resource):
            paths = declarations.Declarations([type(value)]).of(value.__kind__)
        dumped = value.model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False)
        return orjson.dumps(Redactor().hide(dumped, paths)).decode()
    return encodable(str(value))
