"""Fresh real servers for one measurement, and how results are summed up."""

import asyncio
import os
import re
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.support.servers import ControlPlane, Postgres
from tests.support.site import Site
from wakeline.localstack.servers import Nats

Figures = dict[str, float]

# The tests' own settings, taken away again.
_DEFAULTS = dict.fromkeys(
    f"WAKELINE_{name}"
    for name in ("NAMESPACE", "LOG_MAX_BYTES", "JOURNAL_MAX_BYTES", "LEADER_ELECT", "FAKE_RECORD")
)


@contextmanager
def fresh_site(*, postgres: bool = False) -> Iterator[Site]:
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="wakeline-bench-")))
        plane = ControlPlane(folder)
        nats = Nats(folder / "nats")
        for server in (plane, nats):
            cleanup.callback(server.kill)
            server.start()
        plane.install()
        site = Site(folder, plane, nats.url)
        site.nats, site.postgres = nats, None
        # In memory: no rival has a driver, and a pretend server's file is not what is measured.
        servers = cleanup.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm"))
        site.environment |= _DEFAULTS | {"WAKELINE_FAKE_DIR": servers}
        if postgres:
            cleanup.callback((store := Postgres()).discard)
            store.start()
            site.store_url, site.postgres = store.url(), store
        cleanup.callback(site.close)
        yield site


def cpu_seconds(pid: int) -> float:
    """With its children's, since Postgres serves each connection from one."""
    with suppress(FileNotFoundError, ProcessLookupError):
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[11:15]
        own = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
        return own + sum(map(cpu_seconds, _children(pid)))
    return 0


async def until_quiet(pids: Sequence[int]) -> None:
    """Work goes on after the last status is written: echoes, and reconciles that change nothing."""
    used = sum(map(cpu_seconds, pids))
    while True:
        await asyncio.sleep(2)
        before, used = used, sum(map(cpu_seconds, pids))
        if used - before < 0.1 + 0.1 * len(pids):
            return


def peak_mib(pid: int) -> float:
    """A process with children is counted as it is now, with the memory that they share once."""
    if children := _children(pid):
        return sum(_mib(each, "smaps_rollup", "Pss") for each in (pid, *children))
    return _mib(pid, "status", "VmHWM")


def resident_mib(pid: int) -> float:
    return _mib(pid, "status", "VmRSS")


def _mib(pid: int, file: str, field: str) -> float:
    return int(Path(f"/proc/{pid}/{file}").read_text().partition(f"{field}:")[2].split()[0]) / 1024


def _children(pid: int) -> list[int]:
    return [*map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


def requests_so_far(site: Site, verbs: str, resource: str) -> float:
    """By the API server's own count."""
    line = rf'^apiserver_request_total{{.*,resource="{resource}",.*verb="(?:{verbs})".*}} (\S+)$'
    return sum(map(float, re.findall(line, site.kube.call("GET", "/metrics").text, re.MULTILINE)))


class Results:
    def __init__(self) -> None:
        self.rows: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def add(self, column: str, figures: Figures) -> None:
        print(column, {name: round(value, 2) for name, value in figures.items()}, file=sys.stderr)
        for name, value in figures.items():
            self.rows[name][column].append(value)

    def ratios(self, ours: str, figures: Sequence[str]) -> "Results":
        """Of one column against each rival's, round by round."""
        compared = Results()
        for figure in figures:
            row = self.rows[figure]
            for rival in row:
                if ours in row and not rival.startswith(ours):
                    pairs = zip(row[ours], row[rival], strict=True)
                    compared.rows[figure][rival] = [mine / theirs for mine, theirs in pairs]
        return compared

    def table(self, title: str) -> str:
        columns = list(next(iter(self.rows.values())))
        lines = [[title, *columns], ["---"] * (len(columns) + 1)]
        for name, row in self.rows.items():
            least = min(min(values) for values in row.values())
            digits = 2 if least < 3 else 1 if least < 40 else 0
            lines.append([name, *(spread(row[c], digits) if c in row else "" for c in columns)])
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def spread(values: Sequence[float], digits: int = 1) -> str:
    """The median, then the least and the most."""
    middle, least, most = statistics.median(values), min(values), max(values)
    if f"{least:.{digits}f}" == f"{most:.{digits}f}":
        return f"{middle:,.{digits}f}"
    return f"{middle:,.{digits}f} ({least:,.{digits}f} to {most:,.{digits}f})"
