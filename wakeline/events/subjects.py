"""Where in the log a record goes. Changing anything here changes the stored format.

<installation>.<partition>.<cluster>.<kind and group>.<namespace>.<name>
<installation>.checkpoint.<cluster>.<kind and group>
<installation>.gap.<cluster>.<kind and group>
<installation>.gap._._
<installation>.sensitive
<installation>_journal.<cluster>.<kind and group>.<namespace>.<name>
<installation>_journal.gap
<installation>_control.<question>-<format>
_INBOX.<installation>_presence.<name>
"""

import hashlib
import re
import zlib
from dataclasses import dataclass
from functools import lru_cache

from wakeline._internal.objects.identity import Key, Kind

PROCESS_FORMAT = 2
"""Processes work together only if they have the same."""

_UNSAFE = re.compile(r"[^A-Za-z0-9.-]")
_EMPTY = "_"
_MAX_TOKEN = 400


def escape(text: str) -> str:
    """One subject token, free of dots, wildcards and spaces."""
    token = _UNSAFE.sub(lambda found: "".join(f"%{b:02X}" for b in found[0].encode()), text)
    if len(token) > _MAX_TOKEN:  # An overlong subject would cost us the connection.
        token = f"{token[: _MAX_TOKEN - 33]}+{hashlib.sha256(text.encode()).hexdigest()[:32]}"
    return token.replace(".", "~") or _EMPTY


def partition_of(key: Key, partitions: int) -> int:
    return zlib.crc32("\0".join(key).encode()) % partitions


def _kind_token(group: str, kind: str) -> str:
    return escape(f"{kind}.{group}" if group else kind)


@lru_cache(maxsize=1024)
def _place_tokens(cluster: str, group: str, kind: str, namespace: str) -> str:
    return f"{escape(cluster)}.{_kind_token(group, kind)}.{escape(namespace)}"


def _key_tokens(key: Key) -> str:
    return f"{_place_tokens(*key[:4])}.{escape(key.name)}"


def is_event(subject: str) -> bool:
    return subject.count(".") == 5


def is_wake(subject: str) -> bool:
    """A log from an earlier release may hold such messages, which nothing reads."""
    return subject.count(".") == 6


def log_stream(installation: str) -> str:
    return f"{installation}_events"


@dataclass(frozen=True)
class Subjects:
    installation: str
    partitions: int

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
        return f"{self.installation}.*.*.*.*.*"

    def question(self, name: str) -> str:
        return f"{self.installation}_control.{name}-{PROCESS_FORMAT}"

    @property
    def question_to_earlier_processes(self) -> str:
        """Those of format 1 answer it with a map that has their name as `process`."""
        return f"{self.installation}_control.status"

    def presence(self, name: str) -> str:
        """Under `_INBOX`, which each user may use already. All listen to the control subjects."""
        return f"_INBOX.{self.installation}_presence.{escape(name)}"

    def of(self, key: Key) -> str:
        return f"{self.installation}.{partition_of(key, self.partitions)}.{_key_tokens(key)}"

    def journal(self, key: Key | None) -> str:
        return f"{self.journal_stream}.{_key_tokens(key) if key else 'gap'}"

    def for_browsing(self, namespace: str | None, name: str | None) -> list[tuple[str, str]]:
        """Each stream and filter that tells of these objects. `None` is any."""
        which = ".".join("*" if each is None else escape(each) for each in (namespace, name))
        log, journal = log_stream(self.installation), self.journal_stream
        return [
            (log, f"{self.installation}.gap.*.*"),
            (log, f"{self.installation}.*.*.*.{which}"),
            (journal, f"{journal}.*.*.{which}"),
            (journal, f"{journal}.gap"),
        ]

    def gap(self, cluster: str, kind: Kind) -> str:
        return f"{self.installation}.gap.{escape(cluster)}.{_kind_token(kind.group, kind.name)}"

    def in_partition(self, partition: int, kind: Kind) -> str:
        return f"{self.installation}.{partition}.*.{_kind_token(kind.group, kind.name)}.*.*"

    def of_kind(self, cluster: str | None, kind: Kind) -> str:
        """`None` is every cluster."""
        which = "*" if cluster is None else escape(cluster)
        return f"{self.installation}.*.{which}.{_kind_token(kind.group, kind.name)}.*.*"

    def checkpoint(self, cluster: str, kind: Kind) -> str:
        token = _kind_token(kind.group, kind.name)
        return f"{self.installation}.checkpoint.{escape(cluster)}.{token}"
