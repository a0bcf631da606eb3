"""Objects that have a row, and that the log does not follow: only the API server knows of them.

One that was deleted while the log was lost has no tombstone, and its row must go. One that left
the watcher's selector still has our finalizer, and must be cleaned up when it is deleted.
"""

import asyncio
import time
from contextlib import suppress

from wakeline._internal.objects.identity import TASK, Key
from wakeline._internal.support.backoff import Backoff
from wakeline.errors import ApiError
from wakeline.events.envelope import Change, Event
from wakeline.kube.clusters import Clusters
from wakeline_reconciler.sharding.partition import Partition
from wakeline_reconciler.sources.sources import Sources

_LOOK_EVERY = 5
_LOOK_AGAIN = Backoff(first=_LOOK_EVERY, cap=120)
_BETWEEN_READS = 1
"""For each partition, so that a lost log does not cost a read of every object at once."""


async def look_after(
    partition: Partition, sources: Sources, clusters: Clusters, namespace: str
) -> None:
    # By UID: how often it was looked at, and when the next look is due.
    looked: dict[str, tuple[int, float]] = {}
    while True:
        await asyncio.sleep(_LOOK_EVERY)
        strays = sources.cache.strays(partition)
        looked = {uid: looked[uid] for _, uid in strays if uid in looked}
        for key, uid in strays:
            looks, due = looked.get(uid, (0, 0))
            is_due = key.is_within(namespace) and due <= time.monotonic()
            if is_due and sources.cache.is_stray(key, uid):  # The log may have brought it by now.
                with suppress(ApiError):
                    await _look_at(key, uid, partition, sources, clusters)
                    looked[uid] = looks + 1, time.monotonic() + _LOOK_AGAIN.delay(looks + 1)
                await asyncio.sleep(_BETWEEN_READS)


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
    if "deletionTimestamp" in metadata and controller.finalizer in metadata.get("finalizers", ()):
        event = Event(Change.UPDATE, key, uid, metadata["resourceVersion"], time.time(), found)
        sources.own_kind.take_stray(partition, event.packed())
