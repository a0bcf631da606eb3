"""Writes of ours that a restore of the cluster has undone, before the watcher saw them.

The object is then back at the version that the log has, so no event comes. The worker would go on
with the state that it wrote, and find nothing to do.
"""

import time
from collections.abc import Iterator

from wakeline._internal.objects.identity import Key
from wakeline.events.envelope import Change, Event
from wakeline.kube.clusters import Clusters
from wakeline_reconciler.sharding.partition import Partition
from wakeline_reconciler.sources.looking import keep_looking
from wakeline_reconciler.sources.object_cache import Cached
from wakeline_reconciler.sources.sources import Sources

_LOOK_EVERY = 10


async def look_for(partition: Partition, sources: Sources, clusters: Clusters) -> None:
    def awaited() -> Iterator[tuple[Key, str]]:
        """The oldest echo of each object that has one to come."""
        return ((x.key, x.echoes[0]) for x in sources.cache.in_partition(partition) if x.echoes)

    def is_awaited(echo: tuple[Key, str]) -> bool:
        cached = sources.cache.by_key.get(echo[0])
        return cached is not None and bool(cached.echoes)

    await keep_looking(
        awaited,
        is_awaited,
        lambda echo: _look_at(sources.cache.by_key[echo[0]], sources, clusters),
        every=_LOOK_EVERY,
        first_after=_LOOK_EVERY / 2,
    )


async def _look_at(cached: Cached, sources: Sources, clusters: Clusters) -> None:
    key, written = cached.key, cached.version
    if (cluster := clusters.present.get(key.cluster)) is None:
        return
    found = await cluster.get(sources.controller.kind.path, key.namespace, key.name)
    if found is None or not cached.echoes or cached.version != written:
        return
    uid, version = found["metadata"]["uid"], found["metadata"]["resourceVersion"]
    if (uid, version) == (cached.uid, cached.logged_version):  # The log brings any other state.
        event = Event(Change.UPDATE, key, uid, version, time.time(), found)
        sources.own_kind.go_back(cached, event.packed())
