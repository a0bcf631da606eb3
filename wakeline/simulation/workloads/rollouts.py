"""The next size of each ReplicaSet of a Deployment. No I/O."""

import math
from typing import NamedTuple

from wakeline._internal.objects.documents import Json


class Group(NamedTuple):
    """One ReplicaSet."""

    size: int
    available: int
    is_new: bool
    """It has the Deployment's present template."""
    most: int
    """How many Pods the Deployment allowed itself when this was last scaled."""


def leeway(spec: Json) -> tuple[int, int]:
    """How many Pods there may be above the wanted number, and how many may be unavailable."""
    if spec["strategy"]["type"] != "RollingUpdate":
        return 0, 0
    given, wanted = spec["strategy"]["rollingUpdate"], spec["replicas"]
    surge = math.ceil(_share(given["maxSurge"], wanted))
    unavailable = math.floor(_share(given["maxUnavailable"], wanted))
    return surge, min(wanted, unavailable or int(not surge))


def rolled(spec: Json, groups: list[Group]) -> list[int]:
    """One step of a rolling update. The groups are in the order of their creation."""
    wanted, (surge, unavailable) = spec["replicas"], leeway(spec)
    sizes = [each.size for each in groups]
    new = next(number for number, each in enumerate(groups) if each.is_new)
    sizes[new] = min(wanted, sizes[new] + max(0, wanted + surge - sum(sizes)))
    if sizes[new] != groups[new].size:
        return sizes
    old = [number for number in range(len(groups)) if number != new]
    room = sum(sizes) - (wanted - unavailable) - (sizes[new] - groups[new].available)
    if room <= 0:
        return sizes
    for number in old:
        unhealthy = min(room, max(0, sizes[number] - groups[number].available))
        sizes[number], room = sizes[number] - unhealthy, room - unhealthy
    spare = max(0, sum(each.available for each in groups) - (wanted - unavailable))
    for number in old:
        taken = min(spare, sizes[number])
        sizes[number], spare = sizes[number] - taken, spare - taken
    return sizes


def scaled(spec: Json, groups: list[Group]) -> list[int]:
    """For another number of replicas. In the middle of a rollout, each group keeps its share."""
    wanted, sizes = spec["replicas"], [each.size for each in groups]
    active = [number for number, size in enumerate(sizes) if size]
    if len(active) <= 1:
        latest = max(range(len(groups)), key=lambda number: (groups[number].is_new, number))
        sizes[active[0] if active else latest] = wanted
        return sizes
    if any(each.is_new and each.size == each.available == wanted for each in groups):
        return [each.size * each.is_new for each in groups]
    most = wanted and wanted + leeway(spec)[0]
    left = most - sum(sizes)
    order = sorted(active, key=lambda number: (-sizes[number], -number if left > 0 else number))
    for number in order if left else ():
        share = math.floor(sizes[number] * most / groups[number].most + 0.5) - sizes[number]
        more = (
            (min if most > sum(each.size for each in groups) else max)(share, left) if left else 0
        )
        sizes[number], left = sizes[number] + more, left - more
    sizes[order[0]] = max(0, sizes[order[0]] + left)
    return sizes


def _share(value: int | str, whole: int) -> float:
    return value if isinstance(value, int) else int(value.removesuffix("%")) * whole / 100
