"""`wakeline migrate` and `wakeline drain`. They create VirtualMachineMigrations, and watch them."""

import asyncio
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wakeline._internal.objects.documents import Json, field_of
from wakeline._internal.support.terminal import echo
from wakeline.cli.work import vm_lookup
from wakeline.controller import PAUSED, is_paused
from wakeline.controllers.vm import (
    VirtualMachine,
    VirtualMachineDisk,
    VirtualMachineMigration,
    hosts_file,
)
from wakeline.controllers.vm.request_models import MigrationSpec, has_ended
from wakeline.errors import ApiError, NotServed, SetupError
from wakeline.kube.cluster import Cluster
from wakeline.runtime.options import ClusterOptions

_KIND = VirtualMachineMigration.__kind__
_LOOK_EVERY = 0.5
_LOOK_AT_ALL_EVERY = 3
_QUIET_LOOKS = 10
_PERCENT_STEP = 10
_GOES_ON = (
    "A migration that has begun continues. "
    "To cancel it, delete its object: see `kubectl get vmmigrations`"
)


def migrate(
    where: ClusterOptions,
    namespace: str | None,
    name: str,
    target: str | None,
    *,
    wait: bool,
    timeout: float | None,
) -> bool:
    """Returns whether it has moved, or with no wait, whether it was asked to."""

    async def move() -> bool:
        async with vm_lookup.one_cluster(where) as cluster:
            vm = await vm_lookup.require(cluster, namespace, name)
            request = await _ask(cluster, vm, MigrationSpec(vm_name=name, target_host=target))
            echo(f"vmmigration/{request.metadata.name} asks to move {name}")
            return not wait or await _follow(cluster, vm, request)

    return _run(move(), timeout)


def drain(
    where: ClusterOptions,
    namespace: str,
    host: str,
    file: Path | None,
    parallel: int,
    timeout: float | None,
) -> bool:
    """Returns whether the host is empty."""
    if file and host not in (known := hosts_file.read(file).hosts):
        raise SetupError(f"{file} has no host {host}; it has: {', '.join(known)}")

    async def move_all() -> bool:
        slots, moved = asyncio.Semaphore(parallel), dict[str, bool]()
        async with vm_lookup.one_cluster(where) as cluster:
            while True:  # One that was on its way there may arrive meanwhile.
                vms = await cluster.list_objects(vm_lookup.VMS, namespace, "")
                new = {x["metadata"]["uid"]: x for x in vms if x["metadata"]["uid"] not in moved}
                if here := {uid: x for uid, x in new.items() if _host_of(x) == host}:
                    evictions = (_evict(cluster, each, host, slots) for each in here.values())
                    moved.update(zip(here, await asyncio.gather(*evictions), strict=True))
                elif any(_is_bound_for(each, host) for each in new.values()):
                    await asyncio.sleep(_LOOK_AT_ALL_EVERY)
                else:
                    break
            disks = await _disks_on(cluster, namespace, host)
            if not (moved or file or disks):
                await _require_heard_of(cluster, namespace, host, vms)
        within = f" in the namespace {namespace}" if namespace else ""
        if moved:
            echo(f"{sum(moved.values())} of {len(moved)} VMs{within} have left {host}")
        else:
            echo(f"No VM{within} is on {host}")
        for each in disks:
            echo(f"The disk {each} stays: attach it to a VM, and run this again")
        return all(moved.values()) and not disks

    return _run(move_all(), timeout)


async def _disks_on(cluster: Cluster, namespace: str, host: str) -> list[str]:
    """Those that no VM has. The others move with theirs."""
    listed = await cluster.list_objects(VirtualMachineDisk.__kind__.path, namespace, "")
    here = (x for x in listed if _host_of(x) == host and not field_of(x, "status", "vmName"))
    return ["{namespace}/{name}".format_map(each["metadata"]) for each in here]


async def _require_heard_of(cluster: Cluster, namespace: str, host: str, vms: list[Json]) -> None:
    """A misspelt name must not pass for an empty host."""
    known = set(map(_host_of, vms))
    with suppress(NotServed):
        for each in await cluster.list_objects(_KIND.path, namespace, ""):
            known |= {field_of(each, "status", end) for end in ("sourceHost", "targetHost")}
    if host not in known:
        raise SetupError(
            f"no VM and no migration names a host {host}. They name: "
            f"{', '.join(sorted(filter(None, known))) or 'none'}. "
            "If it is an empty one, pass --hosts to confirm that"
        )


async def _evict(cluster: Cluster, document: Json, host: str, slots: asyncio.Semaphore) -> bool:
    names = document["metadata"]
    async with slots:
        try:
            vm, spec = vm_lookup.parsed(document), MigrationSpec(vm_name=names["name"])
            spec.drain_host = host
            if vm.status.server is None:  # Its request would wait, and hold up the others.
                raise SetupError(f"it has no server: {vm.status.reason}")
            return await _follow(cluster, vm, await _ask(cluster, vm, spec))
        except (SetupError, ApiError) as error:
            echo(f"{names['namespace']}/{names['name']}: not moved: {error}")
            return False


async def _ask(
    cluster: Cluster, vm: VirtualMachine, spec: MigrationSpec
) -> VirtualMachineMigration:
    """The same request, if it is still open: running the command again must not move it twice."""
    names = vm.metadata
    if is_paused(vm):
        raise SetupError(f"{names.name} is paused: remove its annotation {PAUSED}")
    try:
        listed = await cluster.list_objects(
            _KIND.path, names.namespace, "", {"spec.vmName": names.name}
        )
    except NotServed:
        raise SetupError("the cluster has no CRD for migrations: run `wakeline install`") from None
    for each in map(VirtualMachineMigration.model_validate, listed):
        if each.spec.to_document() == spec.to_document() and not has_ended(each):
            return each
    body: Json = {"apiVersion": _KIND.api_version, "kind": _KIND.name, "spec": spec.to_document()}
    body["metadata"] = {"generateName": f"{names.name[:50].rstrip('.-')}-"}
    return VirtualMachineMigration.model_validate(
        await cluster.create(_KIND.path, names.namespace, body)
    )


async def _follow(cluster: Cluster, vm: VirtualMachine, request: VirtualMachineMigration) -> bool:
    namespace, name, shown, looks = vm.metadata.namespace, vm.metadata.name, "", 0
    while True:
        news = _news(request)
        if not news and (looks := looks + 1) % _QUIET_LOOKS == 0:
            now = await vm_lookup.require(cluster, namespace, name)
            news = f"waiting: {now.status.reason or 'no worker has started on it yet'}"
        if news and news != shown:
            echo(f"{namespace}/{name}: {(shown := news)}")
        if has_ended(request):
            return request.status.phase == "Succeeded"
        await asyncio.sleep(_LOOK_EVERY)
        with _unless_passing():
            if (found := await cluster.get(_KIND.path, namespace, request.metadata.name)) is None:
                raise SetupError(f"vmmigration/{request.metadata.name} was deleted")
            request = VirtualMachineMigration.model_validate(found)


def _news(request: VirtualMachineMigration) -> str:
    status = request.status
    if status.phase == "Succeeded":
        return status.reason or f"moved from {status.source_host} to {status.target_host}"
    if status.phase == "Failed":
        return f"not moved: {status.reason}"
    if status.percent is None or status.percent < _PERCENT_STEP:
        return status.reason or ""
    return f"{status.reason}, {status.percent // _PERCENT_STEP * _PERCENT_STEP}%"


@contextmanager
def _unless_passing() -> Iterator[None]:
    """A migration can take an hour, which an API server's restart must not end."""
    try:
        yield
    except ApiError as error:
        if not error.transient or error.status == 401:
            raise


def _host_of(vm: Json) -> str | None:
    host: str | None = (vm.get("status") or {}).get("host")
    return host


def _is_bound_for(vm: Json, host: str) -> bool:
    migration = (vm.get("status") or {}).get("migration") or {}
    return migration.get("target") == host


def _run(work: Awaitable[bool], timeout: float | None) -> bool:
    async def limited() -> bool:
        async with asyncio.timeout(timeout):
            return await work

    with suppress(KeyboardInterrupt, TimeoutError):
        return asyncio.run(limited())
    raise SetupError(f"stopped waiting. {_GOES_ON}")
