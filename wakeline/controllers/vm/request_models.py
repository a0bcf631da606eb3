"""The objects that ask for something to be done to a VM, once."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from wakeline import Column, Model, Resource, Rule, Status
from wakeline.controllers.vm.model import BackupName

RequestPhase = Literal["Pending", "Running", "Succeeded", "Failed"]

_Name = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.-]*$", max_length=253)]
_HostName = Annotated[str, Field(min_length=1, max_length=253)]
_FIXED = Rule("self == oldSelf", "it cannot be changed: delete the object, and create another")

_VM = Column("VM", ".spec.vmName")
_OUTCOME = [
    Column("Status", ".status.phase"),
    Column("Percent", ".status.percent", "integer"),
    Column("Reason", ".status.reason"),
]


class RequestSpec(Model):
    vm_name: _Name
    """A VirtualMachine in this namespace."""


class RequestStatus(Status):
    phase: RequestPhase | None = None
    reason: str | None = None
    """What it waits for, what it is doing, or why it has failed."""
    percent: int | None = None
    """Of the copy that is under way."""
    completion_time: AwareDatetime | None = None


class SnapshotStatus(RequestStatus):
    frozen: bool | None = None
    """Whether the guest agent froze the file systems. If not, it is as after a power cut."""
    size: int | None = None
    """The bytes that it takes on the host."""


class VirtualMachineSnapshot(
    Resource,
    group="cloudnative.tw",
    version="v1alpha1",
    short_names=["vmsnapshot", "vmsnapshots"],
    columns=[_VM, Column("Frozen", ".status.frozen", "boolean"), *_OUTCOME],
):
    """A copy of a VM's disk, kept on the VM's host for as long as this object exists."""

    spec: Annotated[RequestSpec, _FIXED]
    status: SnapshotStatus


class BackupStatus(RequestStatus):
    id: str | None = None
    """What the store knows it by, once it has been verified."""
    frozen: bool | None = None
    """Whether the guest agent froze the file systems. If not, it is as after a power cut."""
    sent: int | None = None
    """The bytes that it has added to the store."""


class VirtualMachineBackup(
    Resource,
    group="cloudnative.tw",
    version="v1alpha1",
    short_names=["vmbackup", "vmbackups"],
    columns=[_VM, Column("Frozen", ".status.frozen", "boolean"), *_OUTCOME],
):
    """Copies a VM's disks to the backup store. The backup stays there if this object is deleted."""

    spec: Annotated[RequestSpec, _FIXED]
    status: BackupStatus


ONE_SOURCE = "give either snapshotName or backupName"


class RestoreSpec(
    RequestSpec, rules=[Rule("has(self.snapshotName) != has(self.backupName)", ONE_SOURCE)]
):
    snapshot_name: _Name | None = None
    """A VirtualMachineSnapshot of that VM."""
    backup_name: BackupName | None = None
    """A VirtualMachineBackup of any VM in this namespace, or a backup's id."""


class VirtualMachineRestore(
    Resource,
    group="cloudnative.tw",
    version="v1alpha1",
    short_names=["vmrestore", "vmrestores"],
    columns=[
        _VM,
        Column("Snapshot", ".spec.snapshotName"),
        Column("Backup", ".spec.backupName"),
        *_OUTCOME,
    ],
):
    """Stops a VM, and puts a snapshot or a backup in the place of its disks."""

    spec: Annotated[RestoreSpec, _FIXED]
    status: RequestStatus


class MigrationSpec(RequestSpec):
    target_host: _HostName | None = None
    """Defaults to the emptiest that will do."""
    drain_host: _HostName | None = None
    """Move the VM only if it is on this host, which must be cordoned."""


class MigrationStatus(RequestStatus):
    source_host: str | None = None
    target_host: str | None = None


class VirtualMachineMigration(
    Resource,
    group="cloudnative.tw",
    version="v1alpha1",
    short_names=["vmmigration", "vmmigrations"],
    columns=[
        _VM,
        Column("From", ".status.sourceHost"),
        Column("To", ".status.targetHost"),
        *_OUTCOME,
    ],
):
    """Moves a VM to another host. Deleting this object cancels that."""

    spec: Annotated[MigrationSpec, _FIXED]
    status: MigrationStatus


Request = (
    VirtualMachineSnapshot | VirtualMachineBackup | VirtualMachineRestore | VirtualMachineMigration
)

REQUEST_KINDS: tuple[type[Request], ...] = (
    VirtualMachineSnapshot,
    VirtualMachineBackup,
    VirtualMachineRestore,
    VirtualMachineMigration,
)
"""Of those that are created in one second, this is the order in which they are carried out."""


def has_ended(request: Request) -> bool:
    return request.status.phase in ("Succeeded", "Failed")
