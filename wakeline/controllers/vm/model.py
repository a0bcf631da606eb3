"""The VirtualMachine resource. Its names are those of kairen/controller101."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from wakeline import Column, ListMap, Model, Quantity, Resource, Sensitive, Status
from wakeline.controllers.vm.backup_names import NAME, STAMP

Phase = Literal["Creating", "Active", "Failed", "Stopping", "Stopped", "Terminating", "Unknown"]

# The SDK puts the reference into a URL's path, so no segment may be `..`.
IMAGE = r"^[A-Za-z0-9\[][A-Za-z0-9._:\[\]-]*(/[A-Za-z0-9][A-Za-z0-9._:-]*)*(@[a-z0-9]+:[a-f0-9]+)?$"


class Resources(Model):
    cpu: Quantity
    """Cores, such as 2, 0.5 or 500m."""
    memory: Quantity
    """Bytes, such as 4G or 512Mi."""


_SecretName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.-]*$", max_length=253)]


class SecretKey(Model):
    name: _SecretName
    """A Secret in the VM's namespace."""
    key: Annotated[str, Field(pattern=r"^[-._a-zA-Z0-9]+$", max_length=253)]


class VariableSource(Model):
    secret_key_ref: SecretKey


class Variable(Model):
    name: Annotated[str, Field(pattern=r"^[ -<>-~]+$")]
    value: Sensitive[str] = ""
    value_from: VariableSource | None = None
    """It is read when the server is created."""


_Port = Annotated[int, Field(ge=1, le=65535)]


class PortSpec(Model):
    port: _Port
    host_port: _Port | None = None
    """Without one, the host chooses."""
    protocol: Literal["tcp", "udp"] = "tcp"


class CloudInitSource(Model):
    secret_name: _SecretName
    """A Secret in the VM's namespace, with userData, sshKeys or both."""


class Readiness(Model):
    agent: bool | None = None
    """Wait until the QEMU guest agent answers."""
    port: _Port | None = None
    """Wait until this TCP port takes the worker's connection."""


BackupName = Annotated[str, Field(pattern=f"^{NAME}((/{NAME})?/{STAMP})?$", max_length=350)]


class Attachment(Model):
    name: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]*$", max_length=20)]
    """The guest finds it as /dev/disk/by-id/virtio-NAME. It cannot be root."""
    disk_name: Annotated[str, Field(pattern=f"^{NAME}$", max_length=253)]
    """A VirtualMachineDisk in the VM's namespace."""


class BackupPolicy(Model):
    schedule: Annotated[str, Field(min_length=1, max_length=200)]
    """As for a CronJob, such as "0 2 * * *" or "@daily"."""
    time_zone: Annotated[str, Field(max_length=100)] | None = None
    """Such as Europe/Berlin. Defaults to UTC."""
    keep: Annotated[int, Field(ge=1, le=1000)] | None = None
    """How many good scheduled backups stay. Defaults to 7."""


class Spec(Model):
    resource: Resources
    max_resource: Resources | None = None
    """How far a guest can grow while it runs. A change takes effect at its next start."""
    image: Annotated[str, Field(pattern=IMAGE, max_length=512)] | None = None
    """Defaults to the controller's --default-image."""
    command: list[str] | None = None
    """Replaces the image's entry point and its arguments. No shell reads it."""
    env: list[Variable] | None = None
    ports: Annotated[list[PortSpec], Field(max_length=64)] | None = None
    disk: Quantity | None = None
    """Bytes. Defaults to the size of the base image. It can grow, and not shrink."""
    disks: Annotated[list[Attachment], Field(max_length=16), ListMap("name")] | None = None
    """Data disks, which outlive the VM. A change takes effect while it is off."""
    from_backup: BackupName | None = None
    """A VirtualMachineBackup, or a backup's id. Its first server has that in place of the image."""
    backups: BackupPolicy | None = None
    network: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    """One that the hosts file allows. A change takes effect while it is off."""
    firmware: Literal["bios", "uefi"] | None = None
    """Defaults to bios, and on Arm to uefi."""
    readiness: Readiness | None = None
    """What Ready waits for, after each start."""
    cloud_init: CloudInitSource | None = None
    run_policy: Literal["Always", "OnFailure", "Once", "Stopped"] | None = None
    """Defaults to Always."""
    restarted_at: str | None = None
    """Any new value restarts the server."""
    host_selector: dict[str, str] | None = None
    """Labels that the host must have when the server is placed."""
    allow_replace: bool | str | None = None
    """Lets one new server destroy the old one, with its data: its id, or true for one change."""


class ServerUsage(Model):
    cpu: float | None = None
    """Percent of spec.resource.cpu."""
    memory: float | None = None
    """Percent of spec.resource.memory."""


class ServerStatus(Model):
    id: str = ""
    state: str = ""
    usage: ServerUsage | None = None
    addresses: list[str] | None = None
    ports: list[PortSpec] | None = None
    ready_for_start_at: AwareDatetime | None = None
    """The time of the last start after which it passed spec.readiness."""


class MigrationUnderWay(Model):
    name: str
    """Of the VirtualMachineMigration."""
    uid: str
    source: str
    target: str
    step: Literal["Preparing", "Moving", "Cancelling", "Moved", "Stayed"]
    failure: str | None = None
    """Why it is being cancelled."""


class Origin(Model):
    """What a server was made under, if that is not this object in this cluster."""

    uid: str
    cluster: str | None = None


class KeptServer(Origin):
    host: str
    id: str


class BackupStanding(Model):
    last_good: str | None = None
    """The id of its newest backup that was verified."""
    last_good_at: AwareDatetime | None = None
    scheduled_since: AwareDatetime | None = None


class Recovery(Model):
    host: str
    """The one that was declared lost."""
    uid: str
    """What its server there was made under."""
    backup: BackupName
    step: Literal["Restoring", "Restored"] | None = None


class VirtualMachineStatus(Status):
    phase: Phase = "Creating"
    reason: str | None = None
    """Why the VM is not Active."""
    last_update_time: AwareDatetime | None = None
    server: ServerStatus | None = None
    host: str | None = None
    restarted_at: str | None = None
    """The spec.restartedAt that was last acted on."""
    migration: MigrationUnderWay | None = None
    leftovers_on: list[str] | None = None
    """The hosts on which a migration has left something that is yet to be removed."""
    origin: Origin | None = None
    kept_servers: list[KeptServer] | None = None
    """Servers of this name that the VM does not use: an earlier VM's, or second copies."""
    give_back: KeptServer | None = None
    """The kept server that `wakeline kept give-back` has asked it to use."""
    mac_address: str | None = None
    """It stays the same for the VM's life, whichever server it has."""
    disks: list[str] | None = None
    """The VirtualMachineDisks that it has claimed."""
    backups: BackupStanding | None = None
    recovery: Recovery | None = None
    """What `wakeline lost-host` has asked of it."""


class VirtualMachine(
    Resource,
    group="cloudnative.tw",
    version="v1alpha1",
    short_names=["vm", "vms"],
    columns=[
        Column("Status", ".status.phase"),
        Column("CPU", ".status.server.usage.cpu", "number"),
        Column("Memory", ".status.server.usage.memory", "number"),
    ],
):
    """A server of a given size."""

    spec: Spec
    status: VirtualMachineStatus
