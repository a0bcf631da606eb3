"""Moving a guest, with its disks, to another host.

Beforehand, the target gets a domain of no revision. A revision there is the lasting sign that the
guest has moved.

The source daemon moves a running guest, so that goes on if the worker dies. libvirt replaces the
target's definition just before the guest runs there. A stopped guest's disks go through the worker.
"""

import xml.etree.ElementTree as ET
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs, urlsplit

import libvirt

from wakeline import PermanentError, ReconcileError
from wakeline.drivers.abilities import COMPLETE, Outcome, Progress
from wakeline.drivers.protocol import Owner, Server
from wakeline_drivers.libvirt import definitions, departures
from wakeline_drivers.libvirt.connection import Connection, unless
from wakeline_drivers.libvirt.copying import Copier
from wakeline_drivers.libvirt.definitions import Machine, Platform
from wakeline_drivers.libvirt.departures import Departure
from wakeline_drivers.libvirt.host import Host, configuration
from wakeline_drivers.libvirt.jobs import Job
from wakeline_drivers.libvirt.trees import text

_NOT_RUNNING = libvirt.VIR_ERR_OPERATION_INVALID
_PAUSED_TO_MOVE = [libvirt.VIR_DOMAIN_PAUSED, libvirt.VIR_DOMAIN_PAUSED_MIGRATION]
_EMULATOR_TRACKS_WRITES = 9_000_000
"""Before QEMU 9.0, emulation misses some writes to memory that is being copied, which corrupts the
guest. So there it is paused for that part, after its disk has been copied."""
_FLAGS = (
    libvirt.VIR_MIGRATE_PEER2PEER
    | libvirt.VIR_MIGRATE_PERSIST_DEST
    | libvirt.VIR_MIGRATE_NON_SHARED_DISK
    | libvirt.VIR_MIGRATE_AUTO_CONVERGE
    | libvirt.VIR_MIGRATE_ABORT_ON_ERROR
)


@dataclass(frozen=True)
class Route:
    """How other hosts reach this one."""

    uri: str
    address: str | None
    tls: bool
    plain_text: bool
    """Whether the operator accepts that guests arrive without TLS."""
    bandwidth: int | None


@dataclass(frozen=True)
class End:
    """A host, as one end of a migration."""

    connection: Connection
    machine: Machine
    route: Route

    async def call(self, work: Callable[[Host], Any]) -> Any:
        return await self.connection.call(lambda link: work(Host(link, self.machine)))

    async def find(self, owner: Owner) -> Server | None:
        return await self.connection.call(lambda link: Host(link, self.machine).find(owner))


class Migrations:
    """Those that leave one host."""

    def __init__(self, source: End, outgoing: Copier) -> None:
        self._source, self._outgoing = source, outgoing
        self._copies: dict[Owner, departures.Shipment] = {}
        self._moves: dict[Owner, Job] = {}

    async def prepare(self, owner: Owner, target: End) -> Progress:
        if (earlier := self._moves.get(owner)) and not earlier.is_running:
            del self._moves[owner]  # Another worker saw that one end. Its error is not this one's.
        departure: Departure | Progress = await self._source.call(
            lambda host: departures.of(host, owner, self._outgoing)
        )
        if isinstance(departure, Progress):
            return departure
        if not departure.copy:
            _require_reachable(target.route)
            _require_protected(target.route)
        await target.call(lambda host: departures.receive(host, owner, departure))
        shipment = self._copies.get(owner)
        if shipment is None or shipment.files != departure.files:
            ends = [(each.connection, each.machine.pool) for each in (self._source, target)]
            shipment = self._copies[owner] = departures.Shipment(departure.files, *ends)
        if shipment.job.is_running:
            return shipment.progress
        del self._copies[owner]
        if shipment.job.error:
            raise shipment.job.error
        return COMPLETE

    async def migrate(self, owner: Owner, target: End) -> Progress:
        job = self._moves.get(owner)
        was_running = bool(job and job.is_running)
        if stats := await self._source.call(lambda host: _migration_job(host, owner)):
            return Progress(stats.get("data_processed", 0), stats.get("data_total") or None)
        if was_running:
            return Progress()
        here = await self._source.find(owner)
        is_here = here is not None and here.state == "running"
        if not is_here and await self._has_arrived(owner, target):
            self._moves.pop(owner, None)
            return COMPLETE
        if job and job.error:
            why = str(job.error).replace(target.route.uri, "the target")
            raise PermanentError(why, reason="MigrationFailed")
        if not is_here:
            notes = await self._source.call(lambda host: departures.last_look(host, owner))
            await target.call(lambda host: departures.arrive_stopped(host, owner, notes))
            return Progress(is_complete=await self._has_arrived(owner, target))
        _require_protected(target.route)
        platform: Platform = await target.call(lambda host: departures.expect_live(host, owner))
        self._moves[owner] = Job(lambda: self._move(owner, target, platform))
        return Progress()

    async def _has_arrived(self, owner: Owner, target: End) -> bool:
        if not ((there := await target.find(owner)) and there.revision):
            return False
        await target.call(lambda host: host.delete_unused(host.require(there)))
        await self._source.call(lambda host: departures.note_the_move(host, owner))
        return True

    async def cancel(self, owner: Owner, target: End) -> Outcome | None:
        job = self._moves.get(owner)
        was_running = bool(job and job.is_running)
        if await self._source.call(lambda host: _abort(host, owner)) or was_running:
            return None
        self._moves.pop(owner, None)
        self._copies.pop(owner, None)
        here = await self._source.find(owner)
        if here and here.state == "running":
            return "stayed"
        if await self._has_arrived(owner, target):
            return "moved"
        if here and here.state == "paused":
            # libvirt leaves it so if it was restarted at the last moment, and cannot tell.
            await target.call(lambda host: discard(host, owner))
            await self._source.call(lambda host: _resume(host.require(here)))
        return "stayed"

    def _move(self, owner: Owner, target: End, platform: Platform) -> None:
        with self._source.connection.apart() as link:
            domain = link.lookupByName(owner.server_name)
            live = ET.fromstring(domain.XMLDesc(libvirt.VIR_DOMAIN_XML_MIGRATABLE))
            lasting = configuration(domain)
            # The disk arrives whole, and is laid over nothing.
            definitions.set_notes(lasting, definitions.notes_in(lasting) | {"base": None})
            for root in (live, lasting):
                definitions.relocate(root, target.machine, platform)
            parameters: dict[str, object] = {
                libvirt.VIR_MIGRATE_PARAM_DEST_XML: text(live),
                libvirt.VIR_MIGRATE_PARAM_PERSIST_XML: text(lasting),
                libvirt.VIR_MIGRATE_PARAM_MIGRATE_DISKS: [
                    *definitions.devices_of(lasting).values()
                ],
            }
            route = target.route
            if route.address:
                host = f"[{route.address}]" if ":" in route.address else route.address
                parameters[libvirt.VIR_MIGRATE_PARAM_URI] = f"tcp://{host}"
                parameters[libvirt.VIR_MIGRATE_PARAM_LISTEN_ADDRESS] = route.address
            if route.bandwidth:
                parameters[libvirt.VIR_MIGRATE_PARAM_BANDWIDTH] = route.bandwidth
            flags = _FLAGS | (libvirt.VIR_MIGRATE_TLS if route.tls else 0)
            if live.get("type") != "qemu" or link.getVersion() >= _EMULATOR_TRACKS_WRITES:
                flags |= libvirt.VIR_MIGRATE_LIVE
            domain.migrateToURI3(route.uri, parameters, flags)
            Host(link, self._source.machine).find(owner)  # Which stores that it has moved.


def discard(host: Host, owner: Owner) -> None:
    if server := host.find(owner):
        if server.state == "running":
            raise ReconcileError("the guest runs on this host", reason="Busy")
        if not server.has_moved and (server.revision or server.is_forgotten):
            raise ReconcileError("the guest may have written to its disk here", reason="Busy")
        for disk in server.data_disks or ():
            host.delete_data_disk(disk.id)
        host.remove(server)


def _require_reachable(route: Route) -> None:
    parts = urlsplit(route.uri)
    if not (parts.hostname or "socket" in parse_qs(parts.query)):
        raise PermanentError(
            "the target's uri is a local one, which the source host cannot use: "
            "set the target's option migration_uri",
            reason="NoRoute",
        )


def _require_protected(route: Route) -> None:
    if not (route.tls or route.plain_text):
        raise PermanentError(
            "its disk and memory would cross the network unprotected: set the target's option "
            "migration_tls, or migration_plain_text if only the hosts can reach that network",
            reason="Unprotected",
        )


def _migration_job(host: Host, owner: Owner) -> dict[str, Any] | None:
    domain = unless(libvirt.VIR_ERR_NO_DOMAIN, lambda: host.link.lookupByName(owner.server_name))
    stats: dict[str, Any] = (domain and unless(_NOT_RUNNING, domain.jobStats)) or {}
    is_leaving = stats.get("operation") == libvirt.VIR_DOMAIN_JOB_OPERATION_MIGRATION_OUT
    return stats if is_leaving else None


def _abort(host: Host, owner: Owner) -> bool:
    """Returns whether there was a migration to abort."""
    if _migration_job(host, owner) is None:
        return False
    unless(_NOT_RUNNING, host.link.lookupByName(owner.server_name).abortJob)
    return True


def _resume(domain: Any) -> None:
    if domain.state() == _PAUSED_TO_MOVE:  # And not by an operator.
        domain.resume()
