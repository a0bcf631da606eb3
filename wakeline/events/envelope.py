"""What the log holds, and its msgpack encoding. docs/reference/formats.md describes the fields."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Generic, Literal, TypeVar, cast

import msgpack
import msgspec
from msgspec.structs import replace

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key

T = TypeVar("T")

FORMAT: Literal[1] = 1

_JOURNAL_FORMAT = 3
_FORMATS = (FORMAT, 2, _JOURNAL_FORMAT)
"""Those that `unpack` reads. Only the journal has had later ones than the first."""
_COMPRESSED_FROM = 64 * 1024
_MAX_INFLATED = 8 * 2**20


class UnreadableRecord(ValueError):
    """Not something that this version of Wakeline wrote."""


class Change(StrEnum):
    ADD = "add"
    UPDATE = "update"
    DELETE = "delete"
    LEAVE = "leave"
    """The object still exists, outside the watcher's namespace or selector."""
    MOVE = "move"
    """It has gone to another bucket. Only a copy has this type, so no history shows it."""


_GONE = (Change.DELETE, Change.LEAVE, Change.MOVE)


class Event(msgspec.Struct, frozen=True):
    type: Change
    key: Key
    uid: str
    version: str
    """The resourceVersion. Compare it for equality only: a restore rewinds it."""
    time: float
    object: Json
    inferred: bool = False
    """The watcher did not see this deletion: it found the object missing."""
    partial: bool = False
    """`object` is incomplete, so a reconcile must read it from the API server."""
    shard: str = ""
    """Under kcp, the shard that it came from."""
    trace: str = ""
    """The W3C traceparent of its publishing, if that was traced."""
    applied: dict[str, bytes] | None = None
    """By each of our field managers, its entries of `managedFields` as JSON. `None` is unknown."""
    is_copy: bool = False
    """It is for the holder of its bucket alone. Another subject has the object's own event."""

    @property
    def gone(self) -> bool:
        return self.type in _GONE

    @property
    def is_abridged(self) -> bool:
        """`object` has no more than it takes to find it."""
        return self.partial and self.object.keys() <= {"apiVersion", "kind", "metadata"}

    def is_in(self, api_version: str) -> bool:
        """Not if it is from before an upgrade to another version of its kind."""
        return bool(self.object.get("apiVersion", api_version) == api_version)

    def for_version(self, api_version: str) -> "Event":
        """Of an object in another version, only the metadata can be read as it is."""
        if self.is_in(api_version):
            return self
        return replace(self, object={"metadata": self.object["metadata"]}, partial=True)

    def to_fields(self) -> Json:
        fields: Json = msgspec.to_builtins(self._stored())
        del fields["format"]
        return fields

    def pack(self) -> bytes:
        return _encode(self._stored())

    def packed(self) -> "PackedEvent":
        return PackedEvent(self.type, self.key, self.uid, self.version, self.shard, self.pack())

    @classmethod
    def unpack(cls, payload: bytes) -> "Event":
        stored = _decode(_WHOLE, payload)
        return cls(
            stored.type,
            stored.key,
            stored.uid,
            stored.version,
            stored.time,
            stored.object,
            stored.inferred,
            stored.partial,
            stored.shard,
            stored.trace,
            stored.applied,
            stored.is_copy,
        )

    def _stored(self) -> "_Stored[Json]":
        cluster, group, kind, namespace, name = self.key
        return _Stored(
            format=FORMAT,
            type=self.type,
            cluster=cluster,
            group=group,
            kind=kind,
            namespace=namespace,
            name=name,
            uid=self.uid,
            version=self.version,
            time=self.time,
            inferred=self.inferred,
            partial=self.partial,
            shard=self.shard,
            trace=self.trace,
            applied=self.applied,
            is_copy=self.is_copy,
            object=self.object,
        )


class PackedEvent(msgspec.Struct, frozen=True):
    """An event whose object is still bytes. Most events are echoes, and never need more."""

    type: Change
    key: Key
    uid: str
    version: str
    shard: str
    payload: bytes

    @property
    def gone(self) -> bool:
        return self.type in _GONE

    @classmethod
    def of(cls, payload: bytes) -> "PackedEvent":
        stored = _decode(_HEADER_ONLY, payload)
        return cls(stored.type, stored.key, stored.uid, stored.version, stored.shard, payload)

    def unpack(self) -> Event:
        return Event.unpack(self.payload)


class _Stored(msgspec.Struct, Generic[T], kw_only=True, omit_defaults=True):
    """An event's fields, as the log has them."""

    format: Literal[1]
    type: Change
    cluster: str
    group: str
    kind: str
    namespace: str
    name: str
    uid: str
    version: str = msgspec.field(name="resourceVersion")
    time: float
    inferred: bool
    partial: bool
    shard: str = ""
    trace: str = ""
    applied: dict[str, bytes] | None = None
    is_copy: bool = msgspec.field(name="copy", default=False)
    object: T

    @property
    def key(self) -> Key:
        return Key(self.cluster, self.group, self.kind, self.namespace, self.name)


class _SkippedMap(msgspec.Struct):
    pass


class _SkippedObject(msgspec.Struct):
    metadata: _SkippedMap


_WHOLE = msgspec.msgpack.Decoder(_Stored[Json])
_HEADER_ONLY = msgspec.msgpack.Decoder(_Stored[_SkippedObject])
_RAW_OBJECT = msgspec.msgpack.Decoder(_Stored[msgspec.Raw])
_encode = msgspec.msgpack.Encoder().encode


def object_digest(payload: bytes) -> int:
    """Of a packed event's object alone. It means nothing to another process."""
    return hash(bytes(_decode(_RAW_OBJECT, payload).object))


def _decode(decoder: msgspec.msgpack.Decoder[T], payload: bytes) -> T:
    try:
        return decoder.decode(payload)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        unpack(payload)  # It has the better words for what is no record of ours, or a newer one.
        raise UnreadableRecord(f"not an event: {error}") from None


@dataclass(frozen=True)
class Checkpoint:
    """How far the log has followed one kind.

    With a `version`, the log is in sync up to there. Without, it marks a gap, and `gap` says why.
    """

    scope: str
    time: float
    version: str | None = None
    gap: str | None = None
    owners: Sequence[str] | None = None
    """The kinds whose buckets have their children of this kind. `None` in one of format 1."""

    @staticmethod
    def scope_of(cluster_identity: str, namespace: str, selector: str) -> str:
        return f"{cluster_identity}/{namespace}?{selector}"

    @property
    def namespace(self) -> str:
        return self.scope.partition("?")[0].rpartition("/")[2]

    @property
    def selector(self) -> str:
        return self.scope.partition("?")[2]


def pack(fields: Json) -> bytes:
    return _encode({"format": FORMAT, **fields})


def pack_compactly(fields: Json) -> bytes:
    """For the journal. A reconcile of many children has a large record, which repeats itself."""
    payload = _encode({"format": _JOURNAL_FORMAT, **fields})
    if _COMPRESSED_FROM <= len(payload) <= _MAX_INFLATED:
        return _encode({"format": _JOURNAL_FORMAT, "zlib": zlib.compress(payload)})
    return payload


def unpack(payload: bytes) -> Json:
    try:
        fields: Any = msgpack.unpackb(payload)
        if fields["format"] in _FORMATS and "zlib" in fields:
            fields = msgpack.unpackb(zlib.decompressobj().decompress(fields["zlib"], _MAX_INFLATED))
        found = fields.pop("format")
    except (ValueError, KeyError, TypeError, AttributeError, zlib.error):
        raise UnreadableRecord("not a Wakeline record") from None
    if found not in _FORMATS:
        raise UnreadableRecord(f"format {found!r} is not known here: upgrade Wakeline")
    return cast(Json, fields)


def as_record(payload: bytes) -> Json | None:
    """A message of the log or the journal, as an export has it. `None` if it adds nothing."""
    record = {"record": "event"} | unpack(payload)
    record.pop("applied", None)
    return None if record.get("copy") else record
