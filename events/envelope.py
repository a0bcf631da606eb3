"""What the log holds, and its msgpack encoding. docs/formats.md describes the fields."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, cast

import msgpack

from wakeline.documents import Json
from wakeline.identity import Key

FORMAT = 1


class UnreadableRecord(ValueError):
    """Not something that this version of Wakeline wrote."""


class Change(StrEnum):
    ADD = "add"
    UPDATE = "update"
    DELETE = "delete"
    LEAVE = "leave"
    """The object still exists, outside the watcher's namespace or selector."""


@dataclass(frozen=True, slots=True)
class Event:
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

    @property
    def gone(self) -> bool:
        return self.type in (Change.DELETE, Change.LEAVE)

    def to_fields(self) -> Json:
        return {
            "type": self.type.value,
            **self.key._asdict(),
            "uid": self.uid,
            "resourceVersion": self.version,
            "time": self.time,
            "inferred": self.inferred,
            "partial": self.partial,
            **({"shard": self.shard} if self.shard else {}),
            **({"trace": self.trace} if self.trace else {}),
            "object": self.object,
        }

    def pack(self) -> bytes:
        return pack(self.to_fields())

    @classmethod
    def unpack(cls, payload: bytes) -> "Event":
        fields = unpack(payload)
        try:
            return cls(
                Change(fields["type"]),
                Key.of(fields),
                fields["uid"],
                fields["resourceVersion"],
                fields["time"],
                fields["object"],
                fields.get("inferred", False),
                fields.get("partial", False),
                fields.get("shard", ""),
                fields.get("trace", ""),
            )
        except (KeyError, ValueError) as error:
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

    @staticmethod
    def scope_of(cluster_identity: str, namespace: str, selector: str) -> str:
        return f"{cluster_identity}/{namespace}?{selector}"

    @property
    def namespace(self) -> str:
        return self.scope.partition("?")[0].rpartition("/")[2]

    @property
    def selector(self) -> str:
        return self.scope.partition("?")[2]


def gap(time: float, what: str) -> Json:
    """A record that says that others are missing."""
    return {"record": "gap", "time": time, "what": what}


def left_out(time: float, why: str) -> Json:
    """In place of a record that the log has, and that a reader could not pass on."""
    return gap(time, f"a record is left out: {why}") | {"leftOut": True}


def pack(fields: Json) -> bytes:
    packed: bytes = msgpack.packb({"format": FORMAT, **fields})
    return packed


def unpack(payload: bytes) -> Json:
    try:
        fields: Any = msgpack.unpackb(payload)
        found = fields.pop("format")
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UnreadableRecord("not a Wakeline record") from None
    if found != FORMAT:
        raise UnreadableRecord(f"format {found!r} is not known here: upgrade Wakeline")
    return cast(Json, fields)
