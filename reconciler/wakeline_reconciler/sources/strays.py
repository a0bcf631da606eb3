"""Objects that have a row, and that the log does not follow: only the API server knows of them.

One that was deleted while the log was lost has no tombstone, and its row must go. One that left
the watcher's selector still has our finalizer, and must be cleaned up when it is deleted.
"""

import time

from wakeline._internal.objects.identity import TASK, Key
from wakeline.events.envelope import Change, Event
from wakeline.kube.clusters import Clusters
from wakeline_reconciler.sharding.partition import Partition
from wakeline_reconciler.sources.looking import keep_looking
from wakeline_reconciler.sources.sources import Sources

_LOOK_EVERY = 5


async def look_after(
    partition: Partition, sources: Sources, clusters: Clusters, namespace: str
) -> None:
    await keep_looking(
        lambda: (each for each in sources.cache.strays(partition) if each[0].is_within(namespace)),
        lambda stray: sources.cache.is_stray(*stray),
        lambda stray: _look_at(*stray, partition, sources, clusters),
        every=_LOOK_EVERY,
    )


async def _look_at(
    key: Key, uid: str, partition: Partition, sources: Sources, clusters: Clusters
) -> None:
    controller = sources.controller
    cluster, found = clusters.present.get(key.cluster), None
    if cluster is None and not clusters.is_settled:
        return
    if cluster and key.kind != TASK:
        found = await cluster.get(controller.kind.path, key.namespace, key.name)
    if not sources.cache.is_stray(key, uid):
        return
    if found is None or found["metadata"]["uid"] != uid:
        sources.own_kind.drop_stray(partition, key, uid)
        return
    metadata = found["metadata"]
    if "deletionTimestamp" in metadata and controller.holds(metadata.get("finalizers", ())):
        event = Event(Change.UPDATE, key, uid, metadata["resourceVersion"], time.time(), found)
        sources.own_kind.take_stray(partition, event.packed())
