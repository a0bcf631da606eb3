"""The VirtualMachineDisk resource."""

from typing import Literal

from wakeline import Column, Model, Quantity, Resource, Status


class DiskSpec(Model):
    size: Quantity
    """Bytes. It can grow, and not shrink."""


class DiskStatus(Status):
    phase: Literal["Pending", "Attached", "Detached", "Terminating"] | None = None
    reason: str | None = None
    vm_name: str | None = None
    """The one VM that may attach it."""
    host: str | None = None
    """Where its data is, from when a VM has first attached it."""
    cluster: str | None = None
    """Only if its data was made for another cluster."""


class VirtualMachineDisk(
    Resource,
    group="cloudnative.tw",
    version="v1alpha1",
    short_names=["vmdisk", "vmdisks"],
    columns=[
        Column("Size", ".spec.size"),
        Column("VM", ".status.vmName"),
        Column("Host", ".status.host"),
        Column("Status", ".status.phase"),
        Column("Reason", ".status.reason"),
    ],
):
    """A data disk. Its data stays for as long as this object exists."""

    spec: DiskSpec
    status: DiskStatus
