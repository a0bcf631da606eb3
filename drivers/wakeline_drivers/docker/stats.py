"""Docker's counters, on cgroup v1 and v2. No I/O."""

from typing import Any

from wakeline_drivers.sampling import Sample


def sample(stats: dict[str, Any], at: float) -> Sample:
    """A stopped container has empty counters, or zeros. Both are unknown."""
    cpu = ((stats.get("cpu_stats") or {}).get("cpu_usage") or {}).get("total_usage")
    memory = stats.get("memory_stats") or {}
    details = memory.get("stats") or {}
    reclaimable = details.get("total_inactive_file", details.get("inactive_file"))
    if "limit" in memory and "stats" not in memory:  # Podman gives a figure, and no details.
        reclaimable = 0
    known = memory.get("usage") and reclaimable is not None
    return Sample(at, cpu or None, max(0, memory["usage"] - reclaimable) if known else None)
