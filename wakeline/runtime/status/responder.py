"""A process's side of `status` and `retry`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key
from wakeline._internal.support.health import Health
from wakeline.events.control import Answerers
from wakeline.events.reports import (
    HostReport,
    KeptReport,
    KindReport,
    Report,
    RetryAnswer,
    RetryRequest,
    WatcherReport,
)

if TYPE_CHECKING:
    from wakeline_reconciler.worker import Worker


@dataclass
class StatusResponder:
    process: str
    health: Health
    watcher: Callable[[], WatcherReport] | None = None
    worker: "Worker | None" = None
    hosts: Callable[[], list[HostReport]] = list
    kept: Callable[[], list[KeptReport]] = list
    overdue_backups: Callable[[], list[Key]] = list
    kinds: Callable[[], list[KindReport]] = list

    @property
    def answerers(self) -> Answerers:
        return {"status": self._status, "stuck": self._stuck, "retry": self._retry}

    def report(self) -> Report:
        hosts = self.hosts()
        return Report(
            process=self.process,
            problems=self.health.problems | self.health.warnings,
            watcher=self.watcher() if self.watcher else None,
            worker=self.worker.report() if self.worker else None,
            hosts=hosts,
        )

    def _status(self, question: Json) -> Iterator[Json]:
        report = self.report()
        report.kept = self.kept()
        if question.get("kinds"):
            report.kinds = self.kinds()
        yield report.to_document()

    def _stuck(self, question: Json) -> Iterator[Json]:
        if self.worker:
            yield from (page.to_document() for page in self.worker.stuck_pages())

    def _retry(self, question: Json) -> Iterator[Json]:
        if self.worker:
            yield self.worker.retry(RetryRequest.model_validate(question)).to_document()
        else:
            yield RetryAnswer(retried=[], count=0, paused=[]).to_document()
