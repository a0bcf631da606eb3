"""From every process's report to one picture of the installation. No I/O."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from pydantic import Field

from wakeline._internal.objects import buckets
from wakeline.events.reports import (
    HostReport,
    KeptReport,
    KindReport,
    Report,
    Stuck,
    StuckState,
    WatcherReport,
    WorkerReport,
)
from wakeline.resource import Model
from wakeline.runtime.status import kinds

_NEARLY_FULL = 0.8
"""History is trimmed before this, and writes are refused from 0.9."""


class StreamUse(Model):
    stream: str
    bytes: int
    max_bytes: int | None
    messages: int

    @property
    def share(self) -> float:
        return self.bytes / self.max_bytes if self.max_bytes else 0

    @property
    def is_nearly_full(self) -> bool:
        return self.share >= _NEARLY_FULL

    @property
    def enlargement(self) -> str:
        return f"nats stream edit {self.stream} --max-bytes={2 * (self.max_bytes or 0)} --force"

    @property
    def remedy(self) -> str:
        return f"start a process with a larger --log-max-bytes, or run `{self.enlargement}`"


class WorkerLine(Model):
    worker: str
    controller: str
    partitions: list[int]
    """Those of which it holds any bucket."""
    buckets: list[int] = Field(exclude=True)
    keys: int
    lag: int
    queued: int
    running: int


class Overview(Model):
    installation: str
    time: float
    problems: list[str]
    """Of the installation itself. An object that fails is none."""
    partitions: int = buckets.PARTITIONS
    log: StreamUse | None = None
    journal: StreamUse | None = None
    watchers: list[WatcherReport] = Field(default_factory=list)
    workers: list[WorkerLine] = Field(default_factory=list)
    hosts: list[HostReport] = Field(default_factory=list)
    kept: list[KeptReport] = Field(default_factory=list)
    stuck: list[Stuck] = Field(default_factory=list)
    stuck_counts: dict[StuckState, int] = Field(default_factory=dict)
    kinds: list[KindReport] = Field(default_factory=list, exclude=True)
    silent: set[str] = Field(default_factory=set, exclude=True)
    """The workers that the store takes for alive, and that did not answer."""

    @property
    def may_be_handing_over(self) -> bool:
        """For a moment, a worker that joins or leaves looks like a fault."""
        is_unheld = any(self.unheld(each) for each in {x.controller for x in self.workers})
        return is_unheld or bool(self.silent)

    def held(self, controller: str) -> set[int]:
        """Its buckets whose workers answer."""
        workers = (each for each in self.workers if each.controller == controller)
        return {number for each in workers for number in each.buckets}

    def unheld(self, controller: str) -> int:
        """How many of its partitions have a bucket that no worker that answers holds."""
        return len(buckets.partitions_with(set(buckets.ALL) - self.held(controller)))


def usage(stream: StreamUse) -> str:
    limit = f" of {size(stream.max_bytes)} ({stream.share:.0%})" if stream.max_bytes else ""
    return size(stream.bytes) + limit


def size(count: int) -> str:
    power = min(max(1, (count.bit_length() - 1) // 10), 4)
    return f"{count / 1024**power:.1f} {'KMGT'[power - 1]}iB"


def silent_peers(workers: Sequence[WorkerReport]) -> set[str]:
    return {peer for each in workers for peer in each.peers} - {each.name for each in workers}


def filled_in(overview: Overview, reports: Sequence[Report]) -> Overview:
    """`overview` has what NATS itself says."""
    watchers = [each.watcher for each in reports if each.watcher]
    workers = sorted((each.worker for each in reports if each.worker), key=lambda each: each.name)
    controllers = [controller for worker in workers for controller in worker.controllers]
    overview.watchers = sorted(watchers, key=lambda each: (not each.leading, each.name))
    overview.workers = [
        WorkerLine(
            worker=worker.name,
            partitions=buckets.partitions_with(each.buckets),
            **each.model_dump(include=set(WorkerLine.model_fields)),
        )
        for worker in workers
        for each in worker.controllers
    ]
    overview.hosts = _worst_of_each(host for each in reports for host in each.hosts)
    overview.kept = sorted((x for each in reports for x in each.kept), key=lambda x: x.server)
    overview.stuck = sorted(
        (each for controller in controllers for each in controller.stuck), key=_urgency
    )
    counts = (Counter(controller.stuck_counts) for controller in controllers)
    overview.stuck_counts = dict(sum(counts, Counter[StuckState]()))
    by_name = sorted(reports, key=lambda each: each.process)
    overview.kinds = kinds.merged(kind for each in by_name for kind in each.kinds)
    overview.silent = silent_peers(workers)
    overview.problems = [*_said(reports), *_found(overview, workers)]
    return overview


def _urgency(stuck: Stuck) -> tuple[object, ...]:
    return get_args(StuckState).index(stuck.state), stuck.controller, stuck.namespace, stuck.name


def _worst_of_each(hosts: Iterable[HostReport]) -> list[HostReport]:
    worst = {each.name: each for each in sorted(hosts, key=lambda each: bool(each.problem))}
    return [worst[name] for name in sorted(worst)]


def _said(reports: Sequence[Report]) -> Iterator[str]:
    """Each problem once, however many processes have it."""
    sayers: dict[tuple[str, str], list[str]] = {}
    for report in sorted(reports, key=lambda each: each.process):
        for problem in report.problems.items():
            sayers.setdefault(problem, []).append(report.process)
    for (part, what), (first, *others) in sorted(sayers.items()):
        yield f"{part}: {what} ({first}{f' and {len(others)} more' if others else ''})"


def _found(overview: Overview, workers: Sequence[WorkerReport]) -> Iterator[str]:
    if (log := overview.log) and log.is_nearly_full:
        yield f"the log is {log.share:.0%} full, and changes will wait at 90%: {log.remedy}"
    if not overview.watchers:
        yield "no watcher answers, so no change reaches the log: start `wakeline watch`"
    elif not overview.watchers[0].leading:
        yield "no watcher leads: one takes over within 8 s, if it may use its Lease"
    if not workers:
        yield "no worker answers, so nothing is reconciled: start `wakeline reconcile`"
    for name in sorted(overview.silent):
        yield f"the worker {name} does not answer: it has just died, or is cut off from NATS"
    for controller in sorted({each.controller for each in overview.workers}):
        if idle := overview.unheld(controller):
            yield f"no worker that answers holds {idle} of the partitions of {controller}"
    yield from (f"host {each.name}: {each.problem}" for each in overview.hosts if each.problem)
