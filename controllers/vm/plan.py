"""What a VM's spec asks of a driver, and which usage is worth a write. No I/O."""

import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from datetime import datetime, timedelta
from decimal import Decimal
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from wakeline import PermanentError
from wakeline.controllers.vm.host_client import FROM_THE_CATALOGUE
from wakeline.controllers.vm.model import PortSpec, Resources, ServerUsage, Spec
from wakeline.drivers.protocol import ADOPTED, Blueprint, CloudInit, Port, Server, Size, Usage

USAGE_EVERY = 20

_as_json = json.JSONEncoder(sort_keys=True).encode
_USAGE_STEP = 2
_DISK_ROUNDING = 1024
_MILLICORES = range(10, 4096 * 1000 + 1)  # The kernel takes no quota under a millisecond in 100.
_MEMORY = range(6 * 2**20, 2**50 + 1)  # Docker's least.


def blueprint(spec: Spec, default_image: str) -> Blueprint:
    disk = math.ceil(spec.disk) if spec.disk else None
    if (disk or 0) > _MEMORY.stop:
        raise PermanentError("spec.disk must be 1Pi at most", reason="Invalid")
    return Blueprint(
        image=spec.image or default_image,
        command=spec.command or None,
        env={each.name: each.value for each in spec.env} if spec.env else {},
        size=_size(spec.resource, "resource"),
        revision=_revision_of(spec, disk),
        ports=_ports(spec.ports) if spec.ports else [],
        disk=disk,
        cloud_init=CloudInit() if spec.cloud_init else None,
        firmware=spec.firmware,
        max_size=_size(spec.max_resource, "maxResource") if spec.max_resource else None,
    )


def needs(spec: Spec, blueprint: Blueprint, catalogue: Sequence[str]) -> list[str]:
    """What its host's driver must be able to do."""
    found = blueprint.needs
    if spec.readiness:
        checks = {"readiness.agent": spec.readiness.agent, "readiness.port": spec.readiness.port}
        found += (name for name, value in checks.items() if value)
    if blueprint.image in catalogue:
        found.append(FROM_THE_CATALOGUE)
    return found


def _size(resources: Resources, field: str) -> Size:
    size = Size(math.ceil(resources.cpu * 1000), math.ceil(resources.memory))
    if size.millicores not in _MILLICORES:
        raise PermanentError(f"spec.{field}.cpu must be from 10m to 4096", reason="Invalid")
    if size.memory not in _MEMORY:
        raise PermanentError(
            f"spec.{field}.memory must be from 6Mi to 1Pi; without a suffix it counts bytes",
            reason="Invalid",
        )
    return size


def _ports(specs: list[PortSpec]) -> list[Port]:
    ports = [Port(each.port, each.host_port, each.protocol) for each in specs]
    if len({(each.port, each.protocol) for each in ports}) < len(ports):
        raise PermanentError("spec.ports has a port twice", reason="Invalid")
    return ports


def is_made_from(server: Server, blueprint: Blueprint) -> bool:
    """controller101 knew nothing but the size."""
    return blueprint.revision == (_PLAIN if server.revision == ADOPTED else server.revision)


def lacks_only_disk(server: Server, spec: Spec, blueprint: Blueprint) -> bool:
    """Whether growing its disk would make it as the spec says."""
    if server.disk is None or blueprint.disk is None or blueprint.disk < server.disk:
        return False
    # Of a guest that an earlier release made, only its disk's capacity is known, which is rounded.
    rounding = _DISK_ROUNDING if blueprint.disk > server.disk else 1
    asked = (None, *range(server.disk, server.disk - rounding, -1))
    return any(server.revision == _revision_of(spec, each) for each in asked)


def check_limits(blueprint: Blueprint, limits: Mapping[str, Any]) -> None:
    check_size(blueprint, limits)
    if not any(fnmatchcase(blueprint.image, pattern) for pattern in limits["images"]):
        raise _forbidden(f"the image {blueprint.image}; allowed: {', '.join(limits['images'])}")
    lowest, highest = limits["hostPorts"]
    for port in blueprint.ports:
        if port.host_port and not lowest <= port.host_port <= highest:
            raise _forbidden(f"hostPort {port.host_port}; allowed: {lowest} to {highest}")


def check_size(blueprint: Blueprint, limits: Mapping[str, Any]) -> None:
    for size in filter(None, (blueprint.size, blueprint.max_size)):
        if "cpu" in limits:
            _check_amount("cpu", Decimal(size.millicores) / 1000, limits["cpu"])
        if "memory" in limits:
            _check_amount("memory", size.memory, limits["memory"])
    if "disk" in limits and blueprint.disk:
        _check_amount("disk", blueprint.disk, limits["disk"])


def _check_amount(name: str, asked: Decimal | int, limit: str) -> None:
    if asked > Decimal(limit):
        raise _forbidden(f"more {name} than {Decimal(limit).normalize():f}")


def _forbidden(what: str) -> PermanentError:
    return PermanentError(f"the operator does not allow {what}", reason="Forbidden")


def _revision_of(spec: Spec, disk: int | None) -> str:
    return _revision(
        spec.image,  # As written: a new --default-image must not outdate every server.
        tuple(spec.command) if spec.command else None,
        tuple((each.name, each.value) for each in spec.env) if spec.env else (),
        tuple(_ports(spec.ports)) if spec.ports else (),
        disk,
        spec.cloud_init.secret_name if spec.cloud_init else None,
        spec.firmware == "uefi",
    )


@lru_cache(maxsize=256)
def _revision(
    image: str | None = None,
    command: Sequence[str] | None = None,
    env: Sequence[tuple[str, str]] = (),
    ports: Sequence[Port] = (),
    disk: int | None = None,
    secret: str | None = None,
    is_uefi: bool = False,
) -> str:
    """Cached, since most VMs of a fleet are made alike."""
    made_from: list[Any] = [image, command, dict(env)]
    if ports or disk or secret:
        made_from += [[astuple(each) for each in ports], disk, secret]
    if is_uefi:
        made_from.append("uefi")
    return hashlib.sha256(_as_json(made_from).encode()).hexdigest()[:16]


_PLAIN = _revision()


def usage_to_show(
    shown: ServerUsage | None, measured: Usage | None, written: datetime | None, now: datetime
) -> ServerUsage | None:
    if measured is None or measured.cpu is None:
        return shown
    memory = None if measured.memory is None else round(measured.memory, 2)
    fresh = ServerUsage(cpu=round(measured.cpu, 2), memory=memory)
    if shown is None:
        return fresh
    if written and now - written < timedelta(seconds=USAGE_EVERY):
        return shown
    return fresh if _moved(shown.cpu, fresh.cpu) or _moved(shown.memory, fresh.memory) else shown


def _moved(before: float | None, after: float | None) -> bool:
    if before is None or after is None:
        return before != after
    return abs(after - before) >= _USAGE_STEP
