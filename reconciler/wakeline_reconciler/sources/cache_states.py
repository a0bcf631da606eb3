"""What the cache knows of an object, and every way from one state to another.

A reconcile sees its own writes, and that can be read off the table. An answer that the log lacks
leads away from AS_LOGGED. Only the awaited event leads back, or an answer that agrees with the log
and that nothing has crossed.

Versions are compared for equality only. An answer is crossed if other news of the object came while
its request was under way, and then nothing tells which of the two is newer.
"""

from enum import StrEnum


class State(StrEnum):
    AS_LOGGED = "as logged"
    """A read gets what the log has, which may be nothing."""
    AHEAD = "ahead"
    """A read gets the API server's last answer, which the log has yet to bring."""
    AWAITING = "awaiting"
    """A read asks the API server, until the log brings the version of its last answer."""
    UNKNOWN = "unknown"
    """A read asks the API server. Of the log's events, only a tombstone could settle it."""


class News(StrEnum):
    AWAITED_EVENT = "the awaited event"
    OTHER_EVENT = "another event"
    ANSWER_AS_LOGGED = "an answer as logged"
    ANSWER_OF_NONE = "an answer that it is absent, as it is from the log"
    OTHER_ANSWER = "another answer"
    CROSSED_AS_AWAITED = "a crossed answer, with the awaited version"
    CROSSED_AS_LOGGED = "a crossed answer, as logged"
    OTHER_CROSSED = "another crossed answer"
    BLIND_WRITE = "a write whose result is not known"


TRANSITIONS = {
    (State.AS_LOGGED, News.OTHER_EVENT): State.AS_LOGGED,
    (State.AS_LOGGED, News.ANSWER_AS_LOGGED): State.AS_LOGGED,
    (State.AS_LOGGED, News.ANSWER_OF_NONE): State.AS_LOGGED,
    (State.AS_LOGGED, News.OTHER_ANSWER): State.AHEAD,
    (State.AS_LOGGED, News.CROSSED_AS_LOGGED): State.AS_LOGGED,
    (State.AS_LOGGED, News.OTHER_CROSSED): State.AWAITING,
    (State.AS_LOGGED, News.BLIND_WRITE): State.UNKNOWN,
    (State.AHEAD, News.AWAITED_EVENT): State.AS_LOGGED,
    (State.AHEAD, News.OTHER_EVENT): State.AWAITING,
    (State.AHEAD, News.ANSWER_AS_LOGGED): State.AS_LOGGED,
    # The log may yet bring an object that we have made and deleted.
    (State.AHEAD, News.ANSWER_OF_NONE): State.AHEAD,
    (State.AHEAD, News.OTHER_ANSWER): State.AHEAD,
    (State.AHEAD, News.CROSSED_AS_AWAITED): State.AWAITING,
    (State.AHEAD, News.CROSSED_AS_LOGGED): State.UNKNOWN,
    (State.AHEAD, News.OTHER_CROSSED): State.UNKNOWN,
    (State.AHEAD, News.BLIND_WRITE): State.UNKNOWN,
    (State.AWAITING, News.AWAITED_EVENT): State.AS_LOGGED,
    (State.AWAITING, News.OTHER_EVENT): State.AWAITING,
    (State.AWAITING, News.ANSWER_AS_LOGGED): State.AS_LOGGED,
    (State.AWAITING, News.ANSWER_OF_NONE): State.AHEAD,
    (State.AWAITING, News.OTHER_ANSWER): State.AHEAD,
    (State.AWAITING, News.CROSSED_AS_AWAITED): State.AWAITING,
    (State.AWAITING, News.CROSSED_AS_LOGGED): State.UNKNOWN,
    (State.AWAITING, News.OTHER_CROSSED): State.UNKNOWN,
    (State.AWAITING, News.BLIND_WRITE): State.UNKNOWN,
    (State.UNKNOWN, News.AWAITED_EVENT): State.AS_LOGGED,
    (State.UNKNOWN, News.OTHER_EVENT): State.UNKNOWN,
    (State.UNKNOWN, News.ANSWER_AS_LOGGED): State.AS_LOGGED,
    (State.UNKNOWN, News.ANSWER_OF_NONE): State.AHEAD,
    (State.UNKNOWN, News.OTHER_ANSWER): State.AHEAD,
    (State.UNKNOWN, News.CROSSED_AS_AWAITED): State.AWAITING,
    (State.UNKNOWN, News.CROSSED_AS_LOGGED): State.UNKNOWN,
    (State.UNKNOWN, News.OTHER_CROSSED): State.UNKNOWN,
    (State.UNKNOWN, News.BLIND_WRITE): State.UNKNOWN,
}
"""Any other step is a bug of ours, and raises `KeyError`."""
