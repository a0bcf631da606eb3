"""Everything that a controller may ask of the outside."""

import asyncio
import builtins
import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, Literal, TypeVar, cast

import orjson
from pydantic import BaseModel, ValidationError

from wakeline._internal import calls, children, declarations, rules
from wakeline._internal.documents import Json, sendable, trimmed
from wakeline._internal.operations import proxy_class
from wakeline._internal.pending_changes import PendingChanges, decode
from wakeline._internal.redaction import Redactor
from wakeline._internal.scope import Notice, Scope
from wakeline.errors import PermanentError, ReconcileError, encodable, scrubber
from wakeline.resource import Condition, Metadata, Resource, Status

S = TypeVar("S")
K = TypeVar("K", bound=Resource)

_LABEL = re.compile(r"[A-Za-z0-9._/-]*")
_BETWEEN_PAUSES = 200
"""Items of a list that are decoded before the other keys get a turn."""
_TRUTH: dict[bool | None, Literal["True", "False", "Unknown"]] = {
    True: "True",
    False: "False",
    None: "Unknown",
}


class Context:
    """A reconcile's way to the clock, its state, Kubernetes and its services."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def now(self) -> datetime:
        """The time at which this reconcile began, in UTC."""
        return self._scope.now

    @property
    def state(self) -> Json:
        """A JSON dictionary for this object alone, stored after each reconcile, failed or not.

        The store may be lost, so keep nothing here that cannot be found out again.
        """
        return self._scope.state

    @property
    def settings(self) -> Mapping[str, Any]:
        """The settings that the controller was given."""
        return self._scope.settings

    @property
    def installation(self) -> str:
        """The name that tells this installation's log, rows and servers from another's."""
        return self._scope.installation

    async def cluster_id(self) -> str:
        """What tells the object's cluster from any other: the UID of `kube-system`."""
        return cast(str, await self._scope.backend.perform(calls.read("identity")))

    def service(self, service: Callable[..., S]) -> S:
        """One of the controller's services, by its class."""
        proxy: S = proxy_class(service)(self._scope.backend)
        return proxy

    async def get(self, kind: type[K], name: str, *, namespace: str | None = None) -> K | None:
        """`namespace` defaults to that of the object under reconcile."""
        document = await self._get(self._place(kind, name, namespace, "get"))
        return decode(kind, document) if document else None

    async def list(
        self, kind: type[K], *, namespace: str = "", labels: Mapping[str, str] | None = None
    ) -> builtins.list[K]:
        """In one namespace, or in all that are served. What does not fit the model is left out."""
        selector = ",".join(f"{name}={value}" for name, value in sorted((labels or {}).items()))
        if not all(_LABEL.fullmatch(text) for pair in (labels or {}).items() for text in pair):
            raise PermanentError(f"{labels!r} cannot be Kubernetes labels", reason="InvalidLabel")
        place = {"resource": self._path(kind, "list"), "namespace": _name(namespace)}
        call, found = calls.read("list_objects", **place, selector=selector), []
        for number, document in enumerate(await self._scope.backend.perform(call), start=1):
            if number % _BETWEEN_PAUSES == 0:
                await asyncio.sleep(0)
            try:
                found.append(decode(kind, document))
            except ValidationError:
                self.log(f"left out {kind.__name__} {document['metadata']['name']}: not valid")
        return found

    async def list_metadata(
        self, kind: type[Resource], *, namespace: str = ""
    ) -> builtins.list[Metadata]:
        """Only names and metadata, and never from the cache. The list is whole, or this raises."""
        resource = self._path(kind, "list")
        call = calls.read("list_metadata", resource=resource, namespace=_name(namespace))
        found = []
        for number, each in enumerate(await self._scope.backend.perform(call), start=1):
            found.append(Metadata.model_validate(each))
            if number % _BETWEEN_PAUSES == 0:
                await asyncio.sleep(0)
        return found

    async def ensure(self, child: K, *, adopt: bool = True) -> K:
        """Create the object, or make it so by server-side apply, and return it as it then is.

        A kind in `owns` gets the object under reconcile as its owner. Another owner's child is
        never touched; without `adopt`, nor is an object that has no owner.
        """
        kind, names = type(child), child.metadata
        place = self._place(kind, names.name, names.namespace or None, "create")
        owned = any(each.__kind__ == kind.__kind__ for each in self._scope.controller.owns)
        owner = self._pending.object if owned else None
        if owner and owner.metadata.namespace not in ("", place["namespace"]):
            raise PermanentError("a child must be in its owner's namespace", reason="InvalidChild")
        body = children.desired(child, place["namespace"], owner, self.installation)
        manager = f"wakeline-{self._scope.controller.name}"
        if existing := await self._get(place if rules.are_first() else place | {"by": manager}):
            holder = children.controller_of(existing)
            is_ours = bool(holder and owner and holder["uid"] == owner.metadata.uid)
            if not is_ours and (holder or (owned and not adopt)):
                whose = f"belongs to {holder['kind']} {holder['name']}" if holder else "exists"
                raise ReconcileError(f"{kind.__name__} {names.name} {whose}", reason="NameTaken")
            if children.is_applied(existing, body):
                return decode(kind, trimmed(existing))
            body["metadata"] |= {k: existing["metadata"][k] for k in ("uid", "resourceVersion")}
        call = calls.write("apply", **place, body=sendable(body), by=manager)
        return decode(kind, await self._scope.backend.perform(call))

    async def patch(self, other: K, patch: Json) -> K:
        """Merge-patch an object that was read. A successor of it is spared."""
        names = other.metadata
        place = self._place(type(other), names.name, names.namespace, "patch")
        patch = patch | {"metadata": patch.get("metadata", {}) | {"uid": names.uid}}
        call = calls.write("patch", **place, patch=sendable(patch))
        return decode(type(other), await self._scope.backend.perform(call))

    async def delete(self, other: Resource) -> None:
        """Delete an object that was read, unless it is gone already. A successor is spared."""
        names = other.metadata
        place = self._place(type(other), names.name, names.namespace, "delete")
        await self._scope.backend.perform(calls.write("delete", **place, uid=_name(names.uid)))

    @property
    def changed(self) -> bool:
        """Whether the object has changes that are not written yet."""
        return self._pending.changed

    async def save(self) -> None:
        """Write the object's changes now. Otherwise they are written when the reconcile returns."""
        await self._pending.save()

    def set_condition(self, type: str, holds: bool | None, reason: str, message: str = "") -> None:
        """Set a condition in the object's status. `None` means unknown."""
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
        """Add a remark to this reconcile's log line."""
        self._scope.remarks.append(_text(message))

    async def _get(self, place: Json) -> Json | None:
        return cast(Json | None, await self._scope.backend.perform(calls.read("get", **place)))

    def _place(self, kind: type[Resource], name: str, namespace: str | None, verb: str) -> Json:
        if not kind.__kind__.namespaced:
            namespace = ""
        elif not (namespace := namespace or self._pending.object.metadata.namespace):
            raise PermanentError(f"say which namespace {name} is in", reason="NoNamespace")
        resource = self._path(kind, verb)
        return {"resource": resource, "namespace": _name(namespace), "name": _name(name)}

    def _path(self, kind: type[Resource], verb: str) -> str:
        if not self._scope.controller.allows(verb, kind.__kind__):
            where = "reads=" if verb in ("get", "list") else "owns= or writes="
            raise ReconcileError(
                f"controller {self._scope.controller.name} may not {verb} {kind.__name__}: "
                f"add it to {where} in Controller()",
                reason="UndeclaredKind",
            )
        return kind.__kind__.path

    @property
    def _pending(self) -> PendingChanges[Any]:
        if self._scope.pending is None:
            raise TypeError("a periodic task has no object of its own to change")
        return self._scope.pending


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
