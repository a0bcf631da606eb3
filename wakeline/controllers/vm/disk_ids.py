"""The id by which hosts know a VirtualMachineDisk's data."""

import hashlib

from wakeline.controllers.vm.disk_model import VirtualMachineDisk
from wakeline.controllers.vm.placement import Placement
from wakeline.drivers.protocol import DataDisk


def id_of(installation: str, cluster: str, namespace: str, name: str) -> str:
    """By its name and not its UID, so that an object which is lost and made again has its data."""
    return hashlib.sha256(f"{installation}/{cluster}/{namespace}/{name}".encode()).hexdigest()[:32]


def id_for(placement: Placement, cluster: str, name: str) -> str:
    return id_of(placement.owner.installation, cluster, placement.owner.namespace, name)


async def cluster_of(placement: Placement, name: str, disk: VirtualMachineDisk | None) -> str:
    """A server that was given back from another cluster has brought its disks along."""
    its_own = placement.owner.cluster
    if any(each.id == id_for(placement, its_own, name) for each in _held(placement)):
        return its_own
    return (disk and disk.status.cluster) or await placement.ctx.cluster_id()


async def attached(placement: Placement) -> dict[str, str | None]:
    """The object behind each data disk that the server has now, which the spec may not say."""
    vm, held, by_id = placement.vm, _held(placement), {}
    names = {*(vm.status.disks or ()), *(each.disk_name for each in vm.spec.disks or ())}
    for name in sorted(names) if held else ():
        disk = await placement.ctx.get(VirtualMachineDisk, name)
        by_id[id_for(placement, await cluster_of(placement, name, disk), name)] = name
    return {each.name: by_id.get(each.id) for each in held}


def _held(placement: Placement) -> list[DataDisk]:
    return (placement.server and placement.server.data_disks) or []
