"""One controller's requests to one cluster, with its owned and watched kinds read from caches.

The cache answers only what it is sure of, so a read means the same with it as without. Each answer
of the API server's goes back into it, which is how a reconcile sees its own writes.
"""

import asyncio
from collections.abc import Awaitable, Mapping
from functools import partial
from typing import Any, assert_never

from wakeline._internal.calls import kubernetes
from wakeline._internal.calls.kubernetes import (
    Apply,
    Create,
    CreateSubresource,
    Delete,
    Get,
    GetSubresource,
    Identity,
    KubernetesRequest,
    ListMetadata,
    ListObjects,
    Patch,
    PatchStatus,
    PatchSubresource,
)
from wakeline._internal.objects import selectors
from wakeline._internal.objects.documents import Json, trimmed
from wakeline._internal.objects.identity import Key
from wakeline._internal.reconciling import children
from wakeline.controller import Controller
from wakeline.errors import ApiError, Conflict
from wakeline.kube.cluster import Cluster
from wakeline_reconciler.sources.kind_cache import ASK
from wakeline_reconciler.sources.kind_reader import KindReader
from wakeline_reconciler.sources.kind_view import KindView
from wakeline_reconciler.sources.object_index import Query

_BETWEEN_PAUSES = 200
_MOST_GETS = 8
"""A list that is in doubt about more objects than this is asked of the API server instead."""
_LISTED_FOR_A_GET = 20
"""Unless the kind has so many objects that the gets cost less."""


class CachedCluster:
    """For the reconciles of one partition."""

    def __init__(
        self,
        controller: Controller[Any],
        cluster: Cluster,
        views: Mapping[KindReader, KindView],
        since: float,
    ) -> None:
        """`since` is when the partition was taken over, by the monotonic clock."""
        self._cluster = cluster
        self._kinds = {
            reader.kind.path: _CachedKind(controller, cluster, reader, view, since)
            for reader, view in views.items()
        }

    async def send(self, request: KubernetesRequest) -> Any:
        kind = None if isinstance(request, Identity) else self._kinds.get(request.resource)
        if kind is None:
            return await kubernetes.send(self._cluster, request)
        match request:
            case ListObjects():
                return await kind.list_objects(request)
            case Get():
                return await kind.get(request)
            case Identity() | ListMetadata() | GetSubresource():
                return await kubernetes.send(self._cluster, request)
            case Create():
                name = request.body["metadata"].get("name")
                answer = kubernetes.send(self._cluster, request)
                return await kind.write(request.namespace, name, answer)
            case Apply():
                applied = self._cluster.apply(
                    *request.place, request.body, request.by, with_managed_fields=True
                )
                return trimmed(await kind.write(request.namespace, request.name, applied))
            case Patch() | PatchStatus():
                answer = kubernetes.send(self._cluster, request)
                return await kind.write(request.namespace, request.name, answer)
            case Delete() | PatchSubresource() | CreateSubresource():
                # The answer does not tell what has become of the object. A finalizer may hold it.
                uid = request.uid if isinstance(request, Delete) else ""
                try:
                    return await kubernetes.send(self._cluster, request)
                finally:
                    kind.doubt(request.namespace, request.name, uid, may_match_more=not uid)
            case _:
                assert_never(request)


class _CachedKind:
    def __init__(
        self,
        controller: Controller[Any],
        cluster: Cluster,
        reader: KindReader,
        view: KindView,
        since: float,
    ) -> None:
        self._cluster = cluster
        self._reader = reader
        self._view = view
        self._cache = view.cache
        self._kind = reader.kind
        self._owner_kind = controller.kind
        self._manager = children.field_manager(controller.name)
        self._trusted_scope = partial(reader.trusted_scope, view, cluster.name, since)

    async def get(self, request: Get) -> Json | None:
        key, with_managed_fields = self._key(request.namespace, request.name), bool(request.by)
        scope = None if request.fresh else await self._trusted_scope()
        if scope and key.is_within(scope.namespace):
            found = self._cache.get(key, with_managed_fields=with_managed_fields)
            if isinstance(found, dict):
                return found
            # `ensure` must not take over an object that someone else has only just made.
            if (
                found is None
                and self._view.is_whole
                and not (scope.selector or with_managed_fields)
            ):
                return None
        answer = await self._ask(key)
        return answer if answer is None or with_managed_fields else trimmed(answer)

    async def list_objects(self, request: ListObjects) -> list[Json]:
        namespace, selector, fields = request.namespace, request.selector, request.fields
        if children.asks_for_children(request):
            await self._take_back_strays(namespace, selector.partition("=")[2])
            followed = self._reader.scopes.get(self._cluster.name)
            selector = selector if followed and followed.selector else ""
        requirements = selectors.parse(selector)
        namespace = self._key(namespace, "").namespace
        query = Query(self._cluster.name, namespace, requirements, tuple(fields.items()))
        may_be_cached = not request.fresh and (self._view.is_whole or request.is_of_own_children)
        scope = await self._trusted_scope() if may_be_cached else None
        if scope and _covers(scope, query):
            found = self._cache.find(query)
            most_gets = max(_MOST_GETS, len(self._cache) // _LISTED_FOR_A_GET)
            if sum(each is ASK for each in found.values()) <= most_gets:
                return await self._completed(found, query)
        listed = await self._ask_for_all(query._replace(fields=()), selector)
        return [trimmed(each) for each in listed if query.matches(each)]

    async def write(self, namespace: str, name: str | None, request: Awaitable[Json]) -> Json:
        with self._cache.request() as crossed:
            try:
                answer = await request
            except BaseException as error:
                # It may have landed, or the cache may be behind. Not so for a refused generateName.
                may_have_landed = not isinstance(error, ApiError) or error.transient
                if name or may_have_landed:
                    is_behind = isinstance(error, Conflict)
                    self.doubt(namespace, name, may_match_more=may_have_landed or is_behind)
                raise
            self._reader.hear(
                self._view, self._key(namespace, answer["metadata"]["name"]), answer, crossed
            )
        return answer

    def doubt(
        self, namespace: str, name: str | None, uid: str = "", *, may_match_more: bool
    ) -> None:
        if not name:
            self._view.doubt()
            return
        key, cache = self._key(namespace, name), self._cache
        is_gone_already = bool(uid) and not cache.has(key)
        scope = self._reader.scopes.get(key.cluster)
        if scope and key.is_within(scope.namespace) and not is_gone_already:
            cache.doubt(key, uid, may_match_more=may_match_more)

    async def _take_back_strays(self, namespace: str, installation: str) -> None:
        """A child is labelled again, so that the log follows it again."""
        strays = self._view.strays
        for keys in [strays.get(namespace, set())] if namespace else list(strays.values()):
            for key in sorted(each for each in keys if each.cluster == self._cluster.name):
                place = self._kind.path, key.namespace, key.name
                found = await self._cluster.get(*place)
                is_child = found and children.owner_key(key, found, [self._owner_kind])
                if found and is_child and children.LABEL not in found["metadata"].get("labels", ()):
                    change = {
                        "uid": found["metadata"]["uid"],
                        "labels": {children.LABEL: installation},
                    }
                    request = self._cluster.patch(*place, {"metadata": change})
                    await self.write(key.namespace, key.name, request)
                keys.discard(key)

    async def _completed(self, found: Mapping[Key, Any], query: Query) -> list[Json]:
        documents = []
        for key, document in found.items():
            if document is not ASK:
                documents.append(document)
            elif (answer := await self._ask(key)) and query.matches(answer):
                documents.append(trimmed(answer))
        return documents

    async def _ask(self, key: Key) -> Json | None:
        with self._cache.request() as crossed:
            path = self._kind.path
            answer = await self._cluster.get(path, key.namespace, key.name, self._manager)
            self._reader.hear(self._view, key, answer, crossed)
        return answer

    async def _ask_for_all(self, query: Query, selector: str) -> list[Json]:
        cache = self._cache
        with cache.request() as crossed:
            listed = await self._cluster.list_objects(
                self._kind.path, query.namespace, selector, by=self._manager
            )
            answers = {Key.of_object(query.cluster, self._kind, each): each for each in listed}
            for number, (key, answer) in enumerate(answers.items(), start=1):
                self._reader.hear(self._view, key, answer, crossed)
                if number % _BETWEEN_PAUSES == 0:
                    await asyncio.sleep(0)
            scope = self._reader.scopes.get(query.cluster)
            missing = cache.keys(query) - answers.keys()
            for key in (each for each in missing if scope and each.is_within(scope.namespace)):
                if query == scope:
                    self._reader.hear(self._view, key, None, crossed)
                elif _would_list(query, cache.get(key)):
                    # It may be gone, or only have other labels.
                    cache.doubt(key, may_match_more=False)
        return listed

    def _key(self, namespace: str, name: str) -> Key:
        kind = self._kind
        # Discovery knows better than a model that has guessed its scope.
        served = self._cluster.discovery.of(kind.group, kind.plural)
        namespace = namespace if served is None or served.namespaced else ""
        return Key(self._cluster.name, kind.group, kind.name, namespace, name)


def _covers(scope: Query, query: Query) -> bool:
    is_within = scope.namespace in ("", query.namespace)
    return is_within and selectors.implies(query.selector, scope.selector)


def _would_list(query: Query, document: object) -> bool:
    return isinstance(document, dict) and query.matches(document)
