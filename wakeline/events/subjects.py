"""Where in the log a record goes. Changing anything here changes the stored format.

<installation>.<bucket>.self.<kind and group>.<cluster>.<kind and group>.<namespace>.<name>
<installation>.<owner's bucket>.child.<owner's kind>.<cluster>.<kind and group>.<namespace>.<name>
<installation>.checkpoint.<cluster>.<kind and group>
<installation>.gap.<cluster>.<kind and group>
<installation>.gap._._
<installation>.sensitive
<installation>_journal.<cluster>.<kind and group>.<namespace>.<name>
<installation>_journal.gap
<installation>_control.<question>-<format>
_INBOX.<installation>_presence.<name>

A bucket takes six tokens: its partition, and its place in that as five binary digits.
"""

import hashlib
import re
from dataclasses import dataclass
from functools import lru_cache

from wakeline._internal.objects import buckets
from wakeline._internal.objects.identity import Key, Kind

PROCESS_FORMAT = 3
"""Processes work together only if they have the same."""

_UNSAFE = re.compile(r"[^A-Za-z0-9.-]")
_EMPTY = "_"
_MAX_TOKEN = 400
_DIGITS = (buckets.PER_PARTITION - 1).bit_length()
_ROUTE = 1 + _DIGITS + 2
"""How many tokens stand between the installation and the key."""


def escape(text: str) -> str:
    """One subject token, free of dots, wildcards and spaces."""
    token = _UNSAFE.sub(lambda found: "".join(f"%{b:02X}" for b in found[0].encode()), text)
    if len(token) > _MAX_TOKEN:  # An overlong subject would cost us the connection.
        token = f"{token[: _MAX_TOKEN - 33]}+{hashlib.sha256(text.encode()).hexdigest()[:32]}"
    return token.replace(".", "~") or _EMPTY


@lru_cache(maxsize=1024)
def _kind_token(group: str, kind: str) -> str:
    return escape(f"{kind}.{group}" if group else kind)


def _range_tokens(covered: range) -> str:
    partition, place = divmod(covered.start, buckets.PER_PARTITION)
    open_digits = (len(covered) - 1).bit_length()
    fixed = f"{place:0{_DIGITS}b}"[: _DIGITS - open_digits]
    return ".".join([str(partition), *fixed, *"*" * open_digits])


_BUCKET_TOKENS = [_range_tokens(range(each, each + 1)) for each in buckets.ALL]


@lru_cache(maxsize=1024)
def _place_tokens(cluster: str, group: str, kind: str, namespace: str) -> str:
    return f"{escape(cluster)}.{_kind_token(group, kind)}.{escape(namespace)}"


def _key_tokens(key: Key) -> str:
    return f"{_place_tokens(*key[:4])}.{escape(key.name)}"


def is_event(subject: str) -> bool:
    return subject.count(".") == _ROUTE + 4


def is_of_a_child(subject: str) -> bool:
    """Whether an event is addressed to its object's owner."""
    return subject.split(".", _ROUTE)[_ROUTE - 1] == "child"


def log_stream(installation: str) -> str:
    return f"{installation}_events"


@dataclass(frozen=True)
class Subjects:
    installation: str
    has_buckets: bool = True
    """Not in a log of format 1, which can only be browsed until it is migrated."""

    @property
    def journal_stream(self) -> str:
        return f"{self.installation}_journal"

    @property
    def everything(self) -> str:
        return f"{self.installation}.>"

    @property
    def trimmed(self) -> str:
        """A gap in every kind."""
        return f"{self.installation}.gap.{_EMPTY}.{_EMPTY}"

    @property
    def sensitive(self) -> str:
        return f"{self.installation}.sensitive"

    @property
    def all_events(self) -> str:
        return f"{self._any_route}.*.*.*.*"

    @property
    def _any_route(self) -> str:
        return self.installation + ".*" * (_ROUTE if self.has_buckets else 1)

    def question(self, name: str) -> str:
        return f"{self.installation}_control.{name}-{PROCESS_FORMAT}"

    @property
    def questions_to_earlier_processes(self) -> list[str]:
        """They answer with a map that has their name as `process`."""
        return [f"{self.installation}_control.{each}" for each in ("status", "status-2")]

    def presence(self, name: str) -> str:
        """Under `_INBOX`, which each user may use already. All listen to the control subjects."""
        return f"_INBOX.{self.installation}_presence.{escape(name)}"

    def of(self, key: Key, owner: Key | None = None) -> str:
        """In the bucket of its `owner`, or else in its own."""
        home = owner or key
        bucket = _BUCKET_TOKENS[buckets.bucket_of(home)]
        route = f"{bucket}.{'child' if owner else 'self'}.{_kind_token(home.group, home.kind)}"
        return f"{self.installation}.{route}.{_key_tokens(key)}"

    def journal(self, key: Key | None) -> str:
        return f"{self.journal_stream}.{_key_tokens(key) if key else 'gap'}"

    def for_browsing(self, namespace: str | None, name: str | None) -> list[tuple[str, str]]:
        """Each stream and filter that tells of these objects. `None` is any."""
        which = ".".join("*" if each is None else escape(each) for each in (namespace, name))
        log, journal = log_stream(self.installation), self.journal_stream
        return [
            (log, f"{self.installation}.gap.*.*"),
            (log, f"{self._any_route}.*.*.{which}"),
            (journal, f"{journal}.*.*.{which}"),
            (journal, f"{journal}.gap"),
        ]

    def gap(self, cluster: str, kind: Kind) -> str:
        return f"{self.installation}.gap.{escape(cluster)}.{_kind_token(kind.group, kind.name)}"

    def in_buckets(self, covered: range, kind: Kind, *, with_children: bool) -> str:
        role, token = "*" if with_children else "self", _kind_token(kind.group, kind.name)
        return f"{self.installation}.{_range_tokens(covered)}.{role}.{token}.>"

    def of_kind(self, cluster: str | None, kind: Kind) -> str:
        """`None` is every cluster."""
        which = "*" if cluster is None else escape(cluster)
        return f"{self._any_route}.{which}.{_kind_token(kind.group, kind.name)}.*.*"

    def checkpoint(self, cluster: str, kind: Kind) -> str:
        token = _kind_token(kind.group, kind.name)
        return f"{self.installation}.checkpoint.{escape(cluster)}.{token}"
