"""What a reader of the log needs to know of some controllers' kinds. No I/O."""

from collections.abc import Iterable, Sequence
from typing import Any

from wakeline.controller import Controller
from wakeline.events.reports import ColumnReport, KindReport
from wakeline.resource import kubectl_names


def described(controllers: Sequence[Controller[Any]]) -> list[KindReport]:
    reports = []
    for controller in controllers:
        for model in controller.followed:
            own = [controller.name] if model is controller.resource else []
            reports.append(
                KindReport(
                    group=model.__kind__.group,
                    kind=model.__kind__.name,
                    names=sorted({*kubectl_names(model), *own}),
                    controllers=own,
                    columns=[ColumnReport(name=x.name, path=x.path) for x in model.__columns__],
                )
            )
    return merged(reports)


def merged(reports: Iterable[KindReport]) -> list[KindReport]:
    """One for each kind. Of two that have columns, the first one's count."""
    found: dict[tuple[str, str], KindReport] = {}
    for report in reports:
        first = found.get((report.group, report.kind), report)
        found[report.group, report.kind] = KindReport(
            group=report.group,
            kind=report.kind,
            names=sorted({*first.names, *report.names}),
            controllers=sorted({*first.controllers, *report.controllers}),
            columns=first.columns or report.columns,
        )
    return [found[each] for each in sorted(found)]
