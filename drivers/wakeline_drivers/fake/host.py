"""What every call of the fake driver needs: its servers, its record and its failures."""

from dataclasses import dataclass
from pathlib import Path

from wakeline import ReconcileError
from wakeline.drivers.protocol import Owner, Server
from wakeline_drivers.fake.calls import Call
from wakeline_drivers.fake.storage import Folder, Memory


@dataclass(frozen=True)
class FakeHost:
    storage: Folder | Memory
    delay: float = 0
    """Seconds that each creation takes."""
    failure_rate: float = 0
    """The share of effects that fail, half of them after doing their work."""
    record: Path | None = None
    """A file that gains a JSON line at the beginning and at the end of each call."""
    pool_size: int = 2**60
    """In bytes."""

    def _call(self, name: str, uid: str, effect: bool = True) -> Call:
        return Call(name, uid, self.record, self.failure_rate if effect else 0)

    def _owned_by(self, owner: Owner) -> Server | None:
        server = self.storage.get(owner.server_name)
        return server if server and server.owner == owner else None

    def _current(self, server: Server) -> Server | None:
        found = self._owned_by(server.owner)
        return found if found and found.id == server.id else None

    def _require(self, server: Server) -> Server:
        if (found := self._current(server)) is None:
            raise ReconcileError(f"the server {server.id} is gone", reason="ServerGone")
        return found

    def _write(self, server: Server) -> Server:
        self.storage.put(server)
        return server
