"""`wakeline kept`. It asks the hosts and the cluster itself, so its list is of this moment."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import click

from wakeline._internal.objects.documents import field_of
from wakeline._internal.support.terminal import echo, printable
from wakeline.cli.work import status_screen, vm_lookup
from wakeline.controllers.vm import Hosts, VirtualMachine, VirtualMachineDisk, disk_ids, identity
from wakeline.controllers.vm.model import KeptServer
from wakeline.controllers.vm.unclaimed import Found, Search, Unclaimed
from wakeline.drivers.protocol import Owner
from wakeline.errors import ApiError, ReconcileError, SetupError, describe
from wakeline.kube.cluster import Cluster
from wakeline.resource import Metadata
from wakeline.runtime import vm_setup
from wakeline.runtime.options import ClusterOptions, VmOptions

T = TypeVar("T")

_LOOK_EVERY = 0.5
_SWITCHES_WITHIN = 120


@dataclass(frozen=True)
class Where:
    cluster: ClusterOptions
    installation: str
    hosts: VmOptions
    namespace: str


@dataclass
class _Survey:
    cluster: Cluster
    cluster_id: str
    hosts: Hosts
    kept: list[Unclaimed] = field(default_factory=list)
    silent: list[str] = field(default_factory=list)
    """A line for each host that could not be asked."""

    def one_named(self, name: str) -> Unclaimed:
        host, _, id = name.rpartition("/")
        matches = [x for x in self.kept if host in ("", x.host) and x.server.id.startswith(id)]
        if len(matches) == 1 and len(id) >= 8:
            return matches[0]
        known = ", ".join(each.name for each in (matches or self.kept)[:10]) or "none"
        raise SetupError(
            "; ".join([f"{name} names no one kept server. There are: {known}", *self.silent])
        )

    async def vm_of(self, owner: Owner) -> VirtualMachine | None:
        found = await self.cluster.get(vm_lookup.VMS, owner.namespace, owner.name)
        with suppress(SetupError):
            return vm_lookup.parsed(found) if found else None
        return None

    async def vms_in(self, namespace: str) -> list[Metadata]:
        listed = await self.cluster.list_metadata(vm_lookup.VMS, namespace)
        return [Metadata.model_validate(each) for each in listed]


def show(where: Where) -> bool:
    """Returns whether every host has answered."""

    async def look() -> bool:
        async with _surveyed(where) as survey:
            rows = ((x.name, _vm(x), x.server.state, x.why) for x in survey.kept)
            lines = status_screen.table("SERVER MADE-FOR STATE WHY", rows)
            for line in [*lines, *survey.silent] or ["No server is kept."]:
                echo(line)
            return not survey.silent

    return _run(look())


def give_back(where: Where, name: str) -> None:
    async def ask() -> None:
        async with _surveyed(where) as survey:
            kept = survey.one_named(name)
            await _ask_to_switch(survey, kept)
            await _wait_for_the_switch(survey, kept)
            echo(f"{_vm(kept)} now has the server {kept.name}")

    _run(ask())


def remove(where: Where, names: Sequence[str], *, is_confirmed: bool) -> None:
    async def chosen(*, removing: bool) -> list[str]:
        async with _surveyed(where) as survey:
            found = list({x.name: x for x in map(survey.one_named, names)}.values())
            about = []
            for each in found:
                if each.server.owner.cluster != survey.cluster_id:
                    raise SetupError(f"{each.name} is another cluster's: give it back first")
            for each in found:
                outdated = await _outdated_disks(survey, each)
                also = "".join(f" and its own copy of the disk {name}" for name in outdated)
                about.append(f"{each.name} of {_vm(each)}{also}")
                if removing:
                    await survey.hosts.stop(each.host, each.server)
                    await survey.hosts.remove(each.host, each.server)
                    for id in outdated.values():
                        await survey.hosts.remove_disk(each.host, id)
                    echo(f"removed {each.name}{also}")
            return about

    if not is_confirmed:
        about = ", ".join(_run(chosen(removing=False)))
        question = f"Remove {about}, with all data and snapshots?"
        click.confirm(printable(question), abort=True, err=True)
    _run(chosen(removing=True))  # It looks again, since a VM may have come back meanwhile.


async def _outdated_disks(survey: _Survey, kept: Unclaimed) -> dict[str, str]:
    """The ids of its data disks whose objects have other data on another host, by their names."""
    owner, attached = kept.server.owner, {each.id for each in kept.server.data_disks or ()}
    path, outdated = VirtualMachineDisk.__kind__.path, {}
    for each in await survey.cluster.list_objects(path, owner.namespace, "") if attached else ():
        name, home = each["metadata"]["name"], field_of(each, "status", "host")
        id = disk_ids.id_of(owner.installation, owner.cluster, owner.namespace, name)
        if id in attached and home not in (None, kept.host):
            other = await survey.hosts.find_disk(home, id)
            if other and not other.is_empty:
                outdated[name] = id
    return outdated


@asynccontextmanager
async def _surveyed(where: Where) -> AsyncIterator[_Survey]:
    configured = vm_setup.configuration(where.hosts)
    hosts = Hosts(vm_setup.drivers(configured))
    async with vm_lookup.one_cluster(where.cluster) as cluster:
        survey, found = _Survey(cluster, await cluster.identity(), hosts), list[Found]()
        for host in configured.hosts:
            try:
                servers = await hosts.servers(host, where.installation, None)
            except ReconcileError as error:
                survey.silent.append(f"the host {host} could not be asked: {describe(error)}")
                continue
            found += ((host, x) for x in servers if where.namespace in ("", x.owner.namespace))
        ours = [each for each in found if each[1].owner.cluster == survey.cluster_id]
        search = Search(survey.vms_in, survey.vm_of, hosts.may_be_one_machine)
        survey.kept = await search.among(ours)
        for host, server in found:
            if server.owner.cluster != survey.cluster_id and await _is_sought(survey, server.owner):
                why = "it was made for another cluster, and a VM here was restored from that"
                survey.kept.append(Unclaimed(host, server, why, has_namesake=True))
        survey.kept.sort(key=lambda each: each.name)
        yield survey


async def _is_sought(survey: _Survey, owner: Owner) -> bool:
    if (vm := await survey.vm_of(owner)) is None:
        return False
    if any((x.uid, x.cluster) == (owner.uid, owner.cluster) for x in vm.status.kept_servers or ()):
        return True
    sought = identity.owner(vm, owner.installation, survey.cluster_id)
    return sought != owner and replace(sought, cluster=owner.cluster) == owner


async def _ask_to_switch(survey: _Survey, kept: Unclaimed) -> None:
    owner = kept.server.owner
    if (vm := await survey.vm_of(owner)) is None:
        raise SetupError(f"there is no {_vm(kept)}: apply its manifest, and run this again")
    cluster = None if owner.cluster == survey.cluster_id else owner.cluster
    wanted = KeptServer(host=kept.host, id=kept.server.id, uid=owner.uid, cluster=cluster)
    patch = {"metadata": {"uid": vm.metadata.uid}, "status": {"giveBack": wanted.model_dump()}}
    written = await survey.cluster.patch_status(vm_lookup.VMS, owner.namespace, owner.name, patch)
    if "giveBack" not in written["status"]:
        raise SetupError("the cluster's CRD of VMs is out of date: run `wakeline install`")


async def _wait_for_the_switch(survey: _Survey, kept: Unclaimed) -> None:
    for _ in range(int(_SWITCHES_WITHIN / _LOOK_EVERY)):
        vm = await survey.vm_of(owner := kept.server.owner)
        if vm is None or vm.status.give_back is None:
            now = vm and identity.owner(vm, owner.installation, survey.cluster_id)
            if vm and (vm.status.host, now) == (kept.host, owner):
                return
            raise SetupError(f"{_vm(kept)} has not taken it: see its Events")
        await asyncio.sleep(_LOOK_EVERY)
    raise SetupError(f"no worker has acted on {_vm(kept)} yet, and one still may: see its status")


def _vm(kept: Unclaimed) -> str:
    return f"vm/{kept.server.owner.namespace}/{kept.server.owner.name}"


def _run(work: Coroutine[Any, Any, T]) -> T:
    try:
        return asyncio.run(work)
    except ApiError:
        raise
    except ReconcileError as error:
        raise SetupError(describe(error)) from None
