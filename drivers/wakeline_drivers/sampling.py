"""From a server's counters to percentages. No I/O."""

from typing import NamedTuple

from wakeline.drivers.protocol import Size, Usage

_SHORTEST_INTERVAL = 0.5
_SAMPLE_LIFE = 120


class Sample(NamedTuple):
    at: float
    cpu_nanoseconds: int | None
    working_set: int | None


class Samples:
    """A rate needs the sample before, so this keeps one for each server."""

    def __init__(self) -> None:
        self._latest: dict[str, Sample] = {}

    def usage(self, server: str, latest: Sample, size: Size) -> Usage:
        earlier = self._latest.pop(server, None)
        too_soon = earlier is not None and latest.at - earlier.at < _SHORTEST_INTERVAL
        self._latest[server] = earlier if earlier and too_soon else latest
        while (oldest := next(iter(self._latest.items())))[1].at < latest.at - _SAMPLE_LIFE:
            del self._latest[oldest[0]]
        cpu = memory = None
        if earlier and not too_soon and earlier.cpu_nanoseconds and latest.cpu_nanoseconds:
            cores = (
                (latest.cpu_nanoseconds - earlier.cpu_nanoseconds) / 1e9 / (latest.at - earlier.at)
            )
            if cores >= 0 and size.millicores:  # A restart resets the counter.
                cpu = min(100, 100 * cores / (size.millicores / 1000))
        if latest.working_set is not None and size.memory:
            memory = 100 * latest.working_set / size.memory
        return Usage(cpu, memory)
