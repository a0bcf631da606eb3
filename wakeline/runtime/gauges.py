"""A process's report, as Prometheus gauges. docs/reference/monitoring.md lists the same names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from wakeline._internal.objects import buckets
from wakeline.events.log import Log
from wakeline.events.reports import StuckState
from wakeline.runtime.status.responder import StatusResponder


@dataclass(frozen=True, eq=False)
class Gauges(Collector):
    responder: StatusResponder
    log: Log

    def collect(self) -> Iterator[GaugeMetricFamily]:
        report = self.responder.report()
        controllers = report.worker.controllers if report.worker else []
        problems = {(part,): 1 for part in report.problems}
        yield _gauge(
            "problem", "1 for each watch or connection that has a problem.", ["part"], problems
        )
        hosts = {(each.name,): not each.problem for each in report.hosts}
        yield _gauge("host_up", "Whether a host answers.", ["host"], hosts)
        overdue = {(x.cluster, x.namespace, x.name): 1 for x in self.responder.overdue_backups()}
        labels = ["vm_cluster", "vm_namespace", "vm"]
        yield _gauge("backup_overdue", "1 for each VM whose backup is overdue.", labels, overdue)
        yield _gauge("partitions", "How many partitions there are.", [], {(): buckets.PARTITIONS})
        if self.log.has_opened:
            yield _gauge("log_used_ratio", "How full the log is.", [], {(): self.log.fullness})
        for name, about, values in (
            (
                "partitions_held",
                "Partitions that this worker holds. A part of one counts as a fraction.",
                [len(s.buckets) / buckets.PER_PARTITION for s in controllers],
            ),
            ("keys_held", "Objects and periodic tasks in memory.", [s.keys for s in controllers]),
            (
                "cached_objects",
                "Owned and watched objects in memory.",
                [s.cached for s in controllers],
            ),
            ("log_lag", "Events that are not read yet.", [s.lag for s in controllers]),
            ("queue_depth", "Keys that wait for a slot.", [s.queued for s in controllers]),
        ):
            names = [(each.controller,) for each in controllers]
            yield _gauge(name, about, ["controller"], dict(zip(names, values, strict=True)))
        stuck = {
            (each.controller, state): each.stuck_counts.get(state, 0)
            for each in controllers
            for state in get_args(StuckState)
        }
        yield _gauge("stuck_objects", "Objects that are stuck.", ["controller", "state"], stuck)


def _gauge(
    name: str, about: str, labels: list[str], values: Mapping[Any, float]
) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"wakeline_{name}", about, labels=labels)
    for label_values, value in values.items():
        family.add_metric(label_values, value)
    return family
