"""Telling of one reconcile: its log line, its Kubernetes Events and its metrics."""

import logging
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

from wakeline.context import Notice
from wakeline.controller import Controller
from wakeline.documents import Json
from wakeline.errors import ReconcileError
from wakeline.identity import Key
from wakeline.kube.clusters import Clusters
from wakeline.kube.recorder import Recorder
from wakeline.reconciler import metrics
from wakeline.reconciler.attempt import Verdict
from wakeline.reconciler.runner import Turn
from wakeline.reconciler.share import TASK

logger = logging.getLogger("wakeline")


class Reporter:
    def __init__(
        self, clusters: Clusters, component: str, journal: Callable[[Key, Json], None] | None
    ) -> None:
        self._clusters, self._component, self._journal = clusters, component, journal
        self._recorders: dict[str, Recorder] = {}

    async def close(self) -> None:
        for recorder in self._recorders.values():
            await recorder.close()

    def _recorder(self, cluster: str) -> Recorder:
        if cluster not in self._recorders:
            reach = partial(self._clusters.reach, cluster)
            self._recorders[cluster] = Recorder(reach, self._component)
        return self._recorders[cluster]

    def __call__(self, controller: Controller[Any], turn: Turn) -> None:
        record, outcome = turn.record, turn.record["outcome"]
        metrics.reconciles(controller.name, outcome["verdict"]).observe(record["duration"])
        if outcome["verdict"] == Verdict.FAILED:
            metrics.RETRIES.labels(controller.name).inc()
        if turn.key.kind != TASK:
            about = {name: record[name] for name in ("kind", "namespace", "name", "uid")}
            about["apiVersion"] = controller.kind.api_version
            for notice in outcome.get("events", ()):
                self._recorder(turn.key.cluster).record(about, Notice(**notice))
        if self._journal and turn.is_notable:
            self._journal(turn.key, record)
        _log(turn)


def _log(turn: Turn) -> None:
    record, outcome = turn.record, turn.record["outcome"]
    effects = [call["call"] for call in record["calls"] if call["effect"]]
    wrote = any("delta" in call for call in record["calls"])
    waiting = outcome.get("poll", {}).get("pending") and not wrote
    eventful = record["remarks"] or (effects and outcome["verdict"] == Verdict.DONE and not waiting)
    level = logging.WARNING if turn.error else logging.INFO if eventful else logging.DEBUG
    if not logger.isEnabledFor(level):
        return
    fields = {"controller": record["controller"], "key": str(turn.key), "reason": record["trigger"]}
    fields |= {"attempt": record["attempt"], "outcome": outcome["verdict"]}
    if record["next"] is not None:
        fields["next"] = f"{record['next']:.1f}s"
    extra: Json = {"fields": fields}
    # An error that the controller did not expect is a bug in it: show where, the first time.
    if turn.error and record["attempt"] == 1 and not isinstance(turn.error, ReconcileError):
        extra["traceback"] = turn.redactor.scrub("".join(traceback.format_exception(turn.error)))
    said = [outcome["error"], *record["remarks"]] if turn.error else record["remarks"] or effects
    logger.log(level, "%s", "; ".join(said) or "nothing to do", extra=extra)
