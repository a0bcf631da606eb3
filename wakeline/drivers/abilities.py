"""What a driver may do besides `Driver`. It has an ability if it has all of that one's methods.

Work that takes long is begun by one call, and followed by repeating the call. Any worker may be
the one to repeat it, so the host must hold all that is needed to go on, or to begin again.
A `PermanentError` ends the work. After any other error it is tried again.
"""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Protocol, Self, runtime_checkable

from wakeline.drivers.protocol import DataDisk, Owner, Server, Size

__all__ = [
    "ChoosesNetwork",
    "CopiesDisks",
    "Copy",
    "DiskOnHost",
    "DiskReader",
    "DiskWriter",
    "FetchesImages",
    "HasConsole",
    "HasDataDisks",
    "Identifies",
    "ImageSource",
    "MeasuresSpace",
    "Migrates",
    "Probes",
    "Progress",
    "RemovesImages",
    "ResizesLive",
    "Snapshot",
    "Space",
    "TakesSnapshots",
]

ROOT = "root"
"""The name of the disk that a guest boots from, among its data disks."""
EXTENT = 8 * 2**20
"""A disk is read and written in parts of so many bytes, which are numbered from 0."""

Outcome = Literal["moved", "stayed"]


@dataclass(frozen=True)
class Progress:
    """Of a copy, in bytes."""

    done: int = 0
    total: int | None = None
    is_complete: bool = False
    is_queued: bool = False
    """It has not begun, since others come first."""


COMPLETE = Progress(is_complete=True)
QUEUED = Progress(is_queued=True)


@dataclass(frozen=True)
class ImageSource:
    """An entry of the operator's catalogue."""

    name: str
    url: str = field(repr=False)
    """It may hold a password or a signature, so no message quotes it."""
    checksum: str
    """Such as `sha256:` and the digest, in lower case."""

    @property
    def reference(self) -> str:
        """What a blueprint has for its `image`. No VM's author can spell this."""
        return f"@{self.checksum}"


@dataclass(frozen=True)
class Snapshot:
    """How far a snapshot has got."""

    progress: Progress
    frozen: bool = False
    """Whether the guest's file systems were frozen at its instant."""


@dataclass(frozen=True)
class Copy:
    """How far a copy of all of a server's disks has got. The rest is set once it is complete."""

    progress: Progress
    frozen: bool = False
    taken: datetime | None = None
    """Its instant. A copy that had to be begun again has another."""
    sizes: dict[str, int] = field(default_factory=dict)
    """By each disk's name."""


@dataclass(frozen=True)
class DiskOnHost:
    """A data disk, as its host reports it."""

    size: int
    is_empty: bool
    """Nothing has ever been written to it."""
    attached_to: Owner | None = None


@dataclass(frozen=True)
class Space:
    """Of a host's storage, in bytes. Each disk counts as if it were full."""

    promised: int
    free: int


class DiskReader(Protocol):
    """One disk of a copy."""

    async def extents(self) -> list[int]:
        """The numbers of those that may hold more than zeros, in order."""
        ...

    async def read(self, extent: int) -> bytes:
        """It may leave out the zeros at the end."""
        ...


class DiskWriter(Protocol):
    """A disk that a server is to get. Its extents are written in order."""

    async def count(self) -> int:
        """How many of its extents it has, whichever worker has written them."""
        ...

    async def write(self, position: int, contents: Sequence[bytes]) -> None:
        """`position` counts the extents before these. Each is filled up with zeros."""

    async def read(self, position: int) -> bytes:
        """What the host has stored."""
        ...

    async def finish(self) -> None:
        """Make it outlast a power cut. Only then can it be used."""


@runtime_checkable
class FetchesImages(Protocol):
    """The driver can download the images that the hosts file lists."""

    async def fetch(self, source: ImageSource) -> Progress:
        """Once this is complete, and no sooner, `create` takes the source's `reference`."""
        ...


@runtime_checkable
class RemovesImages(Protocol):
    """The driver can remove the images that it has downloaded."""

    async def unused_images(self, listed: list[str]) -> list[str]:
        """The names of those that no disk needs, and whose reference is not listed."""
        ...

    async def remove_image(self, name: str) -> None:
        """It leaves one that a disk has come to need."""


@runtime_checkable
class Probes(Protocol):
    """Its `features` say which it can ask: `readiness.port`, `readiness.agent` or both."""

    async def probe(self, server: Server, port: int | None) -> bool:
        """Whether a TCP port takes a connection. Without a port, whether the agent answers."""
        ...


@runtime_checkable
class HasConsole(Protocol):
    """The driver serves `wakeline logs` and `wakeline console`."""

    def logs(self, server: Server, *, follow: bool) -> AsyncIterator[bytes]:
        """What it has printed. With `follow`, this goes on until the server stops."""
        ...

    def attach(self, server: Server, typed: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """What it prints from now on, until it stops. The first item is empty: it is attached."""
        ...


@runtime_checkable
class ResizesLive(Protocol):
    """Its `resize` takes effect at once, up to the `max_size` that the server was started with."""

    async def set_max_size(self, server: Server, size: Size | None) -> Server:
        """Set how far the server can grow after its next start."""
        ...

    async def grow_disk(self, server: Server, disk: int, revision: str) -> Server:
        """The server has this revision afterwards."""
        ...


@runtime_checkable
class TakesSnapshots(Protocol):
    """The driver can copy a server's disk. Snapshots move, and are removed, with the server."""

    async def take_snapshot(self, server: Server, id: str) -> Snapshot:
        """Begin the snapshot with this id, or say how far it is."""
        ...

    async def delete_snapshot(self, server: Server, id: str) -> None:
        """Complete or not. One that is gone counts as deleted."""

    async def restore(self, server: Server, id: str, token: str) -> Server:
        """Give a stopped server the snapshot's disk, all or nothing.

        If it has ever been restored by this token, ignore `id`, and only clear up what is left.
        """
        ...


@runtime_checkable
class Migrates(Protocol):
    """Each is asked of the source host's driver. `target` is that of the other host."""

    async def prepare_migration(self, owner: Owner, target: Self) -> Progress:
        """Give the target all that the guest needs there. It then shows a server of no revision.

        The guest may be running or stopped, and arrives as it is.
        """
        ...

    async def migrate(self, owner: Owner, target: Self) -> Progress:
        """Complete once the guest is on the target. The source keeps a copy that never starts."""
        ...

    async def cancel_migration(self, owner: Owner, target: Self) -> Outcome | None:
        """Where the guest is for good, or `None` while that is open."""

    async def discard(self, owner: Owner) -> None:
        """Remove what a migration has left on this host. It refuses if the guest runs here."""


@runtime_checkable
class Identifies(Protocol):
    """The driver can tell a second copy of a guest from one host under two names."""

    async def machine_id(self) -> str:
        """The same for every way to reach this host, and for no other host."""
        ...


@runtime_checkable
class CopiesDisks(Protocol):
    """The driver lets a worker read a server's disks, and replace them, as backups need."""

    async def take_copy(self, server: Server, id: str) -> Copy:
        """Begin a copy of all its disks at one instant, or say how far that is.

        A server has one copy at most, so this drops one with another id.
        """
        ...

    async def open_copy(self, server: Server, id: str, disk: str) -> DiskReader:
        """It raises unless the complete copy has this id. The server may run while it is read."""
        ...

    async def drop_copy(self, server: Server) -> None:
        """Complete or not. One that is gone counts as dropped."""

    async def receive(
        self, server: Server, token: str, disk: str, size: int, extents: list[int]
    ) -> DiskWriter:
        """A replacement for one of its disks. The server does not notice it yet."""
        ...

    async def use_received(self, server: Server, token: str) -> Server:
        """Give a stopped server every disk that it has received, all or nothing.

        If it has ever been restored by this token, only clear up what is left.
        """
        ...

    async def drop_received(self, server: Server) -> None:
        """Whatever it has received and does not use."""


@runtime_checkable
class HasDataDisks(Protocol):
    """It lists `disks` in its `features`. Its `remove` leaves a server's data disks on the host.

    Its snapshots, copies and migrations include them.
    """

    async def find_disk(self, id: str) -> DiskOnHost | None:
        """`None` if this host does not have it."""

    async def set_disks(self, server: Server, disks: list[DataDisk]) -> Server:
        """Attach these alone, and make or grow them as needed. One that is detached is kept.

        While the server runs, it is only asked to grow those that it has.
        """
        ...

    async def remove_disk(self, id: str) -> None:
        """It refuses while the disk is attached. One that is gone counts as removed."""

    async def prepare_restore(self, server: Server, id: str, token: str) -> Progress:
        """Once this is complete, `restore` also restores the snapshot's data disks."""
        ...


@runtime_checkable
class ChoosesNetwork(Protocol):
    """It lists `network: <name>` in its `features`, for each network that a VM may choose."""

    async def set_network(self, server: Server, network: str | None) -> Server:
        """For a stopped server. It keeps its MAC address."""
        ...


@runtime_checkable
class MeasuresSpace(Protocol):
    """With it, placement counts disk space."""

    async def space(self) -> Space:
        """Every disk that Wakeline has made there counts, whichever installation it is of."""
        ...
