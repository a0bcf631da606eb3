"""What the store holds, and how it can refuse. Replay needs these, and no database."""

from typing import NamedTuple

import msgspec

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key


class StoreUnavailable(Exception):
    """The transaction failed, or gave no answer. In the second case it may still commit."""


class EarlierWorkers(Exception):
    """Workers of an earlier version still use the store, so it cannot be migrated yet."""


class LeaseLost(Exception):
    """The buckets may be another worker's by now."""


class Row(msgspec.Struct, frozen=True):
    key: Key
    uid: str
    attempts: int = 0
    """Failures since the last success."""
    due: float | None = None
    """When the retry or the timer fires, in seconds since 1970."""
    error: str | None = None
    version: str = ""
    """The resourceVersion that failed. Any other deserves a try at once."""
    state: Json = msgspec.field(default_factory=dict)

    @property
    def blank(self) -> bool:
        """A blank row is not stored."""
        return not (self.attempts or self.state) and self.due is None


class Lease(NamedTuple):
    controller: str
    buckets: range
    holder: str
    token: str
    """Random rather than counted, so that a restored store can never issue it again."""
