"""The objects of one owned or watched kind, as one controller knows them. No I/O.

Most of it is the log's word. The API server's own answers fill in what the log lacks:

- a write that the log has yet to bring, so that a reconcile sees what it wrote;
- a payload that the log hides, such as a Secret's, which is kept in memory alone;
- with either, our entry of `managedFields`, by which `ensure` knows that a child is as we left it.

`cache_states.py` says which of the two a read gets, and when it must ask the API server instead.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

import msgspec
import orjson

from wakeline._internal.objects.documents import Json, trimmed
from wakeline._internal.objects.identity import Key
from wakeline.events.envelope import Event
from wakeline_reconciler.sources.cache_states import TRANSITIONS, News, State
from wakeline_reconciler.sources.object_index import ObjectIndex, Query


class Unknown(Enum):
    ASK = "only the API server can tell"


ASK = Unknown.ASK

_IN_DOUBT_FOR = 5
_AHEAD_FOR = 10
_NEVER_LOGGED_AFTER = 3600
"""Of an object that was gone before the log had it, or that we failed to make."""


class _Logged(msgspec.Struct, frozen=True, gc=False):
    version: str
    payload: bytes


class _Ahead(msgspec.Struct):
    """An object in any state but AS_LOGGED."""

    state: State
    uid: str
    version: str | None
    """The log has caught up once it brings this one."""
    document: Json | None
    """Only a read in the state AHEAD gets it."""
    since: float = msgspec.field(default_factory=time.monotonic)


class _Answer(NamedTuple):
    """The API server's last word on an object that is ahead, to find it by even while in doubt."""

    key: Key
    object: Json
    partial: bool = False
    is_abridged: bool = False


class _Managed(msgspec.Struct, frozen=True, gc=False):
    version: str
    entries: bytes


class KindCache:
    def __init__(self, manager: str, *, has_labels: bool = True) -> None:
        """`manager` is the controller's field manager. `has_labels` is as for `ObjectIndex`."""
        self._manager = manager
        self._has_labels = has_labels
        self._requests: list[set[Key]] = []
        self.start_over()

    def start_over(self) -> None:
        self._logged: dict[Key, _Logged] = {}
        self._index = ObjectIndex(self._event_of, has_labels=self._has_labels)
        self._ahead: dict[Key, _Ahead] = {}
        self._answers: dict[Key, _Answer] = {}
        self._answer_index = ObjectIndex(self._answers.__getitem__, has_labels=self._has_labels)
        self._unplaced: set[Key] = set()
        """Those that are ahead by a write whose result may match any query."""
        self._whole: dict[Key, _Logged] = {}
        """In JSON, for the objects that the log holds in part."""
        self._managed: dict[Key, _Managed] = {}
        """For the objects that are ahead, or whose events lack that."""

    def take(self, event: Event, payload: bytes) -> Event | None:
        """Returns the event that this one replaces."""
        key = event.key
        replaced = self._logged.pop(key, None)
        if event.gone:
            self._index.remove(key)
            self._managed.pop(key, None)
        else:
            self._logged[key] = _Logged(event.version, payload)
            self._index.put(event)
        if key in self._whole and (event.gone or self._whole[key].version != event.version):
            del self._whole[key]
        if ahead := self._ahead.get(key):
            self._catch_up(event, ahead)
        if self._manager in (event.applied or ()) and key not in self._ahead:
            self._managed.pop(key, None)
        self._cross(key)
        return Event.unpack(replaced.payload) if replaced else None

    def get(self, key: Key, *, with_managed_fields: bool = False) -> Json | Unknown | None:
        """`None` if it is not among the objects that the log follows."""
        document, applied = self._read(key)
        if not (with_managed_fields and isinstance(document, dict)):
            return document
        managed = self._managed.get(key)
        if applied and self._manager in applied:  # A watcher may not know of this controller.
            entries = applied[self._manager]
        elif managed and managed.version == document["metadata"]["resourceVersion"]:
            entries = managed.entries
        else:
            return ASK
        metadata = document["metadata"] | {"managedFields": orjson.loads(entries)}
        return document | {"metadata": metadata}

    def find(self, query: Query) -> dict[Key, Json | Unknown]:
        """Each object that matches, and `ASK` for each that may."""
        if not (self._logged or self._ahead):
            return {}
        found = ((key, self._read(key)[0]) for key in sorted(self.keys(query)))
        return {key: x for key, x in found if x is ASK or (x is not None and query.matches(x))}

    def keys(self, query: Query) -> set[Key]:
        """Of the objects that may match."""
        unplaced = (key for key in self._unplaced if key.cluster == query.cluster)
        found = self._index.find(query) | self._answer_index.find(query)
        return found.union(key for key in unplaced if key.is_within(query.namespace))

    def last_known(self, key: Key) -> Json | None:
        """Even if it is in doubt."""
        if answer := self._answers.get(key):
            return answer.object
        return self._event_of(key).object if key in self._logged else None

    def __len__(self) -> int:
        return len(self._logged)

    def has(self, key: Key) -> bool:
        return key in self._logged or key in self._ahead

    def is_ahead(self, key: Key) -> bool:
        return key in self._ahead

    def logged_version(self, key: Key) -> str | None:
        return self._logged[key].version if key in self._logged else None

    def partial_keys(self) -> list[Key]:
        """Of the objects that the log holds in part only."""
        return [key for key in self._logged if self._event_of(key).partial]

    @contextmanager
    def request(self) -> Iterator[set[Key]]:
        """Stands around a request, and gathers the keys of which there is other news meanwhile."""
        crossed: set[Key] = set()
        self._requests.append(crossed)
        try:
            yield crossed
        finally:
            self._requests = [each for each in self._requests if each is not crossed]

    def hear(
        self, key: Key, answer: Json | None, *, is_crossed: bool, keeps_payload: bool = True
    ) -> None:
        """Take the API server's word. `None` is gone, or outside the log's scope."""
        document = trimmed(answer) if answer else None
        version = document["metadata"]["resourceVersion"] if document else None
        if answer and version and "managedFields" in answer["metadata"]:
            entries = _shared(orjson.dumps(answer["metadata"]["managedFields"]))
            self._managed[key] = _Managed(version, entries)
        match state := self._after(key, self._news_in_answer(key, version, is_crossed)):
            case State.AS_LOGGED:
                self._drop_ahead(key)
                if document and keeps_payload and self._event_of(key).partial:
                    self._whole[key] = _Logged(self._logged[key].version, orjson.dumps(document))
            case State.UNKNOWN:
                self.doubt(key)
            case State.AHEAD | State.AWAITING:
                self._keep_answer(key, state, document)

    def doubt(self, key: Key, uid: str = "", *, may_match_more: bool = True) -> None:
        """After a write whose result is not known. The tombstone of `uid` would settle it.

        A deletion, or a write that was refused, cannot have made it match another query.
        """
        self._set_ahead(key, _Ahead(self._after(key, News.BLIND_WRITE), uid, None, None))
        if may_match_more:
            self._unplaced.add(key)

    def overdue(self, now: float) -> list[Key]:
        """Those that the log should have settled by now, oldest first."""
        found = []
        for key, ahead in sorted(self._ahead.items(), key=lambda each: each[1].since):
            waited = now - ahead.since
            if _is_known_to_be_absent(ahead) and key not in self._logged:
                if waited > _NEVER_LOGGED_AFTER:
                    self._drop_ahead(key)
                    self._managed.pop(key, None)
            elif waited > (_AHEAD_FOR if ahead.state is State.AHEAD else _IN_DOUBT_FOR):
                found.append(key)
        return found

    def _event_of(self, key: Key) -> Event:
        return Event.unpack(self._logged[key].payload)

    def _read(self, key: Key) -> tuple[Json | Unknown | None, dict[str, bytes] | None]:
        """The object, and its event's `applied` if it is the event's."""
        if ahead := self._ahead.get(key):
            return ahead.document if ahead.state is State.AHEAD else ASK, None
        if (logged := self._logged.get(key)) is None:
            return None, None
        if (whole := self._whole.get(key)) and whole.version == logged.version:
            return orjson.loads(whole.payload), None
        event = Event.unpack(logged.payload)
        return ASK if event.partial else event.object, event.applied

    def _after(self, key: Key, news: News) -> State:
        ahead = self._ahead.get(key)
        return TRANSITIONS[ahead.state if ahead else State.AS_LOGGED, news]

    def _news_in_answer(self, key: Key, version: str | None, is_crossed: bool) -> News:
        logged, ahead = self._logged.get(key), self._ahead.get(key)
        is_as_logged = version == (logged.version if logged else None)
        if is_crossed and ahead and version == ahead.version:
            return News.CROSSED_AS_AWAITED
        if is_crossed:
            return News.CROSSED_AS_LOGGED if is_as_logged else News.OTHER_CROSSED
        if is_as_logged:
            return News.ANSWER_AS_LOGGED if logged else News.ANSWER_OF_NONE
        return News.OTHER_ANSWER

    def _keep_answer(self, key: Key, state: State, document: Json | None) -> None:
        if document:
            names = document["metadata"]
            self._set_ahead(key, _Ahead(state, names["uid"], names["resourceVersion"], document))
            self._answers[key] = _Answer(key, document)
            self._answer_index.put(self._answers[key])
        else:
            earlier = self._ahead.get(key)
            self._set_ahead(key, _Ahead(state, earlier.uid if earlier else "", None, None))
        if state is State.AHEAD:
            self._unplaced.discard(key)

    def _catch_up(self, event: Event, ahead: _Ahead) -> None:
        state = self._after(event.key, _news_in_event(event, ahead))
        if state is not State.AS_LOGGED:
            ahead.state = state
            return
        self._drop_ahead(event.key)
        if event.partial and not event.gone and ahead.state is State.AHEAD:
            self._whole[event.key] = _Logged(event.version, orjson.dumps(ahead.document))

    def _set_ahead(self, key: Key, ahead: _Ahead) -> None:
        self._ahead[key] = ahead
        self._whole.pop(key, None)
        self._cross(key)

    def _drop_ahead(self, key: Key) -> None:
        if self._ahead.pop(key, None):
            self._answers.pop(key, None)
            self._answer_index.remove(key)
            self._unplaced.discard(key)

    def _cross(self, key: Key) -> None:
        for crossed in self._requests:
            crossed.add(key)


def _is_known_to_be_absent(ahead: _Ahead) -> bool:
    return ahead.state is State.AHEAD and ahead.document is None


def _news_in_event(event: Event, ahead: _Ahead) -> News:
    if event.gone:
        # Of an object that we found absent, we may never have learnt the UID.
        is_awaited = event.uid == ahead.uid or (_is_known_to_be_absent(ahead) and not ahead.uid)
    else:
        is_awaited = event.version == ahead.version
    return News.AWAITED_EVENT if is_awaited else News.OTHER_EVENT


@lru_cache(maxsize=256)
def _shared(entries: bytes) -> bytes:
    """Most children have the very same ones."""
    return entries
