"""What the log says of each object, and which events bring it up to date. No I/O."""

from collections.abc import Callable

import msgspec
import orjson
from msgspec.structs import replace

from wakeline._internal.objects import managed_fields
from wakeline._internal.objects.documents import Json, trimmed
from wakeline._internal.objects.identity import Key
from wakeline._internal.reconciling import children
from wakeline.events.envelope import Change, Event, object_digest
from wakeline_watcher.subscriptions import Subscription

_MAX_OWNER = 2048
_OUTDATED = "0"
"""No object has this resourceVersion."""
_IDENTITY = (
    "name",
    "namespace",
    "uid",
    "resourceVersion",
    "generation",
    "deletionTimestamp",
)


class _Known(msgspec.Struct, frozen=True, gc=False):
    uid: str
    version: str
    digest: int | None
    """`None` if the log holds a part of the object only."""
    size: int
    """Of its message."""


class Index:
    def __init__(self, subscription: Subscription, cluster_of: Callable[[Json], str], shard: str):
        self._kind, self._cluster_of, self.shard = subscription.kind, cluster_of, shard
        self._managers = subscription.managers
        self.live: dict[Key, _Known] = {}

    def key_of(self, document: Json) -> Key:
        return Key.of_object(self._cluster_of(document), self._kind, document)

    def note(self, event: Event, payload: bytes) -> None:
        """The log now holds this event."""
        if event.gone or event.shard != self.shard:
            self.live.pop(event.key, None)
        else:
            digest = None if event.partial else object_digest(payload)
            # After an upgrade to another version of the kind, each object is published anew.
            version = event.version if event.is_in(self._kind.api_version) else _OUTDATED
            self.live[event.key.interned()] = _Known(event.uid, version, digest, len(payload))

    def frees_room(self, event: Event, size: int) -> bool:
        """Whether the log will need no more room for the object, once its history is trimmed."""
        # An object with a finalizer goes only after a worker has heard of its deletion.
        if event.gone or "deletionTimestamp" in event.object["metadata"]:
            return True
        known = self.live.get(event.key)
        return known is not None and size <= known.size

    def present(self, document: Json, now: float) -> list[Event]:
        """The events that an object's present state adds to the log: none, if it is there."""
        event = self._event(Change.ADD, document, now)
        if (known := self.live.get(event.key)) is None:
            return [event]
        if known.uid != event.uid:
            return [self.missing(event.key, Change.DELETE, now), event]
        # After a restore of the cluster, a version can come again with other contents.
        if known.version == event.version and known.digest in (None, object_digest(event.pack())):
            return []
        return [replace(event, type=Change.UPDATE)]

    def departed(self, document: Json, change: Change, now: float) -> list[Event]:
        """The events for an object that a watch saw go."""
        event = self._event(change, document, now)
        if (known := self.live.get(event.key)) is None:
            return []
        return [event] if known.uid == event.uid else [self.missing(event.key, Change.DELETE, now)]

    def missing(self, key: Key, change: Change, now: float) -> Event:
        """The tombstone of an object that went while nobody watched."""
        known = self.live[key]
        metadata = {"name": key.name, "namespace": key.namespace, "uid": known.uid}
        stub = self._typed({"metadata": metadata})
        return Event(
            change,
            key,
            known.uid,
            known.version,
            now,
            stub,
            inferred=True,
            partial=True,
            shard=self.shard,
        )

    def _event(self, change: Change, document: Json, now: float) -> Event:
        metadata = document["metadata"]
        uid, version = metadata["uid"], metadata["resourceVersion"]
        key = self.key_of(document)
        logged, applied = self._typed(trimmed(document)), self._applied(metadata)
        return Event(change, key, uid, version, now, logged, shard=self.shard, applied=applied)

    def _applied(self, metadata: Json) -> dict[str, bytes] | None:
        """With this, `ensure` can tell from the log alone that a child is as it was left."""
        if not self._managers:
            return None
        entries = ((each, managed_fields.applied_by(each, metadata)) for each in self._managers)
        return {manager: orjson.dumps(ours) for manager, ours in entries}

    def _typed(self, document: Json) -> Json:
        """The items of a list of a built-in kind do not say what they are."""
        return {"apiVersion": self._kind.api_version, "kind": self._kind.name, **document}


def abridged(event: Event) -> Event:
    """For an object that is too large for a message: enough to find it by."""
    metadata = {k: v for k, v in event.object["metadata"].items() if k in _IDENTITY}
    if (owner := children.controller_of(event.object)) and len(str(owner)) < _MAX_OWNER:
        metadata["ownerReferences"] = [owner]
    stub = {name: event.object[name] for name in ("apiVersion", "kind")} | {"metadata": metadata}
    return replace(event, object=stub, partial=True, applied=None)
