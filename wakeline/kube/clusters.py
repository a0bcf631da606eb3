"""The clusters that one installation serves, and the places where they are watched."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import DEFAULT_CLUSTER
from wakeline.errors import SetupError
from wakeline.kube import config
from wakeline.kube.cluster import Cluster


@dataclass(frozen=True)
class Source:
    """What one list or watch covers: a cluster, or a kcp shard with its many."""

    api: Cluster
    cluster_of: Callable[[Json], str]
    reach: Callable[[str], Cluster]
    members: frozenset[str] | None = None
    """A shard's logical clusters."""


class Clusters(Protocol):
    homes: Sequence[Cluster]
    """Where watchers hold their Leases."""
    is_kcp: bool

    @property
    def present(self) -> Mapping[str, Cluster]: ...

    @property
    def is_settled(self) -> bool:
        """Whether a cluster that is not present is known to be gone."""
        ...

    def sources(self, home: Cluster) -> Mapping[str, Source]:
        """What the holder of this home's Lease watches."""
        ...

    def reach(self, name: str) -> Cluster: ...

    async def run(self) -> None: ...

    async def aclose(self) -> None: ...


class Contexts:
    """A fixed set. Each is its own home, so that one being down costs no other its watcher."""

    is_kcp = False
    is_settled = True

    def __init__(
        self, kubeconfig: str | None, contexts: Sequence[str], *, waits: bool = True
    ) -> None:
        """A watcher or a worker passes `waits=False`. It has its own backoff, and must report."""
        names = list(dict.fromkeys(contexts))
        if len(names) > 1:
            found = {name: config.find(kubeconfig, name) for name in names}
        else:
            found = {DEFAULT_CLUSTER: config.find(kubeconfig, *names)}
        if len({access.server for access in found.values()}) < len(found):
            raise SetupError("two of the contexts name the same server: keep one --context for it")
        self.present = {name: Cluster(access, name, waits=waits) for name, access in found.items()}
        self.homes: Sequence[Cluster] = list(self.present.values())
        self._sources = {h.name: {h.name: _only(h)} for h in self.homes}

    def sources(self, home: Cluster) -> Mapping[str, Source]:
        return self._sources[home.name]

    def reach(self, name: str) -> Cluster:
        return self.present[name]

    async def run(self) -> None:
        await asyncio.Future()

    async def aclose(self) -> None:
        for cluster in self.homes:
            await cluster.aclose()


def _only(cluster: Cluster) -> Source:
    return Source(cluster, lambda document: cluster.name, lambda name: cluster)
