"""What has happened to a kind since the watcher's checkpoint, from a short watch of our own.

A key's last worker may have written what the log has yet to bring. A list would show that too, at
a cost that goes by the size of the kind. This costs as much as the log lags.
"""

import time
from dataclasses import dataclass
from typing import NamedTuple

from wakeline._internal.objects.documents import Json, trimmed
from wakeline._internal.objects.identity import Key, Kind
from wakeline.errors import ApiError
from wakeline.events.envelope import Checkpoint
from wakeline.kube import wire
from wakeline.kube.cluster import Cluster

_WATCH_FOR = 1
"""The least that the API server allows."""
_SILENCE = 0.5
"""The cluster's version counts the changes of every kind. A quiet one shows that it has no more."""
_MOST_OBJECTS = 20_000


class Changed(NamedTuple):
    document: Json
    is_gone: bool


@dataclass(frozen=True)
class RecentChanges:
    began: float
    """Every change before this time is here, or in the log. It is by the monotonic clock."""
    objects: dict[Key, Changed]


def is_before(one: str, other: str) -> bool:
    """Of two resourceVersions. They are decimal numbers, without leading zeros."""
    return (len(one), one) < (len(other), other)


async def read(cluster: Cluster, kind: Kind, after: Checkpoint, began: float) -> RecentChanges:
    version, objects = str(after.version), dict[Key, Changed]()
    now = await cluster.version_now(kind.path, after.namespace or "default" * kind.namespaced)
    if not now.isdecimal() or is_before(now, version):
        raise ApiError("its resourceVersion does not follow the log's, as after a restore")
    while is_before(version, now):
        watch = cluster.watch(kind.path, after.namespace, after.selector, version, _WATCH_FOR)
        async with watch as changes:
            heard_at = time.monotonic()
            async for change in changes:
                document = change["object"]
                if change["type"] == "ERROR":
                    raise wire.from_status(document)
                version = document["metadata"]["resourceVersion"]
                if change["type"] != "BOOKMARK":
                    key = Key.of_object(cluster.name, kind, document)
                    objects[key] = Changed(trimmed(document), change["type"] == "DELETED")
                    heard_at = time.monotonic()
                if len(objects) > _MOST_OBJECTS:
                    raise ApiError("the log is too far behind")
                if not is_before(version, now):
                    break
        if time.monotonic() - heard_at >= _SILENCE:
            break
    return RecentChanges(began, objects)
