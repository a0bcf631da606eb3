"""Everything that a controller may ask of the outside."""

import asyncio
import builtins
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import partial
from random import Random
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

import orjson
from pydantic import BaseModel

from wakeline._internal.calls import calls, randomness
from wakeline._internal.calls.operations import proxy_class
from wakeline._internal.encoding import rules, typos
from wakeline._internal.models.decoding import decode, explain
from wakeline._internal.objects.documents import Json, clone, sendable, trimmed
from wakeline._internal.reconciling import children
from wakeline._internal.reconciling.criteria import criteria_for
from wakeline._internal.reconciling.pending_changes import PendingChanges
from wakeline._internal.reconciling.scope import Notice, Scope
from wakeline._internal.secrets import declarations
from wakeline._internal.secrets.redaction import Redactor
from wakeline.errors import (
    AlreadyExists,
    NameInUse,
    PermanentError,
    ReconcileError,
    encodable,
    scrubber,
)
from wakeline.resource import Condition, Metadata, Resource, Status

if TYPE_CHECKING:
    from kubernetes.client import V1LabelSelector

S = TypeVar("S")
K = TypeVar("K", bound=Resource)

_BETWEEN_PAUSES = 200
"""Items of a list that are decoded before the other keys get a turn."""
_TRUTH: dict[bool | None, Literal["True", "False", "Unknown"]] = {
    True: "True",
    False: "False",
    None: "Unknown",
}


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
        return cast(str, await self._scope.perform(calls.read("identity")))

    def service(self, service: Callable[..., S]) -> S:
        """Return one of the controller's services, by its class. Its calls are recorded."""
        proxy: S = proxy_class(service)(self._scope)
        return proxy

    async def password(self, length: int = 32) -> str:
        """Generate a password of letters and digits.

        It is kept out of every record, and a replay gets a placeholder.
        """
        if not (isinstance(length, int) and 0 < length <= randomness.MAX_LENGTH):
            raise ValueError(f"a password has 1 to {randomness.MAX_LENGTH} characters")
        return cast(str, await self._scope.perform(randomness.password(length)))

    async def random(self) -> Random:
        """Return a random generator that gives the same values in a replay.

        Its seed is recorded, so use `password` for secrets.
        """
        return Random(await self._scope.perform(randomness.seed()))

    async def get(
        self, kind: type[K], name: str, *, namespace: str | None = None, fresh: bool = False
    ) -> K | None:
        """Read one object, or return `None` if it does not exist.

        `namespace` defaults to that of the object being reconciled. An owned or watched kind is
        read from the cache, unless you pass `fresh=True`.
        """
        document = await self._get(self._place(kind, name, namespace, "get"), fresh)
        try:
            return decode(kind, document) if document else None
        except Exception:
            self._scope.note_failure(f"reading {kind.__name__} {name}")
            raise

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
        place: Json = {"resource": self._path(kind, "list"), "namespace": _name(namespace)}
        try:
            criteria = criteria_for(kind, labels, selector, fields)
        except Exception:
            self._scope.note_failure(f"listing {kind.__name__}")
            raise
        call, found = calls.read("list_objects", fresh=fresh, **place, **criteria), []
        for number, document in enumerate(await self._scope.perform(call), start=1):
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

    async def list_metadata(
        self, kind: type[Resource], *, namespace: str = ""
    ) -> builtins.list[Metadata]:
        """List only names and metadata. It never uses the cache, and the list is complete."""
        resource = self._path(kind, "list")
        call = calls.read("list_metadata", resource=resource, namespace=_name(namespace))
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
        found = await self._children(kind, fresh)
        if self._scope.deferred and kind.__kind__ in self._scope.pruned_kinds:
            return [each for each in found if not await self._is_unwanted(each)]
        return found

    async def _children(self, kind: type[K], fresh: bool = False) -> builtins.list[K]:
        owner = self._require_owner_of(kind)
        found = await self.list(
            kind,
            namespace=owner.metadata.namespace,
            labels={children.LABEL: self.installation},
            fields={children.BY_OWNER: owner.metadata.uid},
            fresh=fresh,
        )
        return [each for each in found if _is_controlled_by(owner, each)]

    async def create(self, child: K) -> K:
        """Create an object, whose metadata has a `name` or a `generate_name`, and return it.

        A kind in `owns` gets an owner reference. It raises `AlreadyExists` if the name is in use.
        """
        kind, names = type(child), self._names_of(child)
        if not (names.name or names.generate_name):
            raise PermanentError(
                f"the new {kind.__name__} needs a name or a generate_name", reason="InvalidName"
            )
        place = self._place(kind, names.name, names.namespace or None, "create")
        owner = self._owner_for(kind, place)
        body = sendable(children.to_create(child, place["namespace"], owner, self.installation))
        del place["name"]
        try:
            call = calls.write("create", **place, body=body, by=self._manager)
            return decode(kind, await self._scope.perform(call))
        except NameInUse as error:
            raise AlreadyExists(str(error)) from None

    async def ensure(self, child: K, *, adopt: bool = False) -> K:
        """Create or update an object by server-side apply, and return it as it then is.

        The write is skipped if it would change nothing. The namespace defaults to that of the
        object being reconciled, which also becomes the owner of a kind in `owns`.

        It raises if the object belongs to another owner. It also raises if someone else made the
        object, and this would take it over or overwrite a field of it, unless `adopt` is true.
        """
        kind, names, manager = type(child), self._names_of(child), self._manager
        if names.generate_name and not names.name:
            raise PermanentError(
                "ensure needs a name: use ctx.create for a generate_name", reason="InvalidName"
            )
        place = self._place(kind, names.name, names.namespace or None, "create")
        owner = self._owner_for(kind, place)
        self._scope.ensured.add((place["resource"], place["namespace"], place["name"]))
        body = children.desired(child, place["namespace"], owner, self.installation)
        asked = place if rules.are_first() else place | {"by": manager}
        if existing := await self._get(asked, wanted=body):
            if why := children.obstacle(existing, body, self.installation, adopt=adopt):
                self._scope.note_failure(f"ensuring {kind.__name__} {names.name}")
                raise ReconcileError(f"{kind.__name__} {names.name} {why}", reason="NameTaken")
            if children.is_applied(existing, body):
                return decode(kind, trimmed(existing))
            body["metadata"] |= {k: existing["metadata"][k] for k in ("uid", "resourceVersion")}
        call = calls.write("apply", existing=existing, **place, body=sendable(body), by=manager)
        return decode(kind, await self._scope.perform(call))

    async def prune(self, *kinds: type[Resource]) -> None:
        """Delete the children that an earlier reconcile ensured, and this one does not.

        Without `kinds`, it covers all of `owns`. They are deleted when your function returns.
        Nothing is deleted if it raises, or if a call has failed, even if you caught the error.
        """
        for kind in (chosen := kinds or tuple(self._scope.controller.owns)):
            self._require_owner_of(kind)
            self._scope.pruned_kinds.add(kind.__kind__)
        await self._scope.defer(partial(self._prune, chosen))

    async def patch(self, other: K, patch: Json) -> K:
        """Apply a JSON merge patch to an object that you have read, and return the result.

        The patch carries the UID, so it never changes a newer object of the same name.
        """
        call = calls.write("patch", **self._place_of(other, "patch"), patch=_only_for(other, patch))
        return decode(type(other), await self._scope.perform(call))

    async def patch_status(self, other: K, status: Json) -> K:
        """Merge-patch another object's status. Pass only what goes under the `status` key.

        Declare it first, as in `Controller(..., subresources={Kind: ["status"]})`.
        """
        place = self._subresource(other, "status")
        del place["subresource"]
        call = calls.write("patch_status", **place, patch=_only_for(other, {"status": status}))
        return decode(type(other), await self._scope.perform(call))

    async def get_subresource(self, other: Resource, name: str) -> Json:
        """Read a subresource such as `scale`, as plain JSON. It never uses the cache."""
        return await self._answer(calls.read("get_subresource", **self._subresource(other, name)))

    async def patch_subresource(self, other: Resource, name: str, patch: Json) -> Json:
        """Merge-patch a subresource such as `scale` or `resize`, in plain JSON."""
        place = self._subresource(other, name)
        call = calls.write("patch_subresource", **place, patch=_only_for(other, patch))
        return await self._answer(call)

    async def create_subresource(self, other: Resource, name: str, body: Json) -> Json:
        """Post to `eviction`, `binding` or `token`. The object's name is added to the body."""
        place = self._subresource(other, name)
        named = {"metadata": {"name": other.metadata.name}} | body
        return await self._answer(calls.write("create_subresource", **place, body=sendable(named)))

    async def delete(self, other: Resource) -> None:
        """Delete an object that you have read. It is no error if the object is gone already.

        The request carries the UID, so it never deletes a newer object of the same name.
        """
        place, uid = self._place_of(other, "delete"), _name(other.metadata.uid)
        await self._scope.perform(calls.write("delete", **place, uid=uid))

    @property
    def changed(self) -> bool:
        """Whether the object has changes that are not written yet."""
        return self._pending.changed

    async def save(self) -> None:
        """Write the object's changes now. Otherwise they are written when the reconcile returns."""
        await self._pending.save()

    def set_condition(self, type: str, holds: bool | None, reason: str, message: str = "") -> None:
        """Set a condition in the object's status, which must derive from `Status`.

        `holds` is `True`, `False`, or `None` for Unknown. `reason` is one CamelCase word.
        """
        resource: Resource = self._pending.object
        status = getattr(resource, "status", None)
        if not isinstance(status, Status):
            raise TypeError("conditions need a status that derives from wakeline.Status")
        type, reason, message = _name(type), _text(reason), scrubber.get()(_text(message))
        self._scope.conditions_set.add(type)
        condition = next((each for each in status.conditions if each.type == type), None)
        if condition is None:
            status.conditions.append(condition := Condition(type=type, status=_TRUTH[holds]))
        if condition.status != _TRUTH[holds] or condition.last_transition_time is None:
            condition.last_transition_time = self.now().replace(microsecond=0)
        condition.status, condition.reason, condition.message = _TRUTH[holds], reason, message
        condition.observed_generation = resource.metadata.generation

    def event(self, reason: str, message: str, *, warning: bool = False) -> None:
        """Add a Kubernetes Event to the object. Events are best effort, and dropped under load."""
        self._scope.notices.append(Notice(_text(reason), _text(message), bool(warning)))

    def log(self, message: object) -> None:
        """Add a message to this reconcile's log line, and to its entry in the history."""
        self._scope.remarks.append(_text(message))

    async def _get(
        self, place: Json, fresh: bool = False, wanted: Json | None = None
    ) -> Json | None:
        call = calls.read("get", fresh=fresh, wanted=wanted, **place)
        return cast(Json | None, await self._scope.perform(call))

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

    async def _prune(self, kinds: Sequence[type[Resource]]) -> None:
        if failure := self._scope.first_failure:
            self.log(f"pruned nothing, since {failure} has failed")
            return
        for kind in kinds:
            for child in await self._children(kind):
                place = self._place_of(child, "delete")
                # The cache rules most out. A deletion needs the API server's own word.
                if await self._is_unwanted(child) and await self._was_ensured(place, fresh=True):
                    await self.delete(child)

    async def _is_unwanted(self, child: Resource) -> bool:
        place = self._place_of(child, "delete")
        is_spared = tuple(place.values()) in self._scope.ensured or self._scope.first_failure
        return not (is_spared or child.metadata.deletion_timestamp) and await self._was_ensured(
            place
        )

    async def _was_ensured(self, place: Json, fresh: bool = False) -> bool:
        found = await self._get(place | {"by": self._manager}, fresh)
        return bool(found and children.was_ensured(found, self._pending.object.metadata.uid))

    async def _answer(self, call: calls.Call) -> Json:
        return cast(Json, clone(await self._scope.perform(call)))

    @property
    def _manager(self) -> str:
        return children.field_manager(self._scope.controller.name)

    def _owns(self, kind: type[Resource]) -> bool:
        return any(each.__kind__ == kind.__kind__ for each in self._scope.controller.owns)

    def _owner_for(self, kind: type[Resource], place: Json) -> Resource | None:
        if not self._owns(kind):
            return None
        owner: Resource = self._pending.object
        if owner.metadata.namespace not in ("", place["namespace"]):
            raise PermanentError("a child must be in its owner's namespace", reason="InvalidChild")
        return owner

    def _require_owner_of(self, kind: type[Resource]) -> Resource:
        if not self._owns(kind):
            raise self._undeclared(f"has no children of the kind {kind.__name__}", "it to owns=")
        return cast(Resource, self._pending.object)

    def _subresource(self, other: Resource, name: str) -> Json:
        kind = type(other)
        if not self._scope.controller.allows_subresource(kind.__kind__, name):
            remedy = f"subresources={{{kind.__name__}: [{name!r}]}}"
            raise self._undeclared(f"may not use the {name} of a {kind.__name__}", remedy)
        return self._place_of(other, "get") | {"subresource": name}

    def _place_of(self, other: Resource, verb: str) -> Json:
        return self._place(type(other), other.metadata.name, other.metadata.namespace, verb)

    def _place(self, kind: type[Resource], name: str, namespace: str | None, verb: str) -> Json:
        if not kind.__kind__.namespaced:
            namespace = ""
        elif not (namespace := namespace or self._pending.object.metadata.namespace):
            self._scope.note_failure(f"a call on {kind.__name__} {name}")
            raise PermanentError(f"say which namespace {name} is in", reason="NoNamespace")
        resource = self._path(kind, verb)
        return {"resource": resource, "namespace": _name(namespace), "name": _name(name)}

    def _path(self, kind: type[Resource], verb: str) -> str:
        if not self._scope.controller.allows(verb, kind.__kind__):
            where = "reads=" if verb in ("get", "list") else "owns= or writes="
            raise self._undeclared(f"may not {verb} {kind.__name__}", f"it to {where}")
        return kind.__kind__.path

    def _undeclared(self, problem: str, addition: str) -> ReconcileError:
        self._scope.note_failure("a call on an undeclared kind")
        return ReconcileError(
            f"controller {self._scope.controller.name} {problem}: add {addition} in Controller()",
            reason="UndeclaredKind",
        )

    @property
    def _pending(self) -> PendingChanges[Any]:
        if self._scope.pending is None:
            raise TypeError("a periodic task has no object of its own to change")
        return self._scope.pending


def _only_for(other: Resource, patch: Json) -> Json:
    return sendable(patch | {"metadata": patch.get("metadata", {}) | {"uid": other.metadata.uid}})


def _is_controlled_by(owner: Resource, child: Resource) -> bool:
    references = child.metadata.owner_references
    return any(each.get("controller") and each["uid"] == owner.metadata.uid for each in references)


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


def _name(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"a name must be text, and not {type(value).__name__}")
    return encodable(value)
