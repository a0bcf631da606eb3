"""An overview as lines of text, with what is wrong first. No I/O."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from wakeline._internal.objects.identity import about
from wakeline._internal.support.terminal import printable
from wakeline.events.reports import Stuck
from wakeline.runtime.status.overview import Overview, usage

_MAX_STUCK = 20


def lines(overview: Overview) -> list[str]:
    problems = [f"PROBLEM  {printable(each)}" for each in overview.problems]
    count = sum(overview.stuck_counts.values())
    but = f", but {count} {'object is' if count == 1 else 'objects are'} stuck" * bool(count)
    sections = [
        problems or [f"The installation {overview.installation} works{but}."],
        [*_stuck(overview)],
        [*_kept(overview)],
        table("WATCHER ROLE WATCH HEALTH", _watches(overview)),
        table(
            "WORKER CONTROLLER KEYS LAG QUEUED RUNNING PARTITIONS",
            (
                (w.worker, w.controller, w.keys, w.lag, w.queued, w.running, _runs(w.partitions))
                for w in overview.workers
            ),
        ),
        table(
            "HOST DRIVER HEALTH",
            (
                (each.name, each.driver, (each.problem or "ok") + ", cordoned" * each.cordoned)
                for each in overview.hosts
            ),
        ),
        table(
            "STREAM RECORDS USED",
            ((s.stream, s.messages, usage(s)) for s in (overview.log, overview.journal) if s),
        ),
    ]
    return [line for section in sections if section for line in ("", *section)][1:]


def _stuck(overview: Overview) -> Iterator[str]:
    shown = overview.stuck[:_MAX_STUCK]
    rows = (
        (_name(each), each.state, each.attempts, each.next_try_in_words(overview.time), each.why)
        for each in shown
    )
    yield from table("OBJECT STATE ATTEMPTS NEXT-TRY WHY", rows)
    if more := sum(overview.stuck_counts.values()) - len(shown):
        counts = ", ".join(f"{n} {state}" for state, n in overview.stuck_counts.items())
        yield f"and {more} more; in all, {counts}"


def _kept(overview: Overview) -> Iterator[str]:
    shown = overview.kept[:_MAX_STUCK]
    yield from table(
        "KEPT-SERVER MADE-FOR STATE WHY",
        ((each.server, f"vm/{each.namespace}/{each.name}", each.state, each.why) for each in shown),
    )
    if shown:
        yield "To give one back to its VM, or to remove it, see `wakeline kept --help`."


def _name(stuck: Stuck) -> str:
    """As `retry` and `history` take it."""
    return about(
        "/".join(filter(None, (stuck.controller, stuck.namespace, stuck.name))), stuck.cluster
    )


def _watches(overview: Overview) -> Iterator[tuple[str, ...]]:
    for watcher in overview.watchers:
        unless_leading = "sharing" if watcher.watches else "standby"
        who = watcher.name, "leading" if watcher.leading else unless_leading
        watches = [(w.name.removeprefix("watch of "), w.problem or "ok") for w in watcher.watches]
        for watch in watches or [("", "")]:
            yield *who, *watch
            who = "", ""


def _runs(numbers: Sequence[int]) -> str:
    """Like `5: 0-3,7`."""
    groups = groupby(enumerate(numbers), key=lambda each: each[1] - each[0])
    runs = ([number for _, number in run] for _, run in groups)
    text = ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"{len(numbers)}: {text}" if numbers else "0"


def table(heading: str, rows: Iterable[Sequence[object]]) -> list[str]:
    cells = [heading.split(), *([printable(str(each)) for each in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells] if cells[1:] else []
