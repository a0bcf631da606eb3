"""What is stuck, as far as the workers have told, and what counts as one cause. No I/O."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from wakeline._internal.objects import builtin
from wakeline._internal.objects.buckets import bucket_of
from wakeline._internal.objects.identity import Key
from wakeline.events.reports import KindReport, Stuck
from wakeline.runtime.status.overview import Overview

_WORD = re.compile(r"[a-z0-9](?:[a-z0-9.:-]*[a-z0-9])?")
"""With its colons, so that the image `web:1` is not taken for the VM `web`."""
_ID = re.compile(r"\b(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{12,})\b")
_ADDRESS = re.compile(r"\b\d{1,3}(?:\.\d{1,3}){3}\b")


class Trouble(NamedTuple):
    stuck: Stuck
    cause: str
    """Its `why`, without what is particular to the object."""
    cause_id: str

    @classmethod
    def of(cls, stuck: Stuck) -> "Trouble":
        cause = _ADDRESS.sub("<address>", _ID.sub("<id>", stuck.why))
        if stuck.name in cause:
            cause = _WORD.sub(lambda word: "<name>" if word[0] == stuck.name else word[0], cause)
        digest = hashlib.sha256(f"{stuck.controller} {stuck.state} {cause}".encode()).hexdigest()
        return cls(stuck, cause, digest[:10])


Troubles = dict[Key, list[Trouble]]
"""Several controllers may serve one kind, and each can be stuck on the same object."""


@dataclass(frozen=True)
class Survey:
    troubles: Troubles = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)
    """Each says of which objects nobody has told."""
    has_answers: bool = False
    is_pending: bool = False
    """The workers have yet to be asked."""
    heard: dict[tuple[str, str], set[int]] = field(default_factory=dict)
    """For each kind that is not fully served, the buckets that its controllers answer for."""

    def is_unheard_of(self, key: Key) -> bool:
        """Its status may then be from before a failure."""
        heard = self.heard.get((key.group, key.kind))
        if heard is None:
            return self.is_deserted and not builtin.is_own_group(key.group)
        return bucket_of(key) not in heard

    @property
    def is_deserted(self) -> bool:
        return bool(self.unknown) and not self.has_answers


def by_key(listed: Iterable[Stuck]) -> Troubles:
    troubles: Troubles = {}
    for each in listed:
        key = Key(each.cluster, each.group, each.kind, each.namespace, each.name)
        troubles.setdefault(key, []).append(Trouble.of(each))
    return troubles


def survey(overview: Overview, kinds: Sequence[KindReport], whole: Troubles) -> Survey:
    """`whole` is the workers' last full answer. The overview's few are newer."""
    heard = {
        (kind.group, kind.kind): set.intersection(*map(overview.held, kind.controllers))
        for kind in kinds
        if kind.controllers
        and (not overview.workers or any(map(overview.unheld, kind.controllers)))
    }
    if not overview.workers:
        return Survey(unknown=["no worker answers, so nobody can tell what is stuck"], heard=heard)
    troubles = dict(whole)
    for key, newer in by_key(overview.stuck).items():
        told = {each.stuck.controller for each in newer}
        troubles[key] = [*newer, *(x for x in whole.get(key, ()) if x.stuck.controller not in told)]
    unknown = list(_unserved(overview, kinds))
    counted = sum(overview.stuck_counts.values())
    if counted != sum(map(len, troubles.values())):
        unknown.append(f"this list is being updated: the workers now count {counted:,}")
    return Survey(troubles, unknown, has_answers=True, heard=heard)


def _unserved(overview: Overview, kinds: Iterable[KindReport]) -> Iterator[str]:
    declared = {name for kind in kinds for name in kind.controllers}
    for controller in sorted(declared | {each.controller for each in overview.workers}):
        if idle := overview.unheld(controller):
            share = f"{idle} of the {overview.partitions} partitions"
            yield f"no worker answers for {share} of {controller}"
