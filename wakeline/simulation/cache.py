"""A worker's cache, as far as a reconcile can tell: it may lag behind what others have written.

It keeps the promises of `reconciler/execution/cached_cluster.py`. It never lags behind the
controller's own writes or its fresh reads, and a kind that is only owned has just the children.
"""

from collections.abc import Mapping
from typing import Any

from wakeline._internal.objects.documents import Json
from wakeline._internal.reconciling import children
from wakeline.controller import Controller
from wakeline.simulation.apiserver.cluster import MemoryCluster, select
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.log import SimulatedLog


class LaggingCache:
    def __init__(self, controller: Controller[Any], cluster: MemoryCluster, log: SimulatedLog):
        self._cluster = cluster
        self._behind = log.behind
        self._owned = {each.__kind__.path for each in controller.owns}
        self._watched = {each.resource.__kind__.path for each in controller.watched}

    def __getattr__(self, verb: str) -> Any:
        return getattr(self._cluster, verb)

    async def get(
        self, resource: str, namespace: str, name: str, by: str = "", *, fresh: bool = False
    ) -> Json | None:
        at = self._cluster.name, Place(resource, namespace, name)
        if at in self._behind and not fresh:
            old = self._behind[at]
            if old and (resource in self._watched or self._is_child(resource, old)):
                return self._cluster.as_seen_by(by, old)
            if old is None and resource in self._watched and not by:
                return None
        self._behind.pop(at, None)
        return await self._cluster.get(resource, namespace, name, by)

    async def list_objects(
        self,
        resource: str,
        namespace: str,
        selector: str,
        fields: Mapping[str, str] | None = None,
        *,
        fresh: bool = False,
    ) -> list[Json]:
        behind = {
            place: old
            for (cluster, place), old in self._behind.items()
            if (cluster, place.resource) == (self._cluster.name, resource)
            if namespace in ("", place.namespace)
        }
        is_of_children = resource in self._owned and children.LABEL in selector
        if children.asks_for_children(selector, fields):
            selector = ""
        if behind and not fresh and (is_of_children or resource in self._watched):
            seen = {x: old for x, old in (self._cluster.storage.objects | behind).items() if old}
            return select(seen, resource, namespace, selector, fields)
        for place in behind:
            del self._behind[self._cluster.name, place]
        return await self._cluster.list_objects(resource, namespace, selector, fields)

    def _is_child(self, resource: str, document: Json) -> bool:
        return resource in self._owned and children.LABEL in document["metadata"].get("labels", ())
