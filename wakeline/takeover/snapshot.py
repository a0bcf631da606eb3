"""A cluster's objects, whole. Each kind is listed once, however many objects ask for it."""

from collections import defaultdict

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Kind
from wakeline._internal.reconciling import children
from wakeline.kube.cluster import Cluster, head_of_items


class Snapshot:
    def __init__(self, cluster: Cluster, namespace: str) -> None:
        """`namespace` is the only one that is looked at, if any."""
        self.cluster = cluster
        self._namespace = namespace
        self._lists: dict[tuple[str, str, str], list[Json]] = {}
        self._by_owner: dict[str, dict[str, list[Json]]] = {}

    async def all(self, kind: Kind, namespace: str = "", selector: str = "") -> list[Json]:
        namespace = (namespace or self._namespace) if kind.namespaced else ""
        if (asked := (kind.path, namespace, selector)) not in self._lists:
            self._lists[asked] = [
                head_of_items(page) | each
                async for page in self.cluster.pages(*asked)
                for each in page["items"] or ()
            ]
        return self._lists[asked]

    async def children(self, kind: Kind, owner_uid: str) -> list[Json]:
        if kind.path not in self._by_owner:
            by_owner = defaultdict[str, list[Json]](list)
            for each in await self.all(kind):
                if owner := children.controller_of(each):
                    by_owner[owner["uid"]].append(each)
            self._by_owner[kind.path] = by_owner
        return self._by_owner[kind.path].get(owner_uid, [])
