"""A process's side of `status` and `retry`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from wakeline._internal.documents import Json
from wakeline._internal.health import Health
from wakeline.events.control import Answerers
from wakeline.events.reports import HostReport, Report, RetryAnswer, RetryRequest, WatcherReport

if TYPE_CHECKING:
    from wakeline.reconciler.worker import Worker


@dataclass
class StatusResponder:
    process: str
    health: Health
    watcher: Callable[[], WatcherReport] | None = None
    worker: "Worker | None" = None
    hosts: Callable[[], list[HostReport]] = list

    @property
    def answerers(self) -> Answerers:
        return {"status": lambda question: self.report().to_document(), "retry": self._retry}

    def report(self) -> Report:
        hosts = self.hosts()
        return Report(
            process=self.process,
            problems=self.health.problems | self.health.warnings,
            watcher=self.watcher() if self.watcher else None,
            worker=self.worker.report() if self.worker else None,
            hosts=hosts,
        )

    def _retry(self, question: Json) -> Json:
        if self.worker is None:
            return RetryAnswer(retried=[], count=0, paused=[]).to_document()
        return self.worker.retry(RetryRequest.model_validate(question)).to_document()
