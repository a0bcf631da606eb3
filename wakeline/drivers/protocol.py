"""What a driver does on one host. Every operation may be repeated, by any worker.

What it may do besides is in `abilities`.
"""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Protocol

from wakeline import ReconcileError, Sensitive

__all__ = [
    "Blueprint",
    "CloudInit",
    "DataDisk",
    "Driver",
    "HostUnreachable",
    "Owner",
    "Port",
    "Server",
    "Size",
    "Usage",
]

ADOPTED = "adopted"
"""The revision of a server that controller101 made."""
UNKNOWN = "unknown"
"""The revision of a forgotten server, if nothing but its disks is left."""


class HostUnreachable(ReconcileError):
    """Nothing is known of the host's servers. In particular, not that they are gone."""


@dataclass(frozen=True)
class Owner:
    """The VM that a server belongs to."""

    installation: str
    cluster: str
    """The cluster's identity, which no other cluster shares."""
    namespace: str
    name: str
    uid: str

    @property
    def server_name(self) -> str:
        return f"wl-{self.installation}-{self.cluster[:8]}-{self.uid}"


@dataclass(frozen=True)
class Size:
    """The CPU and memory of a server."""

    millicores: int
    memory: int
    """In bytes."""


@dataclass(frozen=True)
class Port:
    """A port that a container publishes on its host."""

    port: int
    host_port: int | None = None
    """Without one, the host chooses."""
    protocol: str = "tcp"


@dataclass(frozen=True)
class CloudInit:
    """The entries of the Secret in `spec.cloudInit`."""

    user_data: Sensitive[str] = field(default="", repr=False)
    ssh_keys: Sensitive[str] = field(default="", repr=False)


@dataclass(frozen=True)
class DataDisk:
    """A disk that outlives the server to which it is attached."""

    name: str
    """The guest knows it by this serial number."""
    id: str
    """32 hexadecimal digits, which no other disk has."""
    size: int


@dataclass(frozen=True)
class Blueprint:
    """What a server is made from."""

    image: str
    """Empty for a blank disk. Only a driver that `CopiesDisks` is asked for that."""
    command: list[str] | None
    env: Sensitive[dict[str, str]] = field(repr=False)
    size: Size
    revision: str
    """Kept with the server, so that a later reconcile can tell what it was made from."""
    ports: list[Port] = field(default_factory=list)
    disk: int | None = None
    cloud_init: CloudInit | None = None
    firmware: Literal["bios", "uefi"] | None = None
    max_size: Size | None = None
    """How far it can grow while it runs."""
    mac: str | None = None
    """Without one, the driver chooses."""
    network: str | None = None
    """Without one, the host's usual network."""
    instance_id: str | None = None
    """For cloud-init, which sets a guest up again if it changes. The default is the owner's UID."""

    @property
    def needs(self) -> list[str]:
        """The optional fields of the spec that it uses."""
        used = {
            "command": self.command,
            "env": self.env,
            "ports": self.ports,
            "disk": self.disk,
            "cloudInit": self.cloud_init,
            "firmware": self.firmware,
            "maxResource": self.max_size,
        }
        chosen = [f"network: {self.network}"] if self.network else []
        return [name for name, value in used.items() if value] + chosen


@dataclass(frozen=True)
class Server:
    """A container or a guest, as its host reports it."""

    id: str
    owner: Owner
    state: Literal["created", "running", "paused", "stopped"]
    """`created` has never been started, so it holds no data."""
    size: Size
    revision: str
    """Empty if its creation was cut short, or if it is waiting for a migrating guest."""
    started: datetime | None = None
    ending: str = ""
    """Why it stopped, in words that follow "the server"."""
    ended_well: bool = False
    running_size: Size | None = None
    """Set while it has another size than `size`, until it is restarted."""
    addresses: list[str] = field(default_factory=list)
    ports: list[Port] = field(default_factory=list)
    disk: int | None = None
    """In bytes. Only a driver that can grow it says."""
    max_size: Size | None = None
    snapshots: list[str] | None = None
    """Their ids, whether they are complete or not."""
    restored_by: str | None = None
    """The token of its last restore."""
    restored_earlier_by: list[str] | None = None
    """The tokens of the restores before that."""
    was_forced: bool | None = None
    """It was stopped without having shut down."""
    has_moved: bool | None = None
    """Its guest has gone on running on another host, so this disk is out of date."""
    is_forgotten: bool | None = None
    """Its host has its volumes, but no longer its definition. `create` defines it again."""
    trouble: Literal["NoRoom", "NoDisk", "Panic"] | None = None
    """`NoRoom` has paused it, and `start` tries to resume it."""
    mac: str | None = None
    network: str | None = None
    instance_id: str | None = None
    """This and `network` are as its blueprint had them."""
    data_disks: list[DataDisk] | None = None
    is_blank: bool | None = None
    """It was made without an image, and cannot start until it has been restored."""
    copied_for: str | None = None
    """The id of the copy of its disks that the host holds, whether that is complete or not."""
    receives_for: str | None = None
    """The token of the restore for which it has begun to get new disks."""


@dataclass(frozen=True)
class Usage:
    """In percent of the server's size. `None` is unknown, which is not zero."""

    cpu: float | None = None
    memory: float | None = None


class Driver(Protocol):
    """Each method raises `HostUnreachable`, in bounded time, if the host does not answer."""

    @property
    def features(self) -> frozenset[str]:
        """Which of a blueprint's `needs` it can meet, and which checks of `Probes`."""
        ...

    async def ping(self) -> None:
        """Return if the host answers."""

    def changes(self) -> AsyncIterator[str]:
        """The UID of each owner whose server stops or goes. It may miss some, and may end."""
        ...

    async def find(self, owner: Owner) -> Server | None:
        """The owner's server. One that merely has its name is not."""

    async def servers(self, installation: str, cluster: str | None) -> list[Server]:
        """Every server that was made for this installation and cluster. `None` is any cluster."""
        ...

    async def usage(self, server: Server) -> Usage | None:
        """`None` if this driver measures nothing."""

    async def prepare(self, image: str) -> bool:
        """Whether the image is there. If not, it is being fetched."""
        ...

    async def check_disk(self, image: str, disk: int) -> None:
        """Raise if the image does not fit on a disk of so many bytes. It changes nothing."""

    async def create(self, owner: Owner, blueprint: Blueprint) -> Server:
        """Make the owner's server, not started, or return the one that it has.

        It never deletes a disk that it finds.
        """
        ...

    async def start(self, server: Server) -> Server:
        """Start the server, unless it is running."""
        ...

    async def resize(self, server: Server, size: Size) -> Server:
        """Give the server this size, now or at its next start."""
        ...

    async def stop(self, server: Server) -> None:
        """Ask, wait a little, then force. A server that is gone counts as stopped."""

    async def remove(self, server: Server) -> None:
        """A server that is gone counts as removed."""
