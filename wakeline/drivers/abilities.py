"""What a driver may do besides `Driver`. It has an ability if it has all of that one's methods.

Work that takes long is begun by one call, and followed by repeating the call. Any worker may be
the one to repeat it, so the host must hold all that is needed to go on, or to begin again.
A `PermanentError` ends the work. After any other error it is tried again.
"""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Literal, Protocol, Self, runtime_checkable

from wakeline.drivers.protocol import Owner, Server, Size

__all__ = [
    "FetchesImages",
    "HasConsole",
    "Identifies",
    "ImageSource",
    "Migrates",
    "Probes",
    "Progress",
    "ResizesLive",
    "Snapshot",
    "TakesSnapshots",
]

Outcome = Literal["moved", "stayed"]


@dataclass(frozen=True)
class Progress:
    """Of a copy, in bytes."""

    done: int = 0
    total: int | None = None
    is_complete: bool = False


COMPLETE = Progress(is_complete=True)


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


@runtime_checkable
class FetchesImages(Protocol):
    """The driver can download the images that the hosts file lists."""

    async def fetch(self, source: ImageSource) -> Progress:
        """Once this is complete, and no sooner, `create` takes the source's `reference`."""
        ...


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
        """Give the target all that the guest needs there. It then shows a server of no revision."""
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
