"""What a VM's spec asks of a driver, and which usage is worth a write. No I/O."""

import hashlib
import json  # noqa: TID251 (Servers store a hash of its spelling.)
import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from datetime import datetime, timedelta
from decimal import Decimal
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from wakeline import PermanentError, Sensitive
from wakeline.controllers.vm import sizes
from wakeline.controllers.vm.host_client import FROM_A_BACKUP, FROM_THE_CATALOGUE
from wakeline.controllers.vm.model import PortSpec, Resources, ServerUsage, Spec
from wakeline.drivers.protocol import ADOPTED, Blueprint, CloudInit, Port, Server, Size, Usage

USAGE_EVERY = 20

_as_json = json.JSONEncoder(sort_keys=True).encode
_USAGE_STEP = 2
_MILLICORES = range(10, 4096 * 1000 + 1)  # The kernel takes no quota under a millisecond in 100.
_MEMORY = range(6 * 2**20, 2**50 + 1)  # Docker's least.


@dataclass(frozen=True)
class Recipe:
    """The fields whose change needs a new server. A server's revision is a hash of them."""

    image: str | None = None
    """As written: a new --default-image must not outdate every server."""
    command: tuple[str, ...] | None = None
    env_names: tuple[str, ...] = ()
    env_values: Sensitive[tuple[str, ...]] = field(default=(), repr=False)
    env_from: tuple[tuple[str, str, str], ...] = ()
    """Each has the variable's name, the Secret's name and the key."""
    ports: tuple[Port, ...] = ()
    disk: int | None = None
    secret: str | None = None
    is_uefi: bool = False


@dataclass(frozen=True)
class Fit:
    """How a server compares with a recipe."""

    revision: str
    """The recipe's."""
    is_made_from_it: bool = False
    lacks_only_disk: bool = False
    """Growing its disk would make it as the recipe says."""


def recipe(spec: Spec) -> Recipe:
    disk = math.ceil(spec.disk) if spec.disk else None
    if (disk or 0) > _MEMORY.stop:
        raise PermanentError("spec.disk must be 1Pi at most", reason="Invalid")
    env = spec.env or ()
    if any(each.value and each.value_from for each in env):
        raise PermanentError("spec.env has both a value and a valueFrom", reason="Invalid")
    sources = ((each.name, each.value_from.secret_key_ref) for each in env if each.value_from)
    return Recipe(
        spec.image,
        tuple(spec.command) if spec.command else None,
        tuple(each.name for each in env),
        tuple(each.value for each in env),
        tuple((name, source.name, source.key) for name, source in sources),
        tuple(_ports(spec.ports)) if spec.ports else (),
        disk,
        spec.cloud_init.secret_name if spec.cloud_init else None,
        spec.firmware == "uefi",
    )


def fit(recipe: Recipe, server: Server | None) -> Fit:
    revision = _revision(recipe)
    if server is None:
        return Fit(revision)
    # controller101 knew nothing but the size.
    if revision == (_PLAIN if server.revision == ADOPTED else server.revision):
        return Fit(revision, is_made_from_it=True)
    return Fit(revision, lacks_only_disk=_lacks_only_disk(server, recipe))


def blueprint(spec: Spec, default_image: str, revision: str = "") -> Blueprint:
    made_from = recipe(spec)
    return Blueprint(
        image=spec.image or default_image,
        command=spec.command or None,
        env=dict(zip(made_from.env_names, made_from.env_values, strict=True)),
        size=_size(spec.resource, "resource"),
        revision=revision or _revision(made_from),
        ports=list(made_from.ports),
        disk=made_from.disk,
        cloud_init=CloudInit() if spec.cloud_init else None,
        firmware=spec.firmware,
        max_size=_size(spec.max_resource, "maxResource") if spec.max_resource else None,
        network=spec.network,
    )


def needs(spec: Spec, blueprint: Blueprint, catalogue: Sequence[str]) -> list[str]:
    """What its host's driver must be able to do."""
    found = blueprint.needs
    if spec.readiness:
        checks = {"readiness.agent": spec.readiness.agent, "readiness.port": spec.readiness.port}
        found += (name for name, value in checks.items() if value)
    if blueprint.image in catalogue:
        found.append(FROM_THE_CATALOGUE)
    if not blueprint.image:
        found.append(FROM_A_BACKUP)
    if spec.disks:
        found.append("disks")
    return found


def _size(resources: Resources, name: str) -> Size:
    size = Size(math.ceil(resources.cpu * 1000), math.ceil(resources.memory))
    if size.millicores not in _MILLICORES:
        raise PermanentError(f"spec.{name}.cpu must be from 10m to 4096", reason="Invalid")
    if size.memory not in _MEMORY:
        raise PermanentError(
            f"spec.{name}.memory must be from 6Mi to 1Pi; without a suffix it counts bytes",
            reason="Invalid",
        )
    return size


def _ports(specs: list[PortSpec]) -> list[Port]:
    ports = [Port(each.port, each.host_port, each.protocol) for each in specs]
    if len({(each.port, each.protocol) for each in ports}) < len(ports):
        raise PermanentError("spec.ports has a port twice", reason="Invalid")
    return ports


def _lacks_only_disk(server: Server, recipe: Recipe) -> bool:
    if server.disk is None or recipe.disk is None or recipe.disk < server.disk:
        return False
    # Of a guest that an earlier release made, only its disk's capacity is known, which is rounded.
    rounding = sizes.ROUNDED_UP_TO if recipe.disk > server.disk else 1
    asked = (None, *range(server.disk, server.disk - rounding, -1))
    return any(server.revision == _revision(replace(recipe, disk=each)) for each in asked)


def check_limits(blueprint: Blueprint, limits: Mapping[str, Any]) -> None:
    check_size(blueprint, limits)
    if blueprint.image and not any(fnmatchcase(blueprint.image, x) for x in limits["images"]):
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


def check_data_disk(size: int, limits: Mapping[str, Any]) -> None:
    if not 2**20 <= size <= 2**50:
        why = "its size must be from 1Mi to 1Pi; without a suffix it counts bytes"
        raise PermanentError(why, reason="Invalid")
    if "disk" in limits:
        _check_amount("disk", size, limits["disk"])


def _check_amount(name: str, asked: Decimal | int, limit: str) -> None:
    if asked > Decimal(limit):
        raise _forbidden(f"more {name} than {Decimal(limit).normalize():f}")


def _forbidden(what: str) -> PermanentError:
    return PermanentError(f"the operator does not allow {what}", reason="Forbidden")


@lru_cache(maxsize=256)
def _revision(recipe: Recipe) -> str:
    """Cached, since most VMs of a fleet are made alike."""
    env = dict(zip(recipe.env_names, recipe.env_values, strict=True))
    made_from: list[Any] = [recipe.image, recipe.command, env]
    if recipe.ports or recipe.disk or recipe.secret:
        made_from += [[astuple(each) for each in recipe.ports], recipe.disk, recipe.secret]
    if recipe.is_uefi:
        made_from.append("uefi")
    if recipe.env_from:
        made_from.append(sorted(recipe.env_from))
    return hashlib.sha256(_as_json(made_from).encode()).hexdigest()[:16]


_PLAIN = _revision(Recipe())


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
