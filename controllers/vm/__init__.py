"""The VirtualMachine controller: one server for each object, through a driver."""

from wakeline import Controller
from wakeline.controllers.vm import lifecycle, report, sweeper
from wakeline.controllers.vm.hosts import Hosts
from wakeline.controllers.vm.hosts_file import DEFAULT_HOST, Limits
from wakeline.controllers.vm.model import VirtualMachine
from wakeline.kinds import Secret

__all__ = ["Hosts", "VirtualMachine", "vms"]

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
        "limits": Limits().to_document(),
    },
)
# An edit of these needs a new server, and is refused unless the old one's data may be lost.
vms.depends_on_history(
    VirtualMachine,
    *("spec.image", "spec.command", "spec.env", "spec.ports", "spec.disk", "spec.cloudInit"),
)
# A server that was stopped has run, and one that was made stopped has not.
vms.depends_on_history(VirtualMachine, "spec.runPolicy", "status.restartedAt")
vms.reconcile(lifecycle.converge)
vms.finalize(lifecycle.dismantle)
vms.on_error(report.failure)
vms.periodic(every=sweeper.EVERY)(sweeper.sweep)
