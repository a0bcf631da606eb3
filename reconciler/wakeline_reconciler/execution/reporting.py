"""Telling of one reconcile: its log line, its Kubernetes Events and its metrics."""

import logging
import traceback
from collections.abc import Iterable
from functools import partial
from typing import Any

from wakeline._internal.calls.call_summaries import summarised
from wakeline._internal.calls.recorded_requests import requests_of
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import TASK
from wakeline._internal.reconciling.scope import Notice
from wakeline.controller import Controller
from wakeline.errors import ReconcileError
from wakeline.events import gaps
from wakeline.events.journal import Journal
from wakeline.kube.clusters import Clusters
from wakeline.kube.recorder import Recorder
from wakeline_reconciler import metrics
from wakeline_reconciler.execution.runner import Report
from wakeline_reconciler.scheduler.outcomes import Verdict

logger = logging.getLogger("wakeline")


class LiveReporter:
    def __init__(self, clusters: Clusters, component: str, journal: Journal | None) -> None:
        self._clusters, self._component, self._journal = clusters, component, journal
        self._recorders: dict[str, Recorder] = {}

    async def close(self) -> None:
        for recorder in self._recorders.values():
            await recorder.close()

    def mark_gap(self, what: str, about: Iterable[gaps.Objects]) -> None:
        if self._journal:
            self._journal.mark_gap(what, about)

    def _recorder(self, cluster: str) -> Recorder:
        if cluster not in self._recorders:
            reach = partial(self._clusters.reach, cluster)
            self._recorders[cluster] = Recorder(reach, self._component)
        return self._recorders[cluster]

    def report(self, controller: Controller[Any], report: Report) -> None:
        record, outcome = report.record, report.record["outcome"]
        metrics.reconciles(controller.name, outcome["verdict"]).observe(record["duration"])
        if outcome["verdict"] == Verdict.FAILED:
            metrics.RETRIES.labels(controller.name).inc()
        if report.key.kind != TASK:
            about = {name: record[name] for name in ("kind", "namespace", "name", "uid")}
            about["apiVersion"] = controller.kind.api_version
            for notice in outcome.get("events", ()):
                self._recorder(report.key.cluster).record(about, Notice(**notice))
        if self._journal and report.is_notable:
            self._journal.add(report.key, record)
        _log(report)


def _log(report: Report) -> None:
    record, outcome = report.record, report.record["outcome"]
    if report.error:
        level, said = logging.WARNING, [outcome["error"], *record["remarks"]]
    elif record["remarks"]:
        level, said = logging.INFO, record["remarks"]
    else:
        said = summarised((call for call in requests_of(record) if call["effect"]), record)
        level = logging.INFO if said and _has_got_on(record) else logging.DEBUG
    if not logger.isEnabledFor(level):
        return
    fields = {
        "controller": record["controller"],
        "key": str(report.key),
        "reason": record["trigger"],
        "attempt": record["attempt"],
        "outcome": outcome["verdict"],
    }
    if record["next"] is not None:
        fields["next"] = f"{record['next']:.1f}s"
    extra: Json = {"fields": fields}
    # An error that the controller did not expect is a bug in it: show where, the first time.
    if report.error and record["attempt"] == 1 and not isinstance(report.error, ReconcileError):
        extra["traceback"] = report.redactor.scrub(
            "".join(traceback.format_exception(report.error))
        )
    logger.log(level, "%s", "; ".join(said) or "nothing to do", extra=extra)


def _has_got_on(record: Json) -> bool:
    """A reconcile that only asks again whether something is ready has not."""
    is_waiting = record["outcome"].get("poll", {}).get("pending")
    wrote = any("delta" in call for call in requests_of(record))
    return record["outcome"]["verdict"] == Verdict.DONE and (wrote or not is_waiting)
