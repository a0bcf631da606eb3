"""Domains and their volumes, by blocking calls on one connection.

A domain is defined before its volumes are made, and undefined after they are deleted, so that no
crash can leave a volume which no domain accounts for.
"""

import xml.etree.ElementTree as ET
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any, Literal
from urllib.parse import urlsplit

import libvirt

from wakeline import ReconcileError
from wakeline.drivers.libvirt import base_images, definitions, guest, nocloud, sizes
from wakeline.drivers.libvirt.connection import unless
from wakeline.drivers.libvirt.definitions import Machine, Notes, Platform
from wakeline.drivers.libvirt.storage import Pool
from wakeline.drivers.libvirt.trees import text
from wakeline.drivers.protocol import Blueprint, CloudInit, Owner, Server, Size

_NO_DOMAIN = libvirt.VIR_ERR_NO_DOMAIN
_WITH_ALL_ITS_STATE = (
    libvirt.VIR_DOMAIN_UNDEFINE_MANAGED_SAVE
    | libvirt.VIR_DOMAIN_UNDEFINE_SNAPSHOTS_METADATA
    | libvirt.VIR_DOMAIN_UNDEFINE_NVRAM
)
_ENDINGS = {
    libvirt.VIR_DOMAIN_SHUTOFF_SHUTDOWN: "shut down",
    libvirt.VIR_DOMAIN_SHUTOFF_DESTROYED: "was forced off",
    libvirt.VIR_DOMAIN_SHUTOFF_CRASHED: "crashed",
    libvirt.VIR_DOMAIN_SHUTOFF_MIGRATED: "has moved to another host",
}
_HAS_MOVED = [libvirt.VIR_DOMAIN_SHUTOFF, libvirt.VIR_DOMAIN_SHUTOFF_MIGRATED]


class Host:
    def __init__(self, link: Any, machine: Machine) -> None:
        self.link = link
        self.machine = machine

    @cached_property
    def pool(self) -> Pool:
        return Pool.named(self.link, self.machine.pool)

    @cached_property
    def log_pool(self) -> Pool:
        """A user's own daemon can write nothing in /var/log."""
        is_system = urlsplit(self.link.getURI()).path == "/system"
        return Pool.of_logs(self.link) if is_system else self.pool

    @cached_property
    def platform(self) -> Platform:
        capabilities = ET.fromstring(self.link.getCapabilities())
        architecture = capabilities.findtext("host/cpu/arch", "")
        native = capabilities.findall(f"guest/arch[@name='{architecture}']/domain")
        kinds = [each.get("type", "") for each in native]
        hypervisor = "kvm" if "kvm" in kinds else next(iter(kinds), "qemu")
        return Platform(hypervisor, architecture, self.pool.folder, self.log_pool.folder)

    def domain(self, server: Server) -> Any:
        return unless(_NO_DOMAIN, lambda: self.link.lookupByUUIDString(server.id))

    def require(self, server: Server) -> Any:
        if (domain := self.domain(server)) is None:
            raise ReconcileError("the domain was removed meanwhile", reason="ServerGone")
        return domain

    def find(self, owner: Owner) -> Server | None:
        name = owner.server_name
        server = unless(_NO_DOMAIN, lambda: self.describe(self.link.lookupByName(name)))
        return server if server and server.owner == owner else None

    def servers(self, installation: str) -> list[Server]:
        ours = [d for d in self.link.listAllDomains() if d.name().startswith(f"wl-{installation}-")]
        found = (unless(_NO_DOMAIN, partial(self._describe, d)) for d in ours)
        return [server for server in found if server and server.owner.installation == installation]

    def describe(self, domain: Any) -> Server | None:
        server = self._describe(domain)
        if server and server.state == "running" and not server.addresses:
            # On a bridge the host leases nothing, nor does it know a guest that has moved in.
            return replace(server, addresses=guest.addresses_told_by_agent(domain))
        return server

    def _describe(self, domain: Any) -> Server | None:
        """From what the host knows. A guest's agent may be slow to answer."""
        notes = notes_of(domain)
        if not notes or domain.name() != (owner := Owner(**notes["owner"])).server_name:
            return None
        state, reason = domain.state()
        phase: Literal["created", "running", "paused", "stopped"] = "running"
        if state in (libvirt.VIR_DOMAIN_SHUTOFF, libvirt.VIR_DOMAIN_CRASHED):
            phase = "stopped" if notes.get("started") else "created"
        elif state == libvirt.VIR_DOMAIN_PAUSED:
            phase = "paused"
        live = phase in ("running", "paused")
        ending = _ENDINGS.get(reason, "stopped for a reason that its host has forgotten")
        return Server(
            id=domain.UUIDString(),
            owner=owner,
            state=phase,
            size=Size(**notes["size"]),
            revision=notes["revision"],
            started=datetime.fromisoformat(notes["started"]) if notes.get("started") else None,
            ending=ending if phase == "stopped" else "",
            ended_well=phase == "stopped" and reason == libvirt.VIR_DOMAIN_SHUTOFF_SHUTDOWN,
            running_size=_other_running_size(domain, notes) if live else None,
            addresses=guest.addresses_seen_by_host(domain) if live else [],
            disk=notes.get("disk") or self._capacity_if_made(domain),
            max_size=Size(**notes["maxSize"]) if "maxSize" in notes else None,
            snapshots=list(notes.get("snapshots", ())) or None,
            restored_by=notes.get("restoredBy"),
        )

    def capacity(self, domain: Any) -> int:
        """Of its disk. libvirt cannot tell that of a stopped domain of an earlier release."""
        if domain.isActive():
            with suppress(libvirt.libvirtError):  # It may just have stopped.
                return int(domain.blockInfo(definitions.ROOT_DEVICE)[0])
        return int(self.pool.require(definitions.disk_of(configuration(domain))).info()[1])

    def _capacity_if_made(self, domain: Any) -> int | None:
        """For a domain of an earlier release, whose notes do not say."""
        if configuration(domain).find("devices/disk") is None:
            return None
        return unless(libvirt.VIR_ERR_NO_STORAGE_VOL, lambda: self.capacity(domain))

    def create(self, owner: Owner, blueprint: Blueprint) -> Server | None:
        name = owner.server_name
        base = base_images.find(self.pool, self.machine.pool, blueprint.image, blueprint.disk)
        disk = blueprint.disk or base.info()[1]
        root = definitions.new(name, blueprint, self.machine, self.platform)
        maximum = asdict(blueprint.max_size) if blueprint.max_size else None
        notes: Notes = {"owner": asdict(owner), "size": asdict(blueprint.size), "revision": ""}
        definitions.set_notes(root, notes | {"disk": disk, "maxSize": maximum})
        try:
            domain = self.link.defineXML(text(root))
        except libvirt.libvirtError:
            if unless(_NO_DOMAIN, lambda: self.link.lookupByName(name)) is None:
                raise
            return self.find(owner)
        self.delete_volumes(name)  # Those of a domain that was undefined by hand.
        self.pool.create_disk(name + definitions.DISK, disk, base)
        self.log_pool.create_file(name + definitions.SERIAL_LOG)
        self.pool.create_file(name + definitions.SEED)
        seed = nocloud.disk(owner, blueprint.cloud_init or CloudInit())
        self.pool.write(name + definitions.SEED, 0, [seed])
        return self.describe(self.note(domain, revision=blueprint.revision))

    def start(self, server: Server) -> Server | None:
        domain = self.require(server)
        if domain.state() == _HAS_MOVED:
            raise ReconcileError("its guest has moved to another host", reason="Moved")
        if not domain.isActive():
            root = configuration(domain)
            before = definitions.notes_in(root)
            if definitions.is_outdated(root):
                definitions.upgrade(root, self.platform)
            # Noted first: a guest that has run must never pass for one that holds no data.
            now = datetime.now(UTC).isoformat()
            domain = self.redefine(root, started=now, bootedWith=before["size"])
            try:
                self._boot(domain)
            except libvirt.libvirtError:
                if not domain.isActive():
                    self.note(domain, started=before.get("started"))
                raise
        return self.describe(domain)

    def _boot(self, domain: Any) -> None:
        try:
            domain.create()
        except libvirt.libvirtError as error:
            if not (definitions.AGENT in str(error) and "too long" in str(error)):
                raise
            # A user's own daemon keeps the agent's socket in their home, whose path may be long.
            definitions.drop_agent(root := configuration(domain))
            self.redefine(root).create()

    def force_off(self, server: Server) -> None:
        if domain := self.domain(server):
            unless(libvirt.VIR_ERR_OPERATION_INVALID, domain.destroy)

    def remove(self, server: Server) -> None:
        if domain := self.domain(server):
            self.force_off(server)
            self.delete_volumes(server.owner.server_name)
            unless(_NO_DOMAIN, lambda: domain.undefineFlags(_WITH_ALL_ITS_STATE))

    def note(self, domain: Any, **notes: object) -> Any:
        return self.redefine(configuration(domain), **notes)

    def redefine(self, root: ET.Element, **notes: object) -> Any:
        """The XML and the notes change in one step. A note that is `None` is dropped."""
        definitions.set_notes(root, definitions.notes_in(root) | notes)
        return self.link.defineXML(text(root))

    def delete_volumes(self, server_name: str) -> None:
        if self.log_pool is not self.pool:
            self.log_pool.refresh()  # The log daemon makes files of its own, as it rotates.
        for pool in {self.pool, self.log_pool}:
            pool.delete(*pool.names(f"{server_name}."))


def configuration(domain: Any) -> ET.Element:
    """As it will be at its next start."""
    return ET.fromstring(domain.XMLDesc(libvirt.VIR_DOMAIN_XML_INACTIVE))


def notes_of(domain: Any) -> Notes:
    return definitions.notes_in(configuration(domain))


def _other_running_size(domain: Any, notes: Notes) -> Size | None:
    wanted = Size(**notes["size"])
    booted_with = Size(**notes["bootedWith"]) if "bootedWith" in notes else wanted
    live = ET.fromstring(domain.XMLDesc())
    if (running := sizes.running(live, wanted)) == wanted:
        return None
    # In its owner's own figures, if it has not changed since its start.
    return booted_with if sizes.running(live, booted_with) == booted_with else running
