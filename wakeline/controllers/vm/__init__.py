"""The VirtualMachine controller: one server for each object, through a driver."""

from wakeline import Controller, generation_changed
from wakeline.controllers.vm import cleaning, disks, identity, lifecycle, requests, sweeper
from wakeline.controllers.vm.disk_model import VirtualMachineDisk
from wakeline.controllers.vm.hosts import Hosts
from wakeline.controllers.vm.hosts_file import DEFAULT_HOST, Limits
from wakeline.controllers.vm.model import VirtualMachine
from wakeline.controllers.vm.request_models import (
    REQUEST_KINDS,
    VirtualMachineBackup,
    VirtualMachineMigration,
    VirtualMachineRestore,
    VirtualMachineSnapshot,
)
from wakeline.kinds import Secret

__all__ = [
    "Hosts",
    "VirtualMachine",
    "VirtualMachineBackup",
    "VirtualMachineDisk",
    "VirtualMachineMigration",
    "VirtualMachineRestore",
    "VirtualMachineSnapshot",
    "on_fake_hosts",
    "vms",
]

vms = Controller(
    VirtualMachine,
    name="vm",
    finalizer="finalizer.cloudnative.tw",
    may_get=[Secret],
    fakes={Hosts: Hosts.in_memory},
    settings={
        "default_image": "nginx:stable",
        "max_orphans": 10,
        "orphan_grace": 60,
        "hosts": [DEFAULT_HOST],
        "placing": False,
        "namespace": "",
        "catalogue": [],
        "limits": Limits().to_document(),
    },
)
vms.stamp(identity.lacking_marks)
# A request is carried out in its VM's reconcile, so that nothing else touches the server meanwhile.
for kind in REQUEST_KINDS:
    vms.takes_requests(kind, requests.vm_of)
    vms.filter_updates(kind, requests.is_news)
# A disk, too, is tended in the reconcile of the VM that has it.
vms.takes_requests(VirtualMachineDisk, disks.vm_of)
vms.filter_updates(VirtualMachineDisk, generation_changed)
vms.leaves_behind(Hosts, named="a backup of *")
vms.leaves_behind(Hosts, named="a data disk *")
vms.leaves_behind(VirtualMachineBackup)
# An edit of these needs a new server, and is refused unless the old one's data may be lost.
vms.depends_on_history(
    VirtualMachine,
    *("spec.image", "spec.command", "spec.env", "spec.ports", "spec.disk", "spec.cloudInit"),
    *("spec.firmware", "spec.allowReplace", "spec.fromBackup"),
)
# Devices change only while a server is off, and a schedule counts from when it was set.
vms.depends_on_history(VirtualMachine, "spec.disks", "spec.network", "spec.backups")
vms.depends_on_history(VirtualMachine, "status.backups")
# A server stays on the host that it was placed on.
vms.depends_on_history(VirtualMachine, "spec.hostSelector")
# A server that was stopped has run, and one that was made stopped has not.
vms.depends_on_history(VirtualMachine, "spec.runPolicy", "status.restartedAt")
vms.reconcile(lifecycle.converge)
vms.finalize(lifecycle.dismantle)
vms.on_error(lifecycle.failure)
vms.periodic(every=sweeper.EVERY)(sweeper.sweep)
vms.periodic(every=requests.HOPELESS_AFTER)(requests.fail_hopeless)
vms.periodic(every=cleaning.DISKS_EVERY)(cleaning.tend_disks)
vms.periodic(every=cleaning.THE_REST_EVERY)(cleaning.clean_up)


def on_fake_hosts(*names: str) -> Controller[VirtualMachine]:
    """The controller for a simulation with several hosts, as a migration needs."""
    return vms.using(
        fakes={Hosts: lambda: Hosts.in_memory(*names)},
        settings={"hosts": list(names), "placing": True},
    )
