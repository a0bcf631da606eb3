"""Making an earlier operator's children ours, in place.

It stands below the record. A controller's code sees them as if `ensure` had made them.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any, Protocol

from msgspec.structs import replace

from wakeline._internal.calls.backend import Request
from wakeline._internal.calls.intents import Maker, Place
from wakeline._internal.calls.kubernetes import Delete, Get, ListObjects, Patch
from wakeline._internal.objects.documents import Json, field_of, precondition, trimmed
from wakeline._internal.objects.identity import Key
from wakeline._internal.reconciling import children, succession
from wakeline.controller import Controller
from wakeline.errors import ApiError
from wakeline_reconciler.execution.marking import Marking
from wakeline_store.types import LeaseLost


class Cluster(Protocol):
    """Only a real one has these. A simulation knows no earlier operator."""

    async def get_whole(self, resource: str, namespace: str, name: str) -> Json | None: ...
    def pages(
        self, resource: str, namespace: str, selector: str, *, metadata_only: bool
    ) -> AsyncIterator[Json]: ...


class Estate:
    """What one controller has yet to take. No log follows these, so each kind is listed once."""

    def __init__(
        self,
        controller: Controller[Any],
        installation: str,
        namespace: str,
        reach: Callable[[str], Cluster],
    ) -> None:
        assert controller.predecessor is not None
        self.managers = controller.predecessor.field_managers
        self.maker = Maker(installation, children.field_manager(controller.name))
        self.reach = reach
        self._controller = controller
        self._namespace = namespace
        self._places: dict[str, dict[str, list[Place]]] = {}
        """By cluster, and by the UID of their owner."""
        self._listing = defaultdict[str, asyncio.Lock](asyncio.Lock)

    async def children_in(self, cluster: str) -> dict[str, list[Place]]:
        async with self._listing[cluster]:
            if cluster not in self._places:
                self._places[cluster] = await self._list(cluster)
        return self._places[cluster]

    async def _list(self, cluster: str) -> dict[str, list[Place]]:
        found: dict[str, list[Place]] = {}
        for kind in (each.__kind__ for each in self._controller.owns):
            namespace = self._namespace if kind.namespaced else ""
            pages = self.reach(cluster).pages(
                kind.path, namespace, f"!{children.LABEL}", metadata_only=True
            )
            async for page in pages:
                for each in page["items"] or ():
                    key, owner = Key.of_object(cluster, kind, each), children.controller_of(each)
                    if owner and self._is_inherited(key, each):
                        found.setdefault(owner["uid"], []).append(
                            children.place_of(kind.path, each)
                        )
        return found

    def _is_inherited(self, key: Key, child: Json) -> bool:
        if children.owner_key(key, child, [self._controller.kind]) is None:
            return False
        return succession.is_inherited(child["metadata"], self.managers, self.maker)


class Heir:
    """For one reconcile."""

    def __init__(self, estate: Estate, cluster: str, marking: Marking, remarks: list[str]) -> None:
        self._estate = estate
        self._cluster = cluster
        self._marking = marking
        self._send = marking.send
        self._remarks = remarks
        self._owner_uid = ""
        self._unlabelled: list[Place] = []

    async def take_children_of(self, uid: str) -> None:
        estate, self._owner_uid = self._estate, uid
        self._unlabelled = (await estate.children_in(self._cluster)).get(uid, [])
        for place in self._unlabelled:
            if found := await self._child_at(place):
                change = succession.for_a_child(found["metadata"], estate.managers, estate.maker)
                await self._change(place, found, change)

    async def label_children(self) -> None:
        """After a success.

        The label puts a child into the log. Only now is it known which sensitive values the
        earlier operator may have copied into it.
        """
        label = {children.LABEL: self._estate.maker.installation}
        with suppress(ApiError, LeaseLost):  # The next reconcile finds them as this one did.
            for place in self._unlabelled:
                found = await self._child_at(place)
                if found and children.LABEL not in found["metadata"].get("labels", ()):
                    marks = self._marking.marks(place[0], trimmed(found))
                    await self._change(place, found, {"labels": label, "annotations": marks})
            (await self._estate.children_in(self._cluster)).pop(self._owner_uid, None)

    async def send(self, request: Request) -> Any:
        answer = await self._send(request)
        if isinstance(request, Delete) and request.place in self._unlabelled:
            self._remarks.append(f"deleted {request.resource.rpartition('/')[2]} {request.name}")
        if isinstance(request, ListObjects) and children.asks_for_children(request):
            return await self._with_unlabelled(request.resource, answer)
        is_someone_elses = field_of(answer, "metadata", "managedFields") == []
        if isinstance(request, Get) and request.wanted and is_someone_elses:
            return await self._take_for_ensure(request)
        return answer

    async def _with_unlabelled(self, resource: str, listed: list[Json]) -> list[Json]:
        by_place = {children.place_of(resource, each): each for each in listed}
        for place in (x for x in self._unlabelled if x[0] == resource and x not in by_place):
            if found := await self._child_at(place):
                by_place[place] = trimmed(found)
        return [by_place[place] for place in sorted(by_place)]

    async def _take_for_ensure(self, request: Get) -> Any:
        """It may have no owner, and so was not listed."""
        estate = self._estate
        if found := await estate.reach(self._cluster).get_whole(*request.place):
            wanted, metadata = request.wanted or {}, found["metadata"]
            change = succession.for_ensure(metadata, wanted, estate.managers, estate.maker)
            await self._change(request.place, found, change)
        return await self._send(replace(request, fresh=True))

    async def _child_at(self, place: Place) -> Json | None:
        found = await self._estate.reach(self._cluster).get_whole(*place)
        owner = found and children.controller_of(found)
        return found if owner and owner["uid"] == self._owner_uid else None

    async def _change(self, place: Place, found: Json, change: Json | None) -> None:
        if change:
            await self._send(Patch(*place, {"metadata": precondition(found) | change}))
            if (remark := f"took over {found['kind']} {place[2]}") not in self._remarks:
                self._remarks.append(remark)
