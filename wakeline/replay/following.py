"""Replaying records one at a time, as they arrive, and counting the differences by kind."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from wakeline._internal.objects.documents import Json
from wakeline.controller import Controller
from wakeline.replay.clock import VirtualLoop
from wakeline.replay.isolation import confined
from wakeline.replay.replayer import Finding, Judgement, Replayer

_MOST_KINDS = 200
"""A path can hold an object's own keys, and following may go on for days."""
_VALUES = re.compile(r"(: | \{).*")


class KindOfDifference(NamedTuple):
    kind: str
    """Of the object under reconcile."""
    judgement: Judgement
    what: str


class Follower:
    def __init__(
        self, replayer: Replayer, thread: ThreadPoolExecutor, runner: asyncio.Runner
    ) -> None:
        self._replayer = replayer
        self._thread = thread
        self._runner = runner
        self.counts = Counter[str]()
        self.by_kind = Counter[KindOfDifference]()

    def take(self, record: Json) -> Finding | None:
        """Returns the record's finding, if that is the first of its kind."""
        if record["record"] == "event":
            return None
        block = self._replayer.block([(f"recorded by {record.get('worker')}", record)])
        counts, findings = self._thread.submit(confined, partial(self._runner.run, block)).result()
        self.counts.update(counts)
        for finding in findings:
            kind = KindOfDifference(record["kind"], finding.judgement, _gist(finding.details))
            if kind not in self.by_kind and len(self.by_kind) >= _MOST_KINDS:
                kind = kind._replace(what="other differences")
            self.by_kind[kind] += 1
            if self.by_kind[kind] == 1:
                return finding
        return None


@contextmanager
def following(controllers: Sequence[Controller[Any]]) -> Iterator[Follower]:
    """Replay has a clock of its own, and so a thread: the caller's loop is reading the journal."""
    with ThreadPoolExecutor(1) as thread:
        runner = asyncio.Runner(loop_factory=VirtualLoop)
        try:
            yield Follower(Replayer(controllers), thread, runner)
        finally:
            thread.submit(runner.close).result()


def _gist(details: list[str]) -> str:
    """Without the values, which differ from object to object."""
    return "; ".join(_VALUES.sub("", each).strip(" :") for each in details[:3])
