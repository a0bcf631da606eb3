"""An API server in memory, with only what a controller's calls can observe.

It has versions, generations, finalizers, status subresources, the defaults of custom resources and
the collection of owned objects. It validates nothing. One conformance suite runs on it and on a
real one.
"""

import uuid
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cache
from itertools import count
from typing import Any

from wakeline._internal import crd, field_paths, selectors
from wakeline._internal.documents import Json, clone, patched
from wakeline.errors import ApiError, Conflict, NameInUse
from wakeline.events.envelope import Change
from wakeline.resource import Resource
from wakeline.schema import Scale

Place = tuple[str, str, str]
"""A resource's path, a namespace and a name."""

_OF_A_SCALE = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp")
_SERVERS_OWN = ("uid", "name", "namespace", "creationTimestamp", "deletionTimestamp", "generation")


class MemoryCluster:
    def __init__(
        self,
        name: str,
        resources: Mapping[str, type[Resource]],
        clock: Callable[[], float],
        changed: Callable[[Change, type[Resource], Json], None] = lambda *change: None,
    ) -> None:
        self.name, self._resources, self._clock, self._changed = name, resources, clock, changed
        self.objects: dict[Place, Json] = {}
        self.version = 0
        self._incarnations: dict[Place, int] = {}
        self._applied: dict[tuple[str, str], Json] = {}

    async def identity(self) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_DNS, self.name))

    read_identity = identity

    async def get(self, resource: str, namespace: str, name: str, by: str = "") -> Json | None:
        """It keeps no `managedFields`. With `by`, it only says if that manager has none."""
        document = clone(self.objects.get((resource, namespace, name)))
        if document and by and (document["metadata"]["uid"], by) not in self._applied:
            document["metadata"]["managedFields"] = []
        return document

    async def list_objects(
        self, resource: str, namespace: str, selector: str, fields: Mapping[str, str] | None = None
    ) -> list[Json]:
        return [
            clone(document)
            for (path, home, _), document in sorted(self.objects.items())
            if path == resource and namespace in ("", home)
            if selectors.matches(selectors.parse(selector), document["metadata"].get("labels"))
            if field_paths.has_values(document, fields or {})
        ]

    async def list_metadata(self, resource: str, namespace: str) -> list[Json]:
        return [each["metadata"] for each in await self.list_objects(resource, namespace, "")]

    async def create(self, resource: str, namespace: str, body: Json, by: str = "") -> Json:
        if not body["metadata"].get("name"):
            body = patched(body, {"metadata": {"name": self._new_name(resource, namespace, body)}})
        if (place := (resource, namespace, body["metadata"]["name"])) in self.objects:
            raise NameInUse(f"{place[2]} already exists")
        kind = self._resources[resource].__kind__
        self._incarnations[place] = self._incarnations.get(place, 0) + 1
        seed = f"{self.name}{place}{self._incarnations[place]}"
        metadata = {"uid": str(uuid.uuid5(uuid.NAMESPACE_DNS, seed)), "generation": 1}
        metadata |= {"creationTimestamp": self._now(), "namespace": namespace or None}
        head = {"apiVersion": kind.api_version, "kind": kind.name, "status": None}
        return self._store(place, patched(patched({}, body), head | {"metadata": metadata}))

    async def patch(self, resource: str, namespace: str, name: str, patch: Json) -> Json:
        before = self._require(place := (resource, namespace, name), patch)
        after = patched(before, {k: v for k, v in patch.items() if k != "status"})
        old, new = before["metadata"], after["metadata"]
        if "deletionTimestamp" in old and {*new.get("finalizers", ())} - {*old["finalizers"]}:
            raise ApiError("no finalizer can be added to an object being deleted", status=422)
        after["metadata"] = new | {name: old[name] for name in _SERVERS_OWN if name in old}
        return self._store(place, after)

    async def patch_status(self, resource: str, namespace: str, name: str, patch: Json) -> Json:
        before = self._require(place := (resource, namespace, name), patch)
        return self._store(place, patched(before, {"status": patch.get("status", {})}))

    async def get_subresource(
        self, resource: str, namespace: str, name: str, subresource: str
    ) -> Json:
        document = clone(self._require((resource, namespace, name), {}))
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
        change = patch.get("spec", {}).get("replicas")
        for step in reversed(field_paths.steps(self._scale(resource, subresource).spec)):
            change = {step: change}
        await self.patch(resource, namespace, name, change | {"metadata": patch["metadata"]})
        return await self.get_subresource(resource, namespace, name, subresource)

    async def create_subresource(
        self, resource: str, namespace: str, name: str, subresource: str, body: Json
    ) -> Json:
        if subresource != "eviction":
            raise _not_simulated(subresource)
        self._require(place := (resource, namespace, name), {})
        self._delete(place)
        return {"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Success"}

    async def apply(self, resource: str, namespace: str, name: str, body: Json, by: str) -> Json:
        """What this manager set last time and leaves out now is removed. Lists count as a whole."""
        if (before := self.objects.get((resource, namespace, name))) is None:
            if "uid" in body["metadata"]:
                raise Conflict("the object is gone")
            after = await self.create(resource, namespace, body)
        else:
            dropped = _dropped(self._applied.get((before["metadata"]["uid"], by), {}), body)
            after = await self.patch(resource, namespace, name, _overlaid(dropped, body))
        self._applied[after["metadata"]["uid"], by] = body
        return after

    async def delete(self, resource: str, namespace: str, name: str, uid: str) -> None:
        document = self.objects.get(place := (resource, namespace, name))
        if document and document["metadata"]["uid"] == uid:
            self._delete(place)

    def _new_name(self, resource: str, namespace: str, body: Json) -> str:
        """The same in every run, so that two runs can be compared."""
        names = (f"{body['metadata']['generateName']}{number:05}" for number in count(1))
        return next(name for name in names if (resource, namespace, name) not in self._incarnations)

    def _scale(self, resource: str, subresource: str) -> Scale:
        if subresource != "scale":
            raise _not_simulated(subresource)
        return self._resources[resource].__scale__ or Scale()

    def _delete(self, place: Place) -> None:
        metadata = self.objects[place]["metadata"]
        if not metadata.get("finalizers"):
            self._erase(place)
        elif "deletionTimestamp" not in metadata:
            marks = {"deletionTimestamp": self._now(), "deletionGracePeriodSeconds": 0}
            marks["generation"] = metadata["generation"] + 1
            self._store(place, patched(self.objects[place], {"metadata": marks}))

    def _require(self, place: Place, patch: Json) -> Json:
        if (document := self.objects.get(place)) is None:
            raise ApiError(f"{place[2]} not found", status=404)
        conditions, actual = patch.get("metadata", {}), document["metadata"]
        if (
            conditions.get("resourceVersion", actual["resourceVersion"])
            != actual["resourceVersion"]
        ):
            raise Conflict("the object has been modified")
        if conditions.get("uid", actual["uid"]) != actual["uid"]:
            raise ApiError("metadata.uid cannot change", status=422)
        return document

    def _store(self, place: Place, document: Json) -> Json:
        document, before = clone(document), self.objects.get(place)
        _fill_defaults(document, _schema(self._resources[place[0]]))
        metadata = document["metadata"]
        for name in [name for name, value in metadata.items() if value in ([], {})]:
            del metadata[name]
        if "deletionTimestamp" in metadata and "finalizers" not in metadata:
            self._erase(place)
        elif document != before:
            if before and _content(before) != _content(document):
                metadata["generation"] += 1
            self.objects[place] = self._announce(
                Change.UPDATE if before else Change.ADD, place, document
            )
        return clone(document)

    def _erase(self, place: Place) -> None:
        uid = self._announce(Change.DELETE, place, self.objects.pop(place))["metadata"]["uid"]
        for child, document in list(self.objects.items()):
            owners = [owner["uid"] for owner in document["metadata"].get("ownerReferences", ())]
            if owners == [uid] and child in self.objects:
                self._delete(child)

    def _announce(self, change: Change, place: Place, document: Json) -> Json:
        self.version += 1
        document["metadata"]["resourceVersion"] = str(self.version)
        self._changed(change, self._resources[place[0]], clone(document))
        return document

    def _now(self) -> str:
        return datetime.fromtimestamp(self._clock(), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _not_simulated(subresource: str) -> ApiError:
    return ApiError(f"a simulation has no subresource {subresource}", status=404)


def _content(document: Json) -> Json:
    return {name: part for name, part in document.items() if name not in ("metadata", "status")}


def _dropped(before: Json, after: Json) -> Json:
    """A merge patch that removes the leaves which only `before` has."""
    return {
        name: _dropped(old, after.get(name) or {}) if isinstance(old, dict) else None
        for name, old in before.items()
        if isinstance(old, dict) or name not in after
        if name not in ("uid", "resourceVersion")
    }


def _overlaid(patch: Json, body: Json) -> Json:
    both = (name for name in patch if isinstance(body.get(name), dict) and patch[name] is not None)
    return patch | body | {name: _overlaid(patch[name], body[name]) for name in both}


@cache
def _schema(resource: type[Resource]) -> Json:
    if resource.__external__:
        return {}
    return dict(crd.definition(resource)["spec"]["versions"][0]["schema"]["openAPIV3Schema"])


def _fill_defaults(value: Any, schema: Json) -> None:
    if isinstance(value, list):
        for item in value:
            _fill_defaults(item, schema.get("items", {}))
    elif isinstance(value, dict):
        for name, field in schema.get("properties", {}).items():
            if name not in value and "default" in field:
                value[name] = clone(field["default"])
            _fill_defaults(value.get(name), field)
