"""The VirtualMachine controller: one server for each object, through a driver."""

from wakeline import Controller
from wakeline.controllers.vm import identity, lifecycle, report, requests, sweeper
from wakeline.controllers.vm.hosts import Hosts
from wakeline.controllers.vm.hosts_file import DEFAULT_HOST, Limits
from wakeline.controllers.vm.model import VirtualMachine
from wakeline.controllers.vm.request_models import (
    REQUEST_KINDS,
    VirtualMachineMigration,
    VirtualMachineRestore,
    VirtualMachineSnapshot,
)
from wakeline.kinds import Secret

__all__ = [
    "Hosts",
    "VirtualMachine",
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
# An edit of these needs a new server, and is refused unless the old one's data may be lost.
vms.depends_on_history(
    VirtualMachine,
    *("spec.image", "spec.command", "spec.env", "spec.ports", "spec.disk", "spec.cloudInit"),
    *("spec.firmware", "spec.allowReplace"),
)
# A server stays on the host that it was placed on.
vms.depends_on_history(VirtualMachine, "spec.hostSelector")
# A server that was stopped has run, and one that was made stopped has not.
vms.depends_on_history(VirtualMachine, "spec.runPolicy", "status.restartedAt")
vms.reconcile(lifecycle.converge)
vms.finalize(lifecycle.dismantle)
vms.on_error(report.failure)
vms.periodic(every=sweeper.EVERY)(sweeper.sweep)
vms.periodic(every=requests.HOPELESS_AFTER)(requests.fail_hopeless)


def on_fake_hosts(*names: str) -> Controller[VirtualMachine]:
    """The controller for a simulation with several hosts, as a migration needs."""
    return vms.using(
        fakes={Hosts: lambda: Hosts.in_memory(*names)},
        settings={"hosts": list(names), "placing": True},
    )
