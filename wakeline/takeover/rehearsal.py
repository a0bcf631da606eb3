"""One reconcile's requests, against a live cluster that they must not change.

A read is real. A write to another object is a dry run, so its result has the API server's defaults
and has passed its checks. The reconcile then reads that result back. A write of the object itself
is only worked out here, since its CRD is still the earlier operator's.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, assert_never

from wakeline._internal.calls import kubernetes, randomness
from wakeline._internal.calls.backend import Interruption, Request
from wakeline._internal.calls.intents import Maker, Place
from wakeline._internal.calls.kubernetes import (
    Apply,
    Create,
    CreateSubresource,
    Delete,
    Get,
    GetSubresource,
    Identity,
    ListMetadata,
    ListObjects,
    Patch,
    PatchStatus,
    PatchSubresource,
)
from wakeline._internal.calls.service_calls import ServiceCall
from wakeline._internal.objects import field_paths, managed_fields, selectors
from wakeline._internal.objects.documents import Json, field_of, merge_patch, patched, trimmed
from wakeline._internal.reconciling import applying, children, succession
from wakeline.controller import Controller
from wakeline.errors import ApiError, NameInUse
from wakeline.kube.cluster import as_seen_by
from wakeline.takeover.snapshot import Snapshot

_WITHIN = 60
_ROLLED_OUT = ("Deployment", "StatefulSet", "DaemonSet")
_UNSTORED = {"uid": "00000000-0000-4000-8000-000000000000", "resourceVersion": "0"}


class NeedsAnEffect(Interruption):
    """The reconcile cannot go on without the answer of a call that is not made."""


class Change(NamedTuple):
    before: Json | None
    after: Json | None

    @property
    def is_deletion(self) -> bool:
        return bool(self.before) and self.after is None

    @property
    def restarts_pods(self) -> bool:
        before, after = (field_of(each, "spec", "template") for each in self)
        is_workload = field_of(self.before, "kind") in _ROLLED_OUT
        return is_workload and after is not None and before != after


class Rehearsal:
    def __init__(
        self,
        controller: Controller[Any],
        snapshot: Snapshot,
        maker: Maker,
        document: Json,
        query: Callable[[ServiceCall], Awaitable[Any]],
    ) -> None:
        self._controller = controller
        self._managers = controller.predecessor.field_managers if controller.predecessor else ()
        self._snapshot, self._cluster = snapshot, snapshot.cluster
        self._maker = maker
        self._query = query
        self._uid = document["metadata"]["uid"]
        self.own_place = children.place_of(controller.kind.path, document)
        self.changes: dict[Place, Change] = {self.own_place: Change(document, document)}
        self.taken: dict[Place, Json] = {}
        """The objects that become ours."""
        self.effects: list[Request] = []
        """Those whose result is no object."""

    async def take_children(self) -> None:
        for kind in (each.__kind__ for each in self._controller.owns):
            for child in await self._snapshot.children(kind, self._uid):
                if succession.is_inherited(child["metadata"], self._managers, self._maker):
                    self.taken[children.place_of(kind.path, child)] = child

    async def send(self, request: Request) -> Any:
        async with asyncio.timeout(_WITHIN):
            if isinstance(request, randomness.Draw):
                return await randomness.answer(request, randomness.ENTROPY)
            if isinstance(request, ServiceCall):
                return await self._call(request)
            return await self._ask_kubernetes(request)

    async def _call(self, call: ServiceCall) -> Any:
        if not call.effect:
            return await self._query(call)
        self.effects.append(call)
        if not call.operation.result.is_always_none:
            raise NeedsAnEffect(call.title)
        return None

    async def _ask_kubernetes(self, request: kubernetes.KubernetesRequest) -> Any:
        match request:
            case Identity() | GetSubresource():
                return await kubernetes.send(self._cluster, request)
            case Get():
                return await self._get(request)
            case ListObjects():
                return await self._list(request)
            case ListMetadata():
                listed = await self._list(ListObjects(request.resource, request.namespace, ""))
                return [each["metadata"] for each in listed]
            case Create():
                return await self._create(request)
            case Apply():
                return await self._apply(request)
            case Patch():
                return await self._patch(request.place, request.patch)
            case PatchStatus() | PatchSubresource(subresource="status"):
                status = {"status": request.patch.get("status", {})}
                return await self._patch(request.place, status, is_tried=False)
            case Delete():
                if found := await self._current(request.place):
                    self._note(request.place, found, None)
                return None
            case PatchSubresource() | CreateSubresource():
                self.effects.append(request)
                raise NeedsAnEffect(f"{request.subresource} of {request.name}")
            case _:
                assert_never(request)

    async def _get(self, request: Get) -> Json | None:
        if (found := await self._current(request.place)) is None:
            return None
        metadata, change = found["metadata"], None
        if request.wanted and not as_seen_by(request.by, found)["metadata"]["managedFields"]:
            change = succession.for_ensure(metadata, request.wanted, self._managers, self._maker)
        elif request.place in self.taken:
            change = succession.for_a_child(metadata, self._managers, self._maker)
        if change:
            self.taken.setdefault(request.place, found)
        return as_seen_by(request.by, patched(found, {"metadata": change or {}}))

    async def _list(self, request: ListObjects) -> list[Json]:
        kind = self._controller.resources[request.resource].__kind__
        if children.asks_for_children(request):
            found = await self._snapshot.children(kind, request.fields[children.BY_OWNER])
        else:
            found = await self._snapshot.all(kind, request.namespace)
        by_place: dict[Place, Json | None] = {
            children.place_of(kind.path, each): each for each in found
        }
        by_place |= {at: each.after for at, each in self.changes.items() if at[0] == kind.path}
        requirements = selectors.parse(request.selector)
        return [
            trimmed(each)
            for place, each in sorted(by_place.items())
            if each and (not kind.namespaced or request.namespace in ("", place[1]))
            if field_paths.has_values(each, request.fields)
            if selectors.matches(requirements, self._labels(place, each))
        ]

    def _labels(self, place: Place, document: Json) -> dict[str, str]:
        labels: dict[str, str] = document["metadata"].get("labels") or {}
        if place in self.taken or children.LABEL in labels:
            return labels | {children.LABEL: self._maker.installation}
        return labels

    async def _create(self, request: Create) -> Json:
        names = request.body["metadata"]
        name = names.get("name") or f"{names['generateName']}{len(self.changes):05}"
        place = request.resource, request.namespace, name
        if await self._current(place):
            raise NameInUse(f"{request.body['kind']} {name} already exists")
        made = patched(request.body, {"metadata": {"name": name}})
        if not self._is_in_a_new_namespace(place):
            made = await self._cluster.create(*place[:2], made, request.by, dry_run=True)
        return self._note_written(place, None, patched(made, {"metadata": _UNSTORED}))

    async def _apply(self, request: Apply) -> Json:
        place, found = request.place, await self._current(request.place)
        if found is None:
            return await self._create(Create(*place[:2], request.body, request.by))
        # No dry run of the apply itself would do: the earlier operator still has its fields.
        first, body = applying.plan(request.existing or found, request.body)
        managers = [request.by, *(self._managers if place in self.taken else ())]
        entries = found["metadata"].get("managedFields") or []
        ours = [
            x for x in managed_fields.entries_of(found["metadata"]) if x.get("manager") in managers
        ]
        trees = map(managed_fields.union, (ours, [each for each in entries if each not in ours]))
        wanted = managed_fields.after_apply(patched(found, first), _unconditional(body), *trees)
        return await self._patch(place, merge_patch(found, wanted))

    async def _patch(self, place: Place, patch: Json, *, is_tried: bool = True) -> Json:
        if (found := await self._current(place)) is None:
            raise ApiError(f"{place[2]} not found", status=404)
        patch = _unconditional(patch)
        if is_tried and place not in self.changes:
            return self._note_written(place, found, await self._cluster.try_patch(*place, patch))
        return self._note_written(place, found, patched(found, patch))

    async def _current(self, place: Place) -> Json | None:
        if place in self.changes:
            return self.changes[place].after
        return await self._cluster.get_whole(*place)

    def _is_in_a_new_namespace(self, place: Place) -> bool:
        change = self.changes.get(("v1/namespaces", "", place[1]))
        return change is not None and change.before is None

    def _note_written(self, place: Place, before: Json | None, after: Json) -> Json:
        self._note(place, before, after)
        return trimmed(after)

    def _note(self, place: Place, before: Json | None, after: Json | None) -> None:
        self.changes[place] = Change(self.changes.get(place, Change(before, None)).before, after)


def _unconditional(patch: Json) -> Json:
    """The live object may change while it is looked at."""
    metadata = {k: v for k, v in patch.get("metadata", {}).items() if k not in _UNSTORED}
    return patch | {"metadata": metadata}
