"""The verbs of the API server in memory: the same that `kube/cluster.py` sends to a real one."""

import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar, cast

from wakeline._internal.objects import field_paths, selectors
from wakeline._internal.objects.documents import Json, clone, patched
from wakeline._internal.serving.admission import scaled
from wakeline.controller import Controller
from wakeline.errors import ApiError, Conflict, NameInUse, PermanentError
from wakeline.kinds import ConfigMap, Namespace, Pod, Secret
from wakeline.resource import Resource
from wakeline.schema import Scale
from wakeline.simulation.apiserver import ownership, schemas
from wakeline.simulation.apiserver.admission import Admission, Checks
from wakeline.simulation.apiserver.builtin_defaults import NAMESPACE_LABEL
from wakeline.simulation.apiserver.ownership import Owners
from wakeline.simulation.apiserver.served_kind import ServedKind, served
from wakeline.simulation.apiserver.storage import NAMESPACES, Place, Storage

Write = TypeVar("Write", bound=Callable[..., Awaitable[Json]])

ALWAYS_SERVED: dict[str, type[Resource]] = {
    each.__kind__.path: each
    for each in (
        Namespace,
        Pod,
        ConfigMap,
        Secret,
        Resource.untyped("v1", "PersistentVolumeClaim"),
        Resource.untyped("apps/v1", "ReplicaSet"),
    )
}
"""Workloads need these, whether or not a controller does."""

_OF_A_SCALE = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp")
_SERVERS_OWN = (
    *("name", "namespace", "uid", "resourceVersion", "generation", "managedFields"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
)


class _Overtaken(Exception):
    """The object has changed while a webhook was reading."""


def _again_if_overtaken(write: Write) -> Write:
    """As the API server does. A write with a resourceVersion then ends in a conflict."""

    async def until_done(*args: Any, **kwargs: Any) -> Json:
        while True:
            with suppress(_Overtaken):
                return await write(*args, **kwargs)

    return cast(Write, until_done)


class MemoryCluster:
    def __init__(
        self,
        name: str,
        resources: Mapping[str, type[Resource]],
        clock: Callable[[], float],
        controllers: Sequence[Controller[Any]] = (),
        luck: int = 0,
    ) -> None:
        """The webhooks of `controllers` are called. `luck` is as for `Storage`."""
        self.name = name
        self.resources = ALWAYS_SERVED | dict(resources)
        self.storage = Storage(name, clock, luck)
        self.admission = Admission(controllers, self)
        self.first_generations: dict[Place, int] = {}
        """For the objects that are to begin as if they had been edited."""
        self._owners: dict[str, Owners] = {}
        """By UID."""

    def add_namespace(self, name: str) -> None:
        place = Place(NAMESPACES, "", name)
        metadata = self.storage.new_metadata(place) | {"labels": {NAMESPACE_LABEL: name}}
        head = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
        rest = {"spec": {"finalizers": ["kubernetes"]}, "status": {"phase": "Active"}}
        self.storage.put(place, head | rest)

    async def identity(self) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_DNS, self.name))

    read_identity = identity

    async def get(self, resource: str, namespace: str, name: str, by: str = "") -> Json | None:
        document = self.storage.objects.get(_place(resource, namespace, name))
        return self.as_seen_by(by, document) if document else None

    def as_seen_by(self, manager: str, document: Json) -> Json:
        """A copy. If a manager is named, it has that one's entry of `managedFields`."""
        document = clone(document)
        if manager:
            owned = self._owners.get(document["metadata"]["uid"], {}).get(manager)
            entries = [{"fieldsV1": ownership.as_fields_v1(owned)}] if owned else []
            document["metadata"]["managedFields"] = entries
        return document

    async def list_objects(
        self, resource: str, namespace: str, selector: str, fields: Mapping[str, str] | None = None
    ) -> list[Json]:
        return select(self.storage.objects, resource, namespace, selector, fields)

    async def list_metadata(self, resource: str, namespace: str) -> list[Json]:
        return [each["metadata"] for each in await self.list_objects(resource, namespace, "")]

    async def create(
        self, resource: str, namespace: str, body: Json, by: str = "", checks: Checks = Checks.USUAL
    ) -> Json:
        """With `by`, an unknown field is an error."""
        kind = self._served(resource)
        document = self.admission.decode(kind, body, Checks.STRICT if by else checks, status=400)
        name, prefix = (document["metadata"].get(each) for each in ("name", "generateName"))
        if not (name or prefix):
            raise ApiError("metadata.name or metadata.generateName is required", status=422)
        place = Place(
            resource, namespace, name or self.storage.new_name(resource, namespace, prefix)
        )
        return await self._write(place, None, document, checks, is_named=bool(name))

    @_again_if_overtaken
    async def patch(
        self, resource: str, namespace: str, name: str, patch: Json, checks: Checks = Checks.USUAL
    ) -> Json:
        before = self._require(place := _place(resource, namespace, name), patch)
        kind = self._served(resource)
        document = self.admission.decode(kind, patched(before, patch), checks, 422, before)
        return await self._write(place, before, document, checks)

    async def patch_status(
        self, resource: str, namespace: str, name: str, patch: Json, checks: Checks = Checks.USUAL
    ) -> Json:
        if not (kind := self._served(resource)).has_status:
            raise ApiError(f"a {kind.kind.name} has no status", status=404)
        before = self._require(place := _place(resource, namespace, name), patch)
        wanted = patched(before, {"status": patch.get("status", {})})
        document = self.admission.decode(kind, wanted, checks, 422, before)
        document = await self.admission.admit(kind, document, before, checks, is_status=True)
        return clone(self.storage.put(place, document))

    @_again_if_overtaken
    async def apply(self, resource: str, namespace: str, name: str, body: Json, by: str) -> Json:
        kind, place = self._served(resource), _place(resource, namespace, name)
        if before := self.storage.objects.get(place):
            self._require(place, body)
        elif "uid" in body["metadata"]:
            raise Conflict("the object is gone")
        checked = self.admission.decode(kind, body, Checks.STRICT, 422, before)
        wanted = schemas.pruned(body, kind.schema, unknown=[])  # Still with its empty fields.
        if repeated := schemas.repeated_keys(wanted, kind.schema):
            raise ApiError(f"{kind.kind.name} {name} cannot be applied: {repeated[0]}", status=422)
        known = self._owners.get(before["metadata"]["uid"], {}) if before else {}
        merged, owners = ownership.apply(known, before or {}, wanted, by, kind.schema)
        document = self.admission.decode(kind, merged, Checks.USUAL, 422, before or checked)
        return await self._write(place, before, document, Checks.USUAL, owners)

    async def delete(self, resource: str, namespace: str, name: str, uid: str) -> None:
        document = self.storage.objects.get(place := _place(resource, namespace, name))
        if document and document["metadata"]["uid"] == uid:
            await self.admission.admit_deletion(self._served(resource), document)
            self.storage.delete(place)

    async def get_subresource(
        self, resource: str, namespace: str, name: str, subresource: str
    ) -> Json:
        document = clone(self._require(_place(resource, namespace, name), {}))
        if subresource == "status":
            return document
        scale, names = self._scale(resource, subresource), document["metadata"]
        wanted, present = (field_paths.values_at(document, x) for x in (scale.spec, scale.status))
        return {
            "apiVersion": "autoscaling/v1",
            "kind": "Scale",
            "metadata": {name: names[name] for name in _OF_A_SCALE if name in names},
            "spec": {"replicas": int(*wanted)} if int(*wanted) else {},
            "status": {"replicas": int(*present)},
        }

    async def patch_subresource(
        self, resource: str, namespace: str, name: str, subresource: str, patch: Json
    ) -> Json:
        if subresource == "status":
            return await self.patch_status(resource, namespace, name, patch)
        replicas = (patch.get("spec") or {}).get("replicas") or 0
        change = scaled({}, self._scale(resource, subresource), replicas)
        await self.patch(resource, namespace, name, change | {"metadata": patch["metadata"]})
        return await self.get_subresource(resource, namespace, name, subresource)

    async def create_subresource(
        self, resource: str, namespace: str, name: str, subresource: str, body: Json
    ) -> Json:
        if subresource != "eviction":
            raise _not_simulated(subresource)
        self._require(place := _place(resource, namespace, name), {})
        self.storage.delete(place)
        return {"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Success"}

    async def _write(
        self,
        place: Place,
        before: Json | None,
        document: Json,
        checks: Checks,
        owners: Owners | None = None,
        *,
        is_named: bool = True,
    ) -> Json:
        """Create or update all but the status. `owners` are given by an apply."""
        kind = self._served(place.resource)
        if before is None:
            self._require_namespace(place.namespace)
        document = _with_servers_parts(kind, document, before or self._blank(kind, place))
        document = await self.admission.admit(kind, document, before, checks, False, is_named)
        metadata = document["metadata"]
        if before and self.storage.objects.get(place) is not before:
            raise _Overtaken
        if before is None and place in self.storage.objects:
            raise NameInUse(f"{kind.kind.name} {place.name} already exists")
        if before and "generation" in metadata and _intent(before) != _intent(document):
            metadata["generation"] += 1
        if owners is None:
            known = self._owners.get(metadata["uid"], {}) if before else {}
            owners = ownership.after_update(known, before, document, kind.schema)
        self._owners[metadata["uid"]] = owners
        return clone(self.storage.put(place, document))

    def _blank(self, kind: ServedKind, place: Place) -> Json:
        metadata = self.storage.new_metadata(place)
        if kind.has_generation:
            metadata["generation"] = self.first_generations.get(place, 1)
        return {"metadata": metadata} | ({"status": {}} if kind.is_built_in else {})

    def _served(self, resource: str) -> ServedKind:
        return served(self.resources[resource])

    def _scale(self, resource: str, subresource: str) -> Scale:
        if subresource != "scale":
            raise _not_simulated(subresource)
        return self.resources[resource].__scale__ or Scale()

    def _require(self, place: Place, patch: Json) -> Json:
        if (document := self.storage.objects.get(place)) is None:
            raise ApiError(f"{place.name} not found", status=404)
        conditions, actual = patch.get("metadata", {}), document["metadata"]
        version = conditions.get("resourceVersion") or actual["resourceVersion"]
        if version != actual["resourceVersion"]:
            raise Conflict("the object has been modified")
        if (conditions.get("uid") or actual["uid"]) != actual["uid"]:
            raise ApiError("metadata.uid cannot change", status=422)
        return document

    def _require_namespace(self, name: str) -> None:
        namespace = self.storage.objects.get(Place(NAMESPACES, "", name))
        if name and namespace is None:
            raise ApiError(f"the namespace {name} does not exist", status=404)
        if namespace and "deletionTimestamp" in namespace["metadata"]:
            raise ApiError(f"the namespace {name} is being deleted", status=403)


def select(
    objects: Mapping[Place, Json],
    resource: str,
    namespace: str,
    selector: str,
    fields: Mapping[str, str] | None,
) -> list[Json]:
    requirements = selectors.parse(selector)
    places = (x for x in objects if x.resource == resource and namespace in ("", x.namespace))
    return [
        clone(objects[place])
        for place in sorted(places)
        if selectors.matches(requirements, objects[place]["metadata"].get("labels"))
        if field_paths.has_values(objects[place], fields or {})
    ]


def _place(resource: str, namespace: str, name: str) -> Place:
    if name in ("", ".", "..") or "/" in name:  # As our client does, before it sends anything.
        raise PermanentError(f"{name!r} cannot be a Kubernetes name", reason="InvalidName")
    return Place(resource, namespace, name)


def _with_servers_parts(kind: ServedKind, document: Json, stored: Json) -> Json:
    """No request sets these."""
    metadata = {k: v for k, v in document["metadata"].items() if k not in _SERVERS_OWN}
    metadata |= {k: v for k, v in stored["metadata"].items() if k in _SERVERS_OWN}
    head = {"apiVersion": kind.kind.api_version, "kind": kind.kind.name, "metadata": metadata}
    result = document | head
    if kind.has_status:
        result.pop("status", None)
        if "status" in stored:
            result["status"] = clone(stored["status"])
    return result


def _intent(document: Json) -> Json:
    """A change of this moves the generation."""
    intent = {name: part for name, part in document.items() if name not in ("metadata", "status")}
    if (document["apiVersion"], document["kind"]) == ("apps/v1", "Deployment"):
        intent["annotations"] = document["metadata"].get("annotations")
    return intent


def _not_simulated(subresource: str) -> ApiError:
    return ApiError(f"a simulation has no subresource {subresource}", status=404)
