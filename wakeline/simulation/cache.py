"""A worker's cache, as far as a reconcile can tell: it may lag behind what others have written.

It keeps the promises of `sources/cached_cluster.py`. It never lags behind the
controller's own writes or its fresh reads, and a kind that is only owned has just the children.
"""

from typing import Any

from wakeline._internal.calls import kubernetes
from wakeline._internal.calls.kubernetes import Get, KubernetesRequest, ListObjects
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

    async def send(self, request: KubernetesRequest) -> Any:
        if isinstance(request, Get):
            return await self._get(request)
        if isinstance(request, ListObjects):
            return await self._list(request)
        return await kubernetes.send(self._cluster, request)

    async def _get(self, request: Get) -> Json | None:
        resource, at = request.resource, (self._cluster.name, Place(*request.place))
        if at in self._behind and not request.fresh:
            old = self._behind[at]
            if old and (resource in self._watched or self._is_child(resource, old)):
                return self._cluster.as_seen_by(request.by, old)
            if old is None and resource in self._watched and not request.by:
                return None
        self._behind.pop(at, None)
        return await self._cluster.get(*request.place, request.by)

    async def _list(self, request: ListObjects) -> list[Json]:
        resource, namespace, fields = request.resource, request.namespace, request.fields
        behind = {
            place: old
            for (cluster, place), old in self._behind.items()
            if (cluster, place.resource) == (self._cluster.name, resource)
            if namespace in ("", place.namespace)
        }
        is_of_children = resource in self._owned and children.LABEL in request.selector
        selector = children.without_the_label(request).selector
        if behind and not request.fresh and (is_of_children or resource in self._watched):
            seen = {x: old for x, old in (self._cluster.storage.objects | behind).items() if old}
            return select(seen, resource, namespace, selector, fields)
        for place in behind:
            del self._behind[self._cluster.name, place]
        return await self._cluster.list_objects(resource, namespace, selector, fields)

    def _is_child(self, resource: str, document: Json) -> bool:
        return resource in self._owned and children.LABEL in document["metadata"].get("labels", ())
