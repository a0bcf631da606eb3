"""Between Docker's containers and our servers. No I/O.

A container is ours only if both its name and its labels say so. A name can be anyone's, and labels
are inherited by containers of an image that was committed from ours. An adopted container cannot
gain labels, so its name says more.
"""

import re
from dataclasses import asdict, astuple, fields
from datetime import datetime
from typing import Any, Literal

from wakeline.drivers.protocol import ADOPTED, Owner, Port, Server, Size

LABEL = "wakeline."

_FORMAT = "1"
_CPU_PERIOD = 100_000
_KILLED = 137
_STATES: dict[str, Literal["created", "running", "paused"]] = {
    "created": "created",
    "running": "running",
    "paused": "paused",
}
_ADOPTED_NAME = re.compile(r"wl-([^_]+)_adopted_([^_]+)_([^_]+)_([^_]+)_([^_]+)")


def labels(owner: Owner, revision: str) -> dict[str, str]:
    values = asdict(owner) | {"revision": revision, "format": _FORMAT}
    return {LABEL + name: value for name, value in values.items()}


def adopted_name(owner: Owner) -> str:
    installation, *names = astuple(owner)
    return "_".join([f"wl-{installation}", "adopted", *names])


def owner_of(name: str, labels: dict[str, str]) -> Owner | None:
    name = name.removeprefix("/")
    if adopted := _ADOPTED_NAME.fullmatch(name):
        return Owner(*adopted.groups())
    owner = Owner(*(labels.get(LABEL + field.name, "") for field in fields(Owner)))
    return owner if name == owner.server_name else None


def limits(size: Size, *, in_nano_cpus: bool = False) -> dict[str, int]:
    """A container keeps to the way its CPU was first limited. Equal limits mean no swap."""
    memory = {"Memory": size.memory, "MemorySwap": size.memory}
    if in_nano_cpus:
        return memory | {"NanoCpus": size.millicores * 10**6}
    return memory | {"CpuPeriod": _CPU_PERIOD, "CpuQuota": size.millicores * _CPU_PERIOD // 1000}


def as_server(details: dict[str, Any]) -> Server | None:
    labels, host, state = details["Config"]["Labels"] or {}, details["HostConfig"], details["State"]
    if (owner := owner_of(details["Name"], labels)) is None:
        return None
    started, network = datetime.fromisoformat(state["StartedAt"]), details["NetworkSettings"]
    ending = "ran out of memory" if state["OOMKilled"] else f"exited with code {state['ExitCode']}"
    quota = host["CpuQuota"] * 1000 // (host["CpuPeriod"] or _CPU_PERIOD)
    return Server(
        id=details["Id"],
        owner=owner,
        state=_STATES.get(state["Status"], "stopped"),
        size=Size(max(0, quota) or host["NanoCpus"] // 10**6, host["Memory"]),
        revision=labels.get(f"{LABEL}revision", ADOPTED),
        started=started if started.year > 1 else None,
        ending="" if state["Status"] in _STATES else ending,
        ended_well=state["Status"] == "exited" and not (state["ExitCode"] or state["OOMKilled"]),
        was_forced=(state["ExitCode"] == _KILLED and not state["OOMKilled"]) or None,
        addresses=[n["IPAddress"] for n in (network["Networks"] or {}).values() if n["IPAddress"]],
        ports=[
            Port(int(inner.partition("/")[0]), int(bound[0]["HostPort"]), inner.partition("/")[2])
            for inner, bound in sorted((network["Ports"] or {}).items())
            if bound
        ],
    )
