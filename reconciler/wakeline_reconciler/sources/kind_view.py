"""A cache of one kind, with which objects belong in it and how far it can be trusted. No I/O.

A watched kind has one view, of all its objects. A kind that is only owned has one for each
partition, with the children of that partition's objects.
"""

import math
import time
from collections.abc import Awaitable, Callable

from wakeline._internal.objects.buckets import bucket_of
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key
from wakeline._internal.reconciling import children
from wakeline.events.envelope import Change, Event
from wakeline_reconciler.sources.kind_cache import KindCache
from wakeline_reconciler.sources.recent_changes import RecentChanges, is_before
from wakeline_reconciler.sources.related_kind import RelatedKind


class KindView:
    def __init__(self, related: RelatedKind, buckets: range | None = None) -> None:
        """`buckets` are those of the owners whose children it has. `None` is the whole kind."""
        self.related = related
        self.is_whole = buckets is None
        self._buckets = buckets
        self.cache = KindCache(related.manager, has_labels=self.is_whole)
        self.strays: dict[str, set[Key]] = {}
        """By namespace, the children that have left the log, as by losing their label."""
        self.until_at_the_end: Callable[[], Awaitable[None]] | None = None
        """Of the reader that keeps it up to date. `None` while there is none."""
        self.doubted_at = time.monotonic()
        """When it may last have been behind what the controller had written or seen."""
        self._checked_at: dict[str, float] = {}

    def start_over(self) -> None:
        self.cache.start_over()
        self.doubt()

    def doubt(self) -> None:
        self.doubted_at = time.monotonic()

    def is_checked(self, cluster: str, since: float) -> bool:
        """Whether it knows of every change up to that time."""
        checked_at = self._checked_at.get(cluster, -math.inf)
        return self.until_at_the_end is not None and checked_at >= max(since, self.doubted_at)

    def is_for(self, key: Key, document: Json) -> bool:
        if self._buckets is None:
            return True
        owner = children.owner_key(key, document, self.related.owners)
        return owner is not None and bucket_of(owner) in self._buckets

    def take(self, logged: Event, payload: bytes) -> tuple[Event, Event | None] | None:
        """Returns the event, and the one that it replaces. `None` if it is not for this view."""
        # A child that has gone from one of our buckets to another came before its notice.
        is_within = logged.type is Change.MOVE and self.is_for(logged.key, logged.object)
        if is_within or (logged.is_copy and self.is_whole):
            return None
        event = logged.for_version(self.related.kind.api_version)
        before = self.cache.take(event, payload if event is logged else event.pack())
        if event.type is Change.LEAVE and self.related.owners:
            self.strays.setdefault(event.key.namespace, set()).add(event.key)
        return event, before

    def check_against(self, cluster: str, recent: RecentChanges) -> None:
        """Its log must be as far as the checkpoint that `recent` goes on from."""
        if recent.began <= self._checked_at.get(cluster, -math.inf):
            return
        for key, (document, is_gone) in recent.objects.items():
            names, logged = document["metadata"], self.cache.logged_version(key)
            if logged and not is_before(logged, names["resourceVersion"]):
                continue
            is_ours = self.is_for(key, document)
            if is_ours and not is_gone:
                self.cache.hear(key, document, is_crossed=True, keeps_payload=False)
            elif is_ours or self.cache.has(key):
                # Its tombstone must not settle a later write of ours.
                uid = "" if self.cache.is_ahead(key) else names["uid"]
                self.cache.doubt(key, uid, may_match_more=False)
        self._checked_at[cluster] = recent.began
