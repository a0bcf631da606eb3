"""Writes of ours that a restore of the cluster has undone, before the watcher saw them.

The object is then back at the version that the log has, so no event comes. The worker would go on
with the state that it wrote, and find nothing to do.
"""

import asyncio
import time
from contextlib import suppress

from wakeline._internal.objects.identity import Key
from wakeline._internal.support.backoff import Backoff
from wakeline.errors import ApiError
from wakeline.events.envelope import Change, Event
from wakeline.kube.clusters import Clusters
from wakeline_reconciler.sharding.partition import Partition
from wakeline_reconciler.sources.object_cache import Cached
from wakeline_reconciler.sources.sources import Sources

_LOOK_EVERY = 10
_LOOK_AGAIN = Backoff(first=_LOOK_EVERY, cap=120)
_BETWEEN_READS = 1
"""For each partition, so that an outage of the watcher does not cost a read of every object."""


async def look_for(partition: Partition, sources: Sources, clusters: Clusters) -> None:
    # By the oldest echo that is awaited: how often it was looked at, and when the next look is due.
    looked: dict[tuple[Key, str], tuple[int, float]] = {}
    while True:
        await asyncio.sleep(_LOOK_EVERY)
        awaited = {
            (x.key, x.echoes[0]): x for x in sources.cache.in_partition(partition) if x.echoes
        }
        first_look = 0, time.monotonic() + _LOOK_EVERY / 2
        looked = {echo: looked.get(echo, first_look) for echo in awaited}
        for echo, cached in awaited.items():
            looks, due = looked[echo]
            if cached.echoes and due <= time.monotonic():
                with suppress(ApiError):
                    await _look_at(cached, sources, clusters)
                    looked[echo] = looks + 1, time.monotonic() + _LOOK_AGAIN.delay(looks + 1)
                await asyncio.sleep(_BETWEEN_READS)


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
